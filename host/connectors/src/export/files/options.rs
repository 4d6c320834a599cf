//! What a job asks of a target of files.

use std::path::PathBuf;

use rowferry_columns::Zone;
use rowferry_core::units::{Size, Switch, choice};
use rowferry_core::{Job, Result, Section, Settings, error};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::export::encoding::Encoding;
use crate::export::publish::TargetFolder;

const USUAL_PREFIX: &str = "part";
const FILE_SIZE: Size = Size(512 << 20);
const MIN_FILE_SIZE: Size = Size(1 << 10);
pub const MODES: [(&str, Mode); 3] =
    [("create", Mode::Create), ("append", Mode::Append), ("overwrite", Mode::Overwrite)];

/// The keys that every target of files has.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// What becomes of the files that are there. `hive` needs it stated. Default: `"create"`.
    #[schemars(extend("enum" = MODES.map(|(name, _)| name)))]
    mode: Option<String>,
    /// Whether `overwrite` may put no rows in place of the old. Default: `false`.
    allow_empty: Option<Switch>,
    /// A file ends once it has passed this size. Default: `"512MiB"`.
    file_size: Option<Size>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Create,
    Append,
    Overwrite,
}

/// Which of a folder's files are the target's.
#[derive(PartialEq)]
pub enum Scope {
    /// All, if they look like data.
    Folder,
    /// All, since Hive reads them all.
    Table,
    /// Those that a job with this `file_name` has written.
    Named(String),
    /// All whose names start so.
    Prefix(String),
    File(String),
}

impl Scope {
    /// Starts the names of all its files.
    pub(super) fn prefix(&self) -> String {
        match self {
            Self::Named(name) => format!("{name}__"),
            Self::Prefix(prefix) => prefix.clone(),
            _ => String::new(),
        }
    }

    pub(super) fn has(&self, file: &str) -> bool {
        match self {
            Self::Named(name) => before_unique(file) == Some(name.as_str()),
            _ => file.starts_with(&self.prefix()),
        }
    }

    pub(super) fn file_name(&self, run: &str, number: u32, extension: &str) -> String {
        match self {
            Self::File(name) => name.clone(),
            Self::Named(name) | Self::Prefix(name) => format!("{name}__{run}_{number:05}{extension}"),
            Self::Folder | Self::Table => format!("{USUAL_PREFIX}__{run}_{number:05}{extension}"),
        }
    }
}

/// The `NAME` of `NAME__UNIQUE`, where that starts as a run's id or a UUID does.
pub fn before_unique(file: &str) -> Option<&str> {
    let is_unique = |id: &str| {
        let digits = id.bytes().take_while(u8::is_ascii_hexdigit).count();
        digits >= 8 && id[digits..].starts_with(['_', '-'])
    };
    file.rmatch_indices("__").find(|(at, _)| is_unique(&file[at + 2..])).map(|(at, _)| &file[..at])
}

pub struct Options {
    pub target: TargetFolder,
    pub scope: Scope,
    pub mode: Mode,
    /// In place of the format's.
    pub extension: Option<String>,
    pub zone: Zone,
    allows_empty: bool,
    pub(super) file_size: Size,
    pub(super) settings: Settings,
    pub(super) job_file: PathBuf,
    pub(super) job_folder: PathBuf,
}

impl Options {
    pub fn new(job: &Job, section: &Section, target: TargetFolder, scope: Scope, usual_mode: Mode) -> Result<Self> {
        let keys: Config = section.read()?;
        let mode = keys.mode.map_or(Ok(usual_mode), |mode| choice("mode", &mode, &MODES));
        if let Some(size) = keys.file_size.filter(|size| size.0 < MIN_FILE_SIZE.0) {
            let cause = error!("file_size is {size}, but must be at least {MIN_FILE_SIZE}; give its unit");
            return Err(section.locate(cause.at_setting("file_size")));
        }
        Ok(Self {
            target,
            mode: mode.map_err(|cause| section.locate(cause))?,
            extension: None,
            zone: job.settings.zone()?,
            allows_empty: keys.allow_empty.is_some_and(|switch| switch.0),
            file_size: if let Scope::File(_) = scope { Size(usize::MAX) } else { keys.file_size.unwrap_or(FILE_SIZE) },
            scope,
            settings: job.settings.clone(),
            job_file: section.file().into(),
            job_folder: job.folder.clone(),
        })
    }

    pub(super) fn extension<'a>(&'a self, encoding: &'a Encoding) -> &'a str {
        self.extension.as_deref().unwrap_or(&encoding.format.extension)
    }

    pub(super) fn refuse_empty(&self) -> Result<()> {
        if self.mode != Mode::Overwrite || self.allows_empty {
            return Ok(());
        }
        Err(error!("there are no rows to write, so nothing was replaced; if that is meant, set allow_empty = true")
            .at_setting("mode"))
    }
}

#[derive(Clone)]
pub struct Destination<'a> {
    pub folder: String,
    pub encoding: &'a Encoding,
}
