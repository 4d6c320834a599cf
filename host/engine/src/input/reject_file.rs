//! The file that lists bad rows, as JSON Lines.
//!
//! Each process writes it from its start. Reading again finds the rows that plugins refuse, and the
//! run's progress lists those that the target did.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use rowferry_core::json::{json_or_null, json_string};
use rowferry_core::rows::{BadRow, Place};
use rowferry_core::{Error, Result, error};

/// Fields are only ever added to it.
const FORMAT_VERSION: u32 = 1;

pub struct RejectFile {
    path: PathBuf,
    file: Option<File>,
}

impl RejectFile {
    /// Made now, so that a wrong path costs no work and an old file cannot pass for this run's.
    pub fn named(path: &Path) -> Result<Self> {
        let file = create(path).map_err(|cause| unwritable(path, cause))?;
        Ok(Self { path: path.to_owned(), file: Some(file) })
    }

    /// Made with its first line, so that a run with no bad row leaves none.
    pub fn usual(job: &str, run: &str) -> Self {
        let state = etcetera::choose_base_strategy().ok().and_then(|home| home.state_dir());
        let name = String::from_iter(job.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '_' }));
        Self { path: state.unwrap_or_default().join(format!("rowferry/rejects/{name}-{run}.jsonl")), file: None }
    }

    /// Settled once it has a line.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn append(&mut self, line: &str) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                let (file, path) = create_or_temporary(&self.path).map_err(|cause| unwritable(&self.path, cause))?;
                self.path = path;
                none.insert(file)
            }
        };
        file.write_all(line.as_bytes()).map_err(|cause| unwritable(&self.path, cause))
    }
}

/// `place` is that of the row's origin.
pub fn line(bad: &BadRow, place: &Place) -> String {
    let values = Vec::from_iter(bad.values.iter().map(|(name, json)| format!("{}:{json}", json_string(name))));
    format!(
        "{{\"version\":{FORMAT_VERSION},\"source\":{},\"row\":{},\"after_byte\":{},\"column\":{},\"value\":{},\
         \"reason\":{},\"values\":{{{}}}}}\n",
        json_string(&place.source),
        place.row,
        place.after_byte,
        json_or_null(&bad.column),
        json_or_null(&bad.value),
        json_string(&bad.reason),
        // Line breaks in a JSON value are only between its tokens.
        values.join(",").replace(['\n', '\r'], " "),
    )
}

/// Only its owner may read it, since it holds data.
fn create(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// A scheduler's account often has no home to write in. Gives the file, and where it is.
fn create_or_temporary(path: &Path) -> std::io::Result<(File, PathBuf)> {
    let cause = match std::fs::create_dir_all(path.with_file_name("")).and_then(|()| create(path)) {
        Ok(file) => return Ok((file, path.to_owned())),
        Err(cause) => cause,
    };
    let temporary = tempfile::Builder::new().prefix("rowferry-rejects-").suffix(".jsonl").tempfile();
    let Some(kept) = temporary.ok().and_then(|temporary| temporary.keep().ok()) else { return Err(cause) };
    tracing::warn!("cannot write {}: {cause}; taking a temporary file", path.display());
    Ok(kept)
}

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    error!("cannot write bad rows to {}: {cause}; set settings.reject_file to another place", path.display())
}
