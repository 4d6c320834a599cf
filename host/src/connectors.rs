//! Picks the source and the sink that a job's sections stand for.

use rowferry_columns::{Field, Schema};

use crate::crew::Stop;
use crate::error::Result;
use crate::files;
use crate::hive::HiveSource;
use crate::job::{Job, Section, keys_of};
use crate::mysql::{self, MySqlSink};
use crate::sandbox::{Kind, Plugin, Sandbox};
use crate::sink::{Purpose, Sink, TargetTable};
use crate::source::Source;

pub fn source(job: &Job, sandbox: &Sandbox, stop: &Stop) -> Result<Box<dyn Source>> {
    match job.reader.plugin()? {
        name if name.eq_ignore_ascii_case("hive") => Ok(Box::new(HiveSource::plan(job, sandbox, stop)?)),
        _ => Ok(Box::new(files::plain::plan(job, sandbox, stop)?)),
    }
}

/// A `[writer]` that has been checked as far as it can be without its server.
pub struct Destination {
    pub plugin: Plugin,
    settings: mysql::Settings,
}

impl Destination {
    pub fn new(job: &Job, section: &Section, sandbox: &Sandbox) -> Result<Self> {
        let plugin = sandbox.load(section, Kind::Writer, keys_of::<mysql::Keys>())?;
        Ok(Self { plugin, settings: mysql::Settings::read(section, &job.folder)? })
    }

    /// Maps the `input` columns onto the target. `fit` gives the schema that its plugin makes of them.
    pub fn sink(
        &self,
        purpose: Purpose,
        input: &[Field],
        fit: impl FnOnce(&TargetTable) -> Result<Schema>,
        stop: &Stop,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(MySqlSink::plan(self.settings.clone(), purpose, input, fit, stop)?))
    }
}
