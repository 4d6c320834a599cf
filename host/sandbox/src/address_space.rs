//! Reserves little address space where that is limited, though reserving it costs no memory.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

/// By `ulimit -v`, or by YARN, which kills a container whose virtual size is over about twice its
/// memory, and tells a process nothing of it but that it is in one.
pub static IS_LIMITED: LazyLock<bool> = LazyLock::new(|| {
    let is_under_yarn = std::env::var("CONTAINER_ID").is_ok_and(|id| id.starts_with("container_"));
    is_under_yarn || getrlimit(Resource::As).current.is_some()
});

/// glibc reserves 64 MiB for each thread that allocates, for up to eight threads a core. It must be told
/// before the threads start.
pub fn limit_malloc_arenas() {
    #[cfg(target_env = "gnu")]
    if *IS_LIMITED && std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        // SAFETY: it takes two numbers, and no other thread is running yet.
        #[allow(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 4);
        }
    }
}
