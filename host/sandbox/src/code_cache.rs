//! Keeps plugins' machine code between runs.
//!
//! That code runs outside of any check, so an entry is used only if nobody but this user or root can
//! have written it, and if its checksum holds. wasmtime's own cache checks neither.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;
use xxhash_rust::xxh3::Xxh3;

const KEPT_UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// Without a cache, as under an account with no home, each start compiles the plugins again.
pub fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Component> {
    let cache = Cache::open().inspect_err(|cause| tracing::debug!("going on without a code cache: {cause}")).ok();
    let mut settings = Xxh3::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let name = format!("{}-{:016x}", hex::encode(Sha256::digest(wasm)), settings.digest());
    if let Some(component) = cache.as_ref().and_then(|cache| cache.load(engine, &name)) {
        return Ok(component);
    }
    tracing::debug!("compiling a plugin, as the code cache has no entry {name} to trust");
    let component = Component::from_binary(engine, wasm)?;
    if let Some(cache) = cache
        && let Err(cause) = cache.store(&name, &component.serialize()?)
    {
        tracing::debug!("cannot write to the code cache: {cause}");
    }
    Ok(component)
}

struct Cache {
    path: PathBuf,
    /// Entries are read through this, so that no other folder can take its place once it is checked.
    folder: File,
}

impl Cache {
    fn open() -> io::Result<Self> {
        let path = etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir().join("rowferry/code");
        DirBuilder::new().recursive(true).mode(0o755).create(&path)?;
        // A link could lead to a folder of other files.
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let folder = File::from(rustix::fs::open(&path, flags, Mode::empty())?);
        let found = folder.metadata()?;
        if found.uid() == geteuid().as_raw() && found.mode() & WRITABLE_BY_OTHERS != 0 {
            folder.set_permissions(Permissions::from_mode(found.mode() & !WRITABLE_BY_OTHERS))?;
        }
        match is_trusted(&folder.metadata()?) {
            true => Ok(Self { path, folder }),
            false => Err(io::Error::other(format!("another user can write to {}", path.display()))),
        }
    }

    fn load(&self, engine: &Engine, name: &str) -> Option<Component> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&self.folder, name, flags, Mode::empty()).ok()?);
        file.metadata().ok().filter(|found| found.is_file() && is_trusted(found))?;
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        let (code, _) = entry.split_last_chunk::<4>().filter(|(code, sum)| **sum == checksum(name, code))?;
        // It marks the entry as in use. Root's cannot be marked, and is root's to remove.
        drop(file.set_modified(SystemTime::now()));
        // SAFETY: these are the bytes that `Component::serialize` gave to this user or to root.
        #[allow(unsafe_code)]
        let component = unsafe { Component::deserialize(engine, code) };
        component.ok()
    }

    /// Under another name first, so that a run that starts meanwhile finds a whole entry or none.
    fn store(&self, name: &str, code: &[u8]) -> io::Result<()> {
        for entry in self.path.read_dir()?.flatten() {
            let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|used| used.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_UNUSED_FOR) {
                _ = rustix::fs::unlinkat(&self.folder, entry.file_name(), AtFlags::empty());
            }
        }
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(&self.path)?;
        file.write_all(code)?;
        file.write_all(&checksum(name, code))?;
        file.persist(self.path.join(name)).map(drop).map_err(|failure| failure.error)
    }
}

/// Root's counts, so that an image can be built with the plugins compiled.
fn is_trusted(found: &Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&found.uid()) && found.mode() & WRITABLE_BY_OTHERS == 0
}

/// With the name, so that one plugin's entry cannot pass for another's.
fn checksum(name: &str, code: &[u8]) -> [u8; 4] {
    let mut sum = flate2::Crc::new();
    sum.update(name.as_bytes());
    sum.update(code);
    sum.sum().to_le_bytes()
}
