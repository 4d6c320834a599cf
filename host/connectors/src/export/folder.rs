//! The connector for a folder, or one file, in the format of the plugin that the job names.

use rowferry_columns::{DataType, Field};
use rowferry_core::connector::{ExportInput, ExportTarget, Exporter};
use rowferry_core::error::suggestion;
use rowferry_core::job::keys_of;
use rowferry_core::units::{Strings, Switch};
use rowferry_core::{CancelToken, Error, Job, Result, Section, error};
use rowferry_sandbox::Plugin;
use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::Encoding;
use super::files::{self, Destination, Files, Layout, Level, Mode, Options, Projection, Scope};
use super::publish::TargetFolder;
use crate::files::columns;
use crate::storage::{self, Storages};

/// The extensions by which readers of text choose how to expand it.
pub const COMPRESSIONS: [(&str, &str); 4] =
    [(".gz", "gzip"), (".bz2", "bzip2"), (".zst", "zstd"), (".deflate", "deflate")];

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// A folder on HDFS or on this machine. It is made if it is missing.
    path: Option<String>,
    /// In place of `path`: the one file to write.
    file: Option<String>,
    /// How the files' names start. `create` and `overwrite` then look only at its own files. Default: `"part"`.
    file_name: Option<String>,
    /// Whether they look at every file whose name starts with `file_name`, whoever wrote it. Default: `false`.
    match_prefix: Option<Switch>,
    /// How the files' names end. Default: as the format says.
    extension: Option<String>,
    /// The files' columns by position, as `"name type"` in Hive's spelling. Default: the source's.
    columns: Option<Strings>,
    /// The columns whose values go into `name=value` folders, outermost first.
    #[serde(default)]
    partition_by: Strings,
}

pub fn keys() -> Vec<String> {
    [keys_of::<Config>(), keys_of::<files::Config>(), keys_of::<storage::Config>()].concat()
}

pub struct Folder {
    keys: Config,
    plugin: Plugin,
    options: Options,
}

impl Folder {
    pub fn new(job: &Job, section: &Section, plugin: Plugin) -> Result<Self> {
        let keys: Config = section.read()?;
        let (target, scope) =
            keys.locate(&Storages::new(section, &job.folder)?, section).map_err(|cause| section.locate(cause))?;
        let mut options = Options::new(job, section, target, scope, Mode::Create)?;
        if keys.file.is_some() && options.mode == Mode::Append {
            let cause = error!("one file cannot be appended to; give a folder as path");
            return Err(section.locate(cause.at_setting("mode")));
        }
        options.extension = keys.extension.as_deref().map(|given| match given.trim_start_matches('.') {
            "" => String::new(),
            bare => format!(".{bare}"),
        });
        Ok(Self { keys, plugin, options })
    }
}

impl Config {
    fn locate(&self, storages: &Storages, section: &Section) -> Result<(TargetFolder, Scope)> {
        let (key, path) = match (&self.path, &self.file) {
            (Some(path), None) => ("path", path),
            (None, Some(file)) => ("file", file),
            _ => return Err(error!("give either path, for a folder of files, or file, for exactly one")),
        };
        if path.contains('*') {
            return Err(error!("{key} takes no wildcards here").at_setting(key));
        }
        let location = storages.locate(path).map_err(|cause| cause.at_setting(key))?;
        if self.file.is_none() {
            self.check_names()?;
            let scope = match (self.file_name.clone(), self.match_prefix.is_some_and(|switch| switch.0)) {
                (None, false) => Scope::Folder,
                (None, true) => return Err(error!("match_prefix needs a file_name").at_setting("match_prefix")),
                (Some(name), false) => Scope::Named(name),
                (Some(prefix), true) => Scope::Prefix(prefix),
            };
            return Ok((TargetFolder::at(&location), scope));
        }
        let for_folders = ["file_name", "match_prefix", "extension", "partition_by", "file_size"];
        if let Some(unused) = for_folders.into_iter().find(|key| section.get(key).is_some()) {
            return Err(error!("{unused} is for a folder of files; leave it out, or give path in place of file")
                .at_setting(unused));
        }
        match location.path().rsplit_once('/').filter(|(_, name)| *name != ".." && !path.ends_with(['/', '.'])) {
            Some((folder, name)) => Ok((TargetFolder::at(&location.with_path(folder)), Scope::File(name.to_owned()))),
            None => Err(error!("file names a folder; give it as path").at_setting(key)),
        }
    }

