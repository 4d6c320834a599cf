//! A Hive table as a target. The metastore says where its files go and in which format, and is told
//! of them while they can still be taken back.

mod columns;
mod context;
mod partitions;

use rowferry_core::connector::{ExportInput, ExportTarget, Exporter};
use rowferry_core::{CancelToken, Error, Job, Result, Section, error};
use rowferry_sandbox::Sandbox;

use super::config::WriterConfig;
use super::discovery::Metastore;
use crate::export::files::{Files, Mode, Options, Scope};
use crate::export::publish::TargetFolder;
use crate::storage::Storages;
use context::{ADVICE, TableContext, host_keys, refuse_unwritable};
use partitions::Partitions;

use rowferry_metastore as metastore;

pub struct HiveTarget {
    keys: WriterConfig,
    options: Options,
    context: TableContext,
    client: metastore::Client,
}

impl HiveTarget {
    pub fn new(job: &Job, section: &Section, sandbox: &Sandbox) -> Result<Self> {
        let at_line = |cause: Error| section.locate(cause.or_at_setting("table"));
        section.refuse_misspellings(&["metastore", "table"], &host_keys())?;
        let (keys, storages): (WriterConfig, _) = (section.read()?, Storages::new(section, &job.folder)?);
        if section.get("mode").is_none() {
            section.refuse_misspellings(&["mode"], &host_keys())?;
            return Err(section.locate(error!(
                "[writer] needs the key \"mode\": \"append\" adds rows, \"overwrite\" replaces all the rows of each \
                 partition that gets one, and \"create\" fills only empty ones"
            )));
        }
        let own = (keys.metastore.as_ref(), keys.metastore_principal.as_deref());
        let found = Metastore::require(own, section, job, &storages);
        let (client, table) = found.and_then(|found| found.describe(&keys.table, ADVICE)).map_err(at_line)?;
        let location = refuse_unwritable(&table).and_then(|()| storages.locate(&table.storage.location));
        let mut target = TargetFolder::at(&location.map_err(|cause| at_line(cause.within(table.full_name())))?);
        let is_set = |name| table.parameters.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        target.allows_outside_root = true;
        target.skips_trash = is_set("auto.purge");

        let options = Options::new(job, section, target, Scope::Table, Mode::Create)?;
        // Hive's INSERT INTO fills such a table only while it is empty.
        if options.mode == Mode::Append && is_set("immutable") {
            let cause = error!("{} is immutable; use create or overwrite", table.full_name());
            return Err(section.locate(cause.at_setting("mode")));
        }
        let (target, zone) = (options.target.clone(), options.zone.clone());
        let context =
            TableContext { table, section: section.clone(), sandbox: sandbox.clone(), storages, target, zone };
        Ok(Self { keys, options, context, client })
    }
}

impl ExportTarget for HiveTarget {
    fn repair(&self, cancel: &CancelToken) -> Result<()> {
        self.options.target.repair(cancel)
    }

    fn plan(self: Box<Self>, input: &ExportInput<'_>) -> Result<Box<dyn Exporter>> {
        let Self { keys, options, context, client } = *self;
        let section = context.section.clone();
        let at_line = |cause: Error| section.locate(cause.or_at_setting("table"));
        let projection = columns::projection(&keys, &context.table, input.schema, &options).map_err(at_line)?;
        let partitions = Partitions::new(context, client)?;
        Ok(Box::new(Files::plan(options, projection, Box::new(partitions), input).map_err(at_line)?))
    }
}
