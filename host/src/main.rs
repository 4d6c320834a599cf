/// The MySQL client keeps up to 128 buffers for reuse, of 4 MiB each once wide rows have passed through them.
/// Only this variable makes them smaller.
const BUFFER_CAP: &str = "MYSQL_ASYNC_BUFFER_SIZE_CAP";
const BUFFER_BYTES: usize = 256 << 10;

fn main() -> std::process::ExitCode {
    if std::env::var_os(BUFFER_CAP).is_none() {
        // SAFETY: no other thread is running yet.
        #[allow(unsafe_code)]
        unsafe {
            std::env::set_var(BUFFER_CAP, BUFFER_BYTES.to_string());
        }
    }
    rowferry::cli::main()
}
