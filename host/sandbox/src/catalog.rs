//! Finds the plugin that a job names.
//!
//! A bundled name always means the bundled plugin, so that no file dropped into a folder can take the
//! place of the `map` that masks a column.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use flate2::read::GzDecoder;
use rowferry_core::error::suggestion;
use rowferry_core::units::Size;
use rowferry_core::{Error, Result, ensure, error};
use sha2::{Digest, Sha256};

const MAX_BYTES: usize = 256 << 20;
const MAX_NAME_BYTES: usize = 64;

/// Each of the `formats` has a reader and a writer.
macro_rules! bundled {
    (formats: $($format:literal),*; $($other:literal),*) => {
        [$(bundled!($format), bundled!(concat!($format, "-writer")),)* $(bundled!($other)),*]
    };
    ($name:expr) => { ($name, include_bytes!(concat!("../../bundled/", $name, ".wasm.gz")).as_slice()) };
}

const BUNDLED: [(&str, &[u8]); 13] =
    bundled!(formats: "orc", "parquet", "text", "jsonl"; "generate", "map", "script", "datax", "mysql");

pub struct WasmFile {
    /// None if it is embedded in the binary.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
    pub sha256: String,
}

impl WasmFile {
    fn new(path: Option<PathBuf>, bytes: Vec<u8>) -> Self {
        Self { path, sha256: hex::encode(Sha256::digest(&bytes)), bytes }
    }

    fn at(path: &Path) -> Result<Self> {
        Ok(Self::new(Some(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())), read(path)?))
    }

    /// Its file's path, or `bundled`.
    pub fn origin(&self) -> String {
        self.path.as_ref().map_or("bundled".to_owned(), |path| path.display().to_string())
    }
}

pub fn is_path(name: &str) -> bool {
    name.contains('/') || name.to_ascii_lowercase().ends_with(".wasm")
}

pub fn is_bundled(name: &str) -> bool {
    BUNDLED.iter().any(|(bundled, _)| bundled.eq_ignore_ascii_case(name))
}

#[derive(Clone)]
pub struct Catalog {
    /// Where the paths of plugins start.
    pub job_folder: PathBuf,
    /// The host's own, which a job names like plugins.
    pub connectors: &'static [&'static str],
    /// Says in which sections they may stand.
    pub connectors_usage: &'static str,
}

impl Catalog {
    /// For one that becomes a file's name.
    pub fn check_name(&self, name: &str) -> Result<()> {
        let is_allowed = |sign: char| matches!(sign, 'a'..='z' | '0'..='9' | '-' | '_');
        let is_connector = self.connectors.contains(&name.trim_end_matches("-writer"));
        ensure!(!is_connector, "\"{name}\" is the name of rowferry's own connector; give the plugin another name");
        ensure!(
            name.starts_with(char::is_alphanumeric) && name.len() <= MAX_NAME_BYTES && name.chars().all(is_allowed),
            "a plugin's name must be up to {MAX_NAME_BYTES} small letters, digits, - and _, such as fixed-width"
        );
        Ok(())
    }

    /// For one by which jobs are to find a user's plugin.
    pub fn check_new_name(&self, name: &str) -> Result<()> {
        ensure!(
            !is_bundled(name.strip_suffix("-writer").unwrap_or(name)),
            "\"{name}\" always means a bundled plugin; give yours another name, or name its file in the job"
        );
        self.check_name(name)
    }

    /// In the order in which they are searched.
    fn folders(&self) -> Vec<PathBuf> {
        let listed = std::env::var_os("ROWFERRY_PLUGIN_PATH").unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty());
        [self.job_folder.join("plugins")].into_iter().chain(listed).chain(users_folder()).collect()
    }

    /// All that a job in this folder can use.
    pub fn names(&self) -> BTreeSet<String> {
        let files = self.folders().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let installed = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".wasm")?.to_owned()));
        installed.chain(BUNDLED.map(|(name, _)| name.to_owned())).collect()
    }

    /// What a name means under `[writer]`, so that a format's reader and writer can go by the same.
    pub fn writer_name(&self, name: &str) -> String {
        let suffixed = format!("{name}-writer");
        if is_bundled(name) && !is_bundled(&suffixed) {
            self.find_file(&suffixed).inspect(|path| warn_of_unused(path, name));
            return name.to_owned();
        }
        let known = self.names().into_iter().find(|known| known.eq_ignore_ascii_case(&suffixed));
        known.unwrap_or_else(|| name.to_owned())
    }

    fn find_file(&self, name: &str) -> Option<PathBuf> {
        let (folders, file_names) = (self.folders(), [name, &name.to_lowercase()].map(|name| format!("{name}.wasm")));
        let mut paths = folders.iter().flat_map(|folder| file_names.iter().map(|file| folder.join(file)));
        // A broken link counts, or the job would quietly run with another plugin.
        paths.find(|path| path.symlink_metadata().is_ok())
    }

    pub fn find(&self, name: &str) -> Result<WasmFile> {
        if is_path(name) {
            return WasmFile::at(&self.job_folder.join(name));
        }
        let file = self.find_file(name);
        if let Some((name, packed)) = BUNDLED.iter().find(|(bundled, _)| bundled.eq_ignore_ascii_case(name)) {
            let found = bundled(name, packed)?;
            let differing = file.filter(|path| !read(path).is_ok_and(|bytes| bytes == found.bytes));
            differing.inspect(|path| warn_of_unused(path, name));
            return Ok(found);
        }
        if let Some(path) = file {
            return WasmFile::at(&path);
        }
        let (usage, is_connector) =
            (self.connectors_usage, self.connectors.iter().any(|own| own.eq_ignore_ascii_case(name)));
        ensure!(!is_connector, "\"{name}\" is built in, and no WASM plugin: {usage}");
        let names = self.names();
        let names = Vec::from_iter(self.connectors.iter().copied().chain(names.iter().map(String::as_str)));
        let folders = Vec::from_iter(self.folders().iter().map(|folder| folder.display().to_string())).join(" or ");
        let advice = suggestion(name, names.clone());
        let advice = advice.unwrap_or_else(|| format!("; use {}, or put {name}.wasm into {folders}", names.join(", ")));
        Err(error!("there is no plugin \"{name}\"{advice}"))
    }
}

pub fn users_folder() -> Result<PathBuf> {
    let home = etcetera::choose_base_strategy().map_err(|cause| error!("{cause}; set HOME"))?;
    Ok(home.data_dir().join("rowferry/plugins"))
}

fn warn_of_unused(path: &Path, name: &str) {
    tracing::warn!(
        "{} is not used, since \"{name}\" always means the bundled plugin; to use that file, name it by its path",
        path.display()
    );
}

fn bundled(name: &str, packed: &[u8]) -> Result<WasmFile> {
    // The tests run on freshly built components.
    if let Some(folder) = std::env::var_os("ROWFERRY_BUNDLED_DIR") {
        return WasmFile::at(&Path::new(&folder).join(format!("{name}.wasm")));
    }
    let mut bytes = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut bytes).map_err(Error::new)?;
    Ok(WasmFile::new(None, bytes))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MAX_BYTES) => Ok(bytes),
        Ok(_) => Err(error!("{} is larger than {}, the most for a plugin", path.display(), Size(MAX_BYTES))),
        Err(cause) => Err(error!("{} cannot be read: {cause}", path.display())),
    }
}
