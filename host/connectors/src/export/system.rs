//! A writer plugin that reaches an outside system itself.
//!
//! Each batch has an id made of its place and its values, by which the system can tell a repeat.

use std::collections::HashMap;
use std::sync::Mutex;

use rowferry_columns::{Batch, Schema};
use rowferry_core::checkpoint::Acknowledgement;
use rowferry_core::connector::{ExportContext, ExportInput, ExportRun, ExportTarget, Exporter};
use rowferry_core::rows::BadRow;
use rowferry_core::{Metrics, Result, Rows, lock};
use rowferry_sandbox::{Plugin, SystemWriter};
use xxhash_rust::xxh3::Xxh3;

pub struct System(pub Plugin);

struct Planned {
    plugin: Plugin,
    schema: Schema,
    identity: String,
}

impl ExportTarget for System {
    fn plan(self: Box<Self>, input: &ExportInput<'_>) -> Result<Box<dyn Exporter>> {
        let system = Planned { plugin: self.0, schema: input.schema.to_vec(), identity: (input.identity)()? };
        system.with_writer(|_| Ok(())).map_err(|cause| system.plugin.locate(cause))?;
        Ok(Box::new(system))
    }
}

impl Planned {
    /// Opens an instance for one call.
    fn with_writer(&self, call: impl FnOnce(&mut SystemWriter<'_>) -> Result<()>) -> Result<()> {
        let mut writer = SystemWriter::open(&self.plugin, 0, &self.schema)?;
        call(&mut writer).and_then(|()| writer.close())
    }

    fn id(&self, split: u32, number: u64, batch: &Batch) -> String {
        let (mut digest, mut json) = (Xxh3::new(), format!("{} {split} {number} ", self.identity));
        for column in batch.columns() {
            for value in column.iter() {
                value.write_json(&mut json);
                json.push(',');
            }
            digest.update(json.as_bytes());
            json.clear();
        }
        format!("{:032x}", digest.digest128())
    }
}

impl Exporter for Planned {
    fn describe(&self) -> Vec<(&'static str, String)> {
        vec![
            ("target", self.plugin.describe()),
            ("mode", "each row at least once; a run that fails starts over".into()),
        ]
    }

    /// They mostly wait for the system.
    fn splits_at_once(&self) -> usize {
        usize::MAX
    }

    fn try_rows(&self, _: u32, _: Rows) -> Result<Vec<BadRow>> {
        Ok(Vec::new())
    }

    fn begin<'a>(&'a self, context: ExportContext<'a>) -> Result<Box<dyn ExportRun + 'a>> {
        Ok(Box::new(SendRun { system: self, metrics: context.metrics, splits: Mutex::default() }))
    }
}

struct SendRun<'a> {
    system: &'a Planned,
    metrics: &'a Metrics,
    /// Each one's instance, and how many batches it has had.
    splits: Mutex<HashMap<u32, (Option<SystemWriter<'a>>, u64)>>,
}

impl ExportRun for SendRun<'_> {
    fn write(&self, split: u32, rows: Rows) -> Result<Vec<BadRow>> {
        let Planned { plugin, schema, .. } = self.system;
        let (mut open, batches) = lock(&self.splits).remove(&split).unwrap_or_default();
        let mut refused = Vec::new();
        if rows.batch.rows() > 0 {
            let (id, mut attempts) = (self.system.id(split, batches + 1, &rows.batch), 0);
            let outcome = plugin.retrying(|| {
                attempts += 1;
                let mut writer = open.take().map_or_else(|| SystemWriter::open(plugin, split, schema), Ok)?;
                writer.write(&id, &rows).inspect(|_| open = Some(writer))
            });
            self.metrics.retries.add(attempts - 1);
            refused = outcome?;
            self.metrics.rows_written.add(rows.batch.rows() - refused.len());
        }
        lock(&self.splits).insert(split, (open, batches + 1));
        Ok(refused)
    }

    fn end_split(&self, split: u32) -> Result<()> {
        let (open, _) = lock(&self.splits).remove(&split).unwrap_or_default();
        open.map_or(Ok(()), |mut writer| writer.close())
    }

    fn commit(&self) -> Result<Acknowledgement> {
        self.system.plugin.retrying(|| self.system.with_writer(|writer| writer.commit())).map(|()| None)
    }

    fn abort(&self) -> Result<()> {
        self.system.with_writer(|writer| writer.abort())
    }
}