    fn check_names(&self) -> Result<()> {
        for (key, text) in [("file_name", &self.file_name), ("extension", &self.extension)] {
            if text.as_ref().is_some_and(|text| text.contains(|sign: char| sign == '/' || sign.is_control())) {
                let cause = error!("{key} is a part of a name, and cannot hold / or a control character");
                return Err(cause.at_setting(key));
            }
        }
        match self.file_name.as_ref().is_some_and(|name| name.is_empty() || name.starts_with(['.', '_'])) {
            true => Err(error!("file_name cannot be empty or start with . or _, or readers would skip the files")
                .at_setting("file_name")),
            false => Ok(()),
        }
    }

    /// Refuses a name that promises a compression which the files would not have.
    fn check_compression(&self, options: &Options, encoding: &Encoding) -> Result<()> {
        let (key, name) = match (&self.file, &options.extension) {
            (Some(file), _) => ("file", file.to_lowercase()),
            (_, extension) => ("extension", extension.as_deref().unwrap_or_default().to_lowercase()),
        };
        // ORC and Parquet tell their compression inside.
        let is_kept =
            |ending: &str| [ending, ".orc", ".parquet"].iter().any(|own| encoding.format.extension.ends_with(own));
        let promised = COMPRESSIONS.into_iter().find(|(ending, _)| name.ends_with(ending) && !is_kept(ending));
        let Some((ending, compression)) = promised else { return Ok(()) };
        let advice = format!("set compression = \"{compression}\", or change the name");
        Err(error!("{key} ends in {ending}, so readers would take it for {compression}; {advice}").at_setting(key))
    }

    fn levels(&self, columns: &[Field]) -> Result<Vec<Level>> {
        let mut levels = Vec::new();
        for name in self.partition_by.0.iter().filter(|_| !columns.is_empty()) {
            let Some(position) = columns.iter().position(|field| field.is_named(name)) else {
                let advice = suggestion(name, columns.iter().map(|field| &*field.name)).unwrap_or_default();
                return Err(error!("partition_by lists \"{name}\", which is no column{advice}"));
            };
            if levels.contains(&Level::Column(position)) {
                return Err(error!("partition_by lists \"{name}\" twice"));
            } else if name.starts_with('_') {
                return Err(error!(
                    "readers skip folders that start with _, so rename \"{name}\" in columns or with map"
                ));
            }
            levels.push(Level::Column(position));
        }
        Ok(levels)
    }

    fn projection(&self, input: &[Field], options: &Options) -> Result<Projection> {
        let mut wanted =
            self.columns.as_ref().map_or(Ok(input.to_vec()), |listed| columns::parse(listed, "columns"))?;
        if !input.is_empty() {
            columns::check_count(wanted.len(), input.len())?;
        }
        let levels = self.levels(&wanted).map_err(|cause| cause.at_setting("partition_by"))?;
        let is_stored = |position: &usize| !levels.contains(&Level::Column(*position));
        let positions = (0..wanted.len()).filter(is_stored);
        let stored = Vec::from_iter(positions.map(|position| (wanted[position].clone(), Some(position))));
        if stored.is_empty() && !levels.is_empty() {
            return Err(error!("partition_by leaves no column for the files").at_setting("partition_by"));
        }
        // Readers know no instant in a folder's name.
        for (position, field) in wanted.iter_mut().enumerate() {
            if !is_stored(&position) && field.data_type == DataType::Instant {
                field.data_type = DataType::Timestamp;
            }
        }
        Projection::new(input, wanted, stored, levels, options.zone.clone())
    }
}

impl ExportTarget for Folder {
    fn repair(&self, cancel: &CancelToken) -> Result<()> {
        self.options.target.repair(cancel)
    }

    fn plan(self: Box<Self>, input: &ExportInput<'_>) -> Result<Box<dyn Exporter>> {
        let Self { keys, plugin, options } = *self;
        let projection = keys.projection(input.schema, &options).map_err(|cause| plugin.locate(cause))?;
        let encoding = Encoding::new(plugin.clone(), &projection.stored(), options.zone.clone())?;
        keys.check_compression(&options, &encoding).map_err(|cause| plugin.locate(cause))?;
        let at_line =
            |cause: Error| plugin.locate(cause.or_at_setting(if keys.file.is_some() { "file" } else { "path" }));

        Ok(Box::new(Files::plan(options, projection, Box::new(encoding), input).map_err(at_line)?))
    }
}

/// Partitions are where their names say, and all of one format.
impl Layout for Encoding {
    fn usual_encoding(&self) -> &Encoding {
        self
    }

    fn place(&self, target: &TargetFolder, partition: &str) -> Result<Destination<'_>> {
        Ok(Destination { folder: target.path(partition), encoding: self })
    }
}
