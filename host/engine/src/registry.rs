//! Picks the source and the sink that a job's sections stand for.

use std::sync::Arc;

use rowferry_columns::{Field, Schema};
use rowferry_connectors::export::{self, Folder, Printer, System, Target};
use rowferry_connectors::files::guards::Guards;
use rowferry_connectors::hive::{self, HiveSource, HiveTarget};
use rowferry_connectors::storage::{self, Storages};
use rowferry_connectors::system_source::SystemSource;
use rowferry_connectors::{files, mysql};
use rowferry_core::connector::sink::{Purpose, Sink};
use rowferry_core::connector::source::{PinnedSource, Source};
use rowferry_core::connector::table::TargetTable;
use rowferry_core::error::{Error, Result};
use rowferry_core::job::{Job, Section, keys_of};
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::Strings;
use rowferry_sandbox::{Interface, Plugin, Sandbox, catalog};
use serde::Deserialize;
use serde_json::Value;

pub fn source(job: &Job, sandbox: &Sandbox, pinned: PinnedSource<'_>, cancel: &CancelToken) -> Result<Box<dyn Source>> {
    match job.reader.plugin()? {
        name if name.eq_ignore_ascii_case("hive") => Ok(Box::new(HiveSource::plan(job, sandbox, pinned, cancel)?)),
        name if name.eq_ignore_ascii_case("mysql") => mysql::source::plan(job, pinned.snapshot, cancel),
        _ => match reader(&job.reader, sandbox)? {
            plugin if plugin.interface().is_for_a_system() => Ok(Box::new(SystemSource::plan(plugin)?)),
            plugin => match files::plain::Request::new(job, plugin)? {
                request if request.is_for_tables => Ok(Box::new(HiveSource::of_paths(job, &request, pinned, cancel)?)),
                request => Ok(Box::new(files::plain::plan(job, &request, pinned.manifest, cancel)?)),
            },
        },
    }
}

pub fn reader(section: &Section, sandbox: &Sandbox) -> Result<Plugin> {
    let of_tables = section.get("as_table").map(|_| keys_of::<hive::TableConfig>()).unwrap_or_default();
    sandbox.load(section, Kind::Reader, [files::plain::keys(), of_tables].concat())
}

pub fn writer(section: &Section, sandbox: &Sandbox) -> Result<Plugin> {
    let keys = |interface| if interface == Interface::FileWriter { export::folder::keys() } else { mysql::keys() };
    sandbox.load_any(section, Kind::Writer, keys)
}

/// What a `[writer]` stands for.
pub enum Writing {
    /// A database's table, with the plugin that fits rows to it.
    Table(Plugin),
    Export(Box<dyn Target>),
}

pub fn writing(job: &Job, section: &Section, sandbox: &Sandbox) -> Result<Writing> {
    Ok(Writing::Export(match section.plugin()? {
        name if name.eq_ignore_ascii_case("hive") => Box::new(HiveTarget::new(job, section, sandbox)?),
        name if name.eq_ignore_ascii_case("print") => Box::new(Printer::new(job, section, sandbox)?),
        _ => match writer(section, sandbox)? {
            plugin if plugin.interface() == Interface::FileWriter => Box::new(Folder::new(job, section, plugin)?),
            plugin if plugin.interface() == Interface::SystemWriter => Box::new(System(plugin)),
            plugin => return Ok(Writing::Table(plugin)),
        },
    }))
}

/// The `[reader]` with its paths resolved, and without what only says how to reach it.
pub fn source_identity(job: &Job) -> Result<Value> {
    if job.reader.plugin()?.eq_ignore_ascii_case("mysql") {
        return mysql::source::identity(job);
    }
    if reads_a_system(job)? {
        return Ok(job.reader.identity(&[]));
    }
    let tuning = [keys_of::<storage::Config>(), keys_of::<Guards>(), hive::TUNING_KEYS.map(str::to_owned).into()];
    let mut identity = job.reader.identity(&tuning.concat());
    if let Some(path) = identity.get_mut("path") {
        let (paths, storages) =
            (Strings::deserialize(&*path).map_err(Error::new)?, Storages::new(&job.reader, &job.folder)?);
        *path = paths.0.iter().map(|path| Ok(storages.locate(path)?.identity())).collect::<Result<_>>()?;
    }
    Ok(identity)
}

/// Such a plugin may have keys named as the host's for files, and mean something else. No bundled one has.
fn reads_a_system(job: &Job) -> Result<bool> {
    let name = job.reader.plugin()?;
    if name.eq_ignore_ascii_case("hive") || catalog::is_bundled(name) {
        return Ok(false);
    }
    Ok(Sandbox::new(&job.settings, &job.folder, &CancelToken::default())?
        .load_alone(name)?
        .interface()
        .is_for_a_system())
}

/// A `[writer]` that has been checked as far as it can be without its server.
pub struct Destination {
    pub plugin: Plugin,
    settings: Vec<mysql::Settings>,
}

impl Destination {
    pub fn new(job: &Job, section: &Section, plugin: Plugin) -> Result<Self> {
        Ok(Self { plugin, settings: mysql::Settings::read(section, job)? })
    }

    /// Maps the `input` columns onto the target. `fit` gives the schema that its plugin makes of them.
    pub fn sink(
        &self,
        purpose: Purpose,
        input: &[Field],
        fit: impl FnMut(&TargetTable) -> Result<Schema>,
        cancel: &CancelToken,
    ) -> Result<Arc<dyn Sink>> {
        mysql::sink(self.settings.clone(), purpose, input, fit, cancel)
    }
}
