//! The one list of connectors, and which of them a job's sections stand for.

use std::path::Path;
use std::sync::{Arc, Mutex};

use rowferry_connectors::export::{self, Folder, Printer, System};
use rowferry_connectors::files::{Guards, is_on};
use rowferry_connectors::hive::{self, HiveTarget};
use rowferry_connectors::sql::Database;
use rowferry_connectors::storage::{self, Storages};
use rowferry_connectors::system_source::SystemSource;
use rowferry_connectors::{files, mysql};
use rowferry_core::checkpoint::ClockAndSeed;
use rowferry_core::connector::{PinnedSource, Registry, RowPlugin, Source, TableTarget, Target};
use rowferry_core::job::keys_of;
use rowferry_core::metrics::plugins::{Kind, Usages};
use rowferry_core::units::Strings;
use rowferry_core::{CancelToken, Error, Job, Result, Section, Settings};
use rowferry_sandbox::catalog::{Catalog, is_bundled};
use rowferry_sandbox::{Interface, Plugin, Sandbox};
use serde::Deserialize;
use serde_json::Value;

/// The first also takes the table writers that name none of them.
const DATABASES: [Database; 1] = [mysql::DATABASE];

/// The connectors beside databases that a job names like plugins, and where.
const NAMED: [&str; 2] = ["hive", "print"];
const NAMED_USAGE: &str =
    "hive is a [reader] or a [writer], and print a [writer]; docs/reference/reference.md lists their keys";

/// After those of the reader and the writer.
const FIRST_TRANSFORMER_STAGE: u32 = 3;

pub struct Connectors(pub Sandbox);

pub fn open(job: &Job, cancel: &CancelToken) -> Result<Arc<dyn Registry>> {
    Ok(Arc::new(Connectors(Sandbox::new(&job.settings, catalog(&job.folder), cancel)?)))
}

pub fn catalog(job_folder: &Path) -> Catalog {
    Catalog { job_folder: job_folder.to_owned(), connectors: &NAMED, connectors_usage: NAMED_USAGE }
}

/// For the plugins that a job in the current folder can name.
pub fn local_sandbox() -> Result<Sandbox> {
    Sandbox::new(&Settings::default(), catalog(Path::new("")), &CancelToken::default())
}

pub fn database_names() -> [&'static str; DATABASES.len()] {
    DATABASES.map(|database| database.name)
}

fn database(name: &str) -> Option<Database> {
    DATABASES.into_iter().find(|database| database.name.eq_ignore_ascii_case(name))
}

/// By its plugin, or for a third party's by the scheme of its URL.
fn database_of_writer(section: &Section) -> Database {
    let named = |key| database(section.get(key)?.as_str()?.split(':').next()?);
    named("plugin").or_else(|| named("url")).unwrap_or(DATABASES[0])
}

impl Connectors {
    pub fn reader(&self, section: &Section) -> Result<Plugin> {
        let of_tables = section.get("as_table").map(|_| keys_of::<hive::TableConfig>()).unwrap_or_default();
        self.0.load(section, Kind::Reader, |_| [files::plain::keys(), of_tables.clone()].concat())
    }

    pub fn writer(&self, section: &Section) -> Result<Plugin> {
        self.0.load(section, Kind::Writer, |interface| match interface {
            Interface::FileWriter => export::folder::keys(),
            _ => (database_of_writer(section).writer_keys)(),
        })
    }
}

impl Registry for Connectors {
    fn source(&self, job: &Job, pinned: PinnedSource<'_>, cancel: &CancelToken) -> Result<Box<dyn Source>> {
        let name = job.reader.plugin()?;
        if let Some(database) = database(name) {
            return (database.source)(job, pinned.snapshot, cancel);
        }
        if name.eq_ignore_ascii_case("hive") {
            return Ok(Box::new(hive::plan(job, &self.0, pinned, cancel)?));
        }
        match self.reader(&job.reader)? {
            plugin if plugin.interface().is_for_a_system() => Ok(Box::new(SystemSource::plan(plugin)?)),
            plugin => match files::plain::Request::new(job, plugin)? {
                request if is_on(request.keys.as_table) => {
                    Ok(Box::new(hive::plan_paths(job, &request, pinned, cancel)?))
                }
                request => Ok(Box::new(files::plain::plan(job, &request, pinned.manifest, cancel)?)),
            },
        }
    }

    fn source_identity(&self, job: &Job) -> Result<Value> {
        let name = job.reader.plugin()?;
        if let Some(database) = database(name) {
            return (database.source_identity)(job);
        }
        // Such a plugin may have keys named as the host's for files, and mean something else. No bundled one has.
        let is_third_partys = !name.eq_ignore_ascii_case("hive") && !is_bundled(name);
        if is_third_partys && self.0.load_alone(name)?.interface().is_for_a_system() {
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

    fn transformer(&self, section: &Section, position: Option<usize>) -> Result<Box<dyn RowPlugin>> {
        let mut plugin = self.0.load(section, Kind::Transformer, |_| Vec::new())?;
        plugin.stage = position.map_or(plugin.stage, |position| FIRST_TRANSFORMER_STAGE + position as u32);
        Ok(Box::new(plugin))
    }

    fn target(&self, job: &Job, section: &Section) -> Result<Target> {
        Ok(Target::Export(match section.plugin()? {
            name if name.eq_ignore_ascii_case("hive") => Box::new(HiveTarget::new(job, section, &self.0)?),
            name if name.eq_ignore_ascii_case("print") => Box::new(Printer::new(job, section, &self.0)?),
            _ => match self.writer(section)? {
                plugin if plugin.interface() == Interface::FileWriter => Box::new(Folder::new(job, section, plugin)?),
                plugin if plugin.interface() == Interface::SystemWriter => Box::new(System(plugin)),
                plugin => {
                    let Database { name: database, sink, .. } = database_of_writer(section);
                    let plan = sink(job, section)?;
                    return Ok(Target::Table(TableTarget { database, writer: Box::new(plugin), plan }));
                }
            },
        }))
    }

    fn clock_and_seed(&self) -> &Mutex<ClockAndSeed> {
        self.0.clock_and_seed()
    }

    fn usages(&self) -> Usages {
        self.0.usages.clone()
    }
}
