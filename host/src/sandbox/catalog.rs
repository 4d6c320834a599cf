//! Finds the component that a job names.

use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;

use crate::error::{Error, Result, error, suggestion};
use crate::units::Size;

const MAX_BYTES: usize = 256 << 20;

macro_rules! bundled {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../bundled/", $name, ".wasm.gz")).as_slice())),*] };
}

const BUNDLED: [(&str, &[u8]); 5] = bundled!("orc", "parquet", "text", "map", "mysql");

/// The bytes of a bundled plugin, or of the `.wasm` file at that path.
pub fn find(name: &str, job_folder: &Path) -> Result<Vec<u8>> {
    if name.contains('/') || name.to_ascii_lowercase().ends_with(".wasm") {
        return read(&job_folder.join(name));
    }
    let Some((name, packed)) = BUNDLED.iter().find(|(bundled, _)| bundled.eq_ignore_ascii_case(name)) else {
        // A job names the connector like a plugin.
        let names = [&["hive"][..], &BUNDLED.map(|(name, _)| name)].concat();
        let advice = suggestion(name, names.clone());
        let advice = advice.unwrap_or_else(|| format!("; use {}, or the path of a .wasm file", names.join(", ")));
        return Err(error!("there is no plugin \"{name}\"{advice}"));
    };
    // The tests run on freshly built components.
    if let Some(folder) = std::env::var_os("ROWFERRY_BUNDLED_DIR") {
        return read(&Path::new(&folder).join(format!("{name}.wasm")));
    }
    let mut bytes = Vec::new();
    GzDecoder::new(*packed).read_to_end(&mut bytes).map_err(Error::new)?;
    Ok(bytes)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MAX_BYTES) => Ok(bytes),
        Ok(_) => Err(error!("{} is larger than {}, the most for a plugin", path.display(), Size(MAX_BYTES))),
        Err(cause) => Err(error!("{} cannot be read: {cause}", path.display())),
    }
}
