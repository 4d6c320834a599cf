//! The environment variables and read-only folders that the job's `grants` name.
//!
//! Asking for any other stops the plugin, and fails the job. A native build, for unit tests, reaches
//! the machine's own.

use crate::Result;
#[cfg(target_family = "wasm")]
use crate::component::{error_from_wire, host::grants};

/// An environment variable, if it is set.
pub fn variable(name: &str) -> Option<String> {
    #[cfg(target_family = "wasm")]
    return grants::variable(name);

    #[cfg(not(target_family = "wasm"))]
    std::env::var(name).ok()
}

/// `path` starts with a granted folder, as the job spells it.
pub fn read_file(path: &str) -> Result<Vec<u8>> {
    #[cfg(target_family = "wasm")]
    return grants::read_file(path).map_err(error_from_wire);

    #[cfg(not(target_family = "wasm"))]
    Ok(std::fs::read(path)?)
}

/// The names in a folder, sorted.
pub fn list_folder(path: &str) -> Result<Vec<String>> {
    #[cfg(target_family = "wasm")]
    return grants::list_folder(path).map_err(error_from_wire);

    #[cfg(not(target_family = "wasm"))]
    {
        let names = std::fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        Ok(names.collect::<Result<std::collections::BTreeSet<_>>>()?.into_iter().collect())
    }
}
