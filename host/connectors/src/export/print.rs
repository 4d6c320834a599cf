//! `plugin = "print"`: one file, on the standard output.

use std::io::{ErrorKind, Write};
use std::sync::Mutex;

use rowferry_columns::Zone;
use rowferry_core::connector::{ExportContext, ExportInput, ExportRun, ExportTarget, Exporter};
use rowferry_core::job::keys_of;
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::rows::BadRow;
use rowferry_core::tasks::cores;
use rowferry_core::units::Whole;
use rowferry_core::{Job, Metrics, Result, Rows, Section, counted, error, lock};
use rowferry_sandbox::{FileWriter, Plugin, Sandbox};
use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::{Encoding, TypedRows};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// A file writer plugin, whose keys stand beside these. Default: `jsonl`.
    format: Option<String>,
    /// How many rows to show. The others count as written. Default: all.
    limit: Option<Whole>,
}

pub struct Printer {
    plugin: Plugin,
    limit: u64,
    zone: Zone,
}

impl Printer {
    pub fn new(job: &Job, section: &Section, sandbox: &Sandbox) -> Result<Self> {
        let keys: Config = section.read()?;
        let format = keys.format.as_deref().unwrap_or("jsonl");
        let plugin = sandbox.load_named(format, "format", section, Kind::Writer, |_| keys_of::<Config>())?;
        plugin.refuse_unknown_keys(keys_of::<Config>())?;
        Ok(Self { plugin, limit: keys.limit.map_or(u64::MAX, |limit| limit.0), zone: job.settings.zone()? })
    }
}

impl ExportTarget for Printer {
    fn plan(self: Box<Self>, input: &ExportInput<'_>) -> Result<Box<dyn Exporter>> {
        let limit = if input.schema.is_empty() { 0 } else { self.limit };
        Ok(Box::new(Planned { encoding: Encoding::new(self.plugin, input.schema, self.zone)?, limit }))
    }
}

struct Planned {
    encoding: Encoding,
    limit: u64,
}

impl Exporter for Planned {
    fn describe(&self) -> Vec<(&'static str, String)> {
        let shown = if self.limit == u64::MAX { "all rows".to_owned() } else { counted(self.limit, "row") };
        vec![("target", format!("the standard output: {shown}, written by {}", self.encoding.plugin.describe()))]
    }

    fn splits_at_once(&self) -> usize {
        if self.limit == 0 { cores() } else { 1 }
    }

    fn try_rows(&self, split: u32, rows: Rows) -> Result<Vec<BadRow>> {
        let mut bad = Vec::new();
        self.encoding.try_rows(split, rows, &mut bad).map(|()| bad)
    }

    fn begin<'a>(&'a self, context: ExportContext<'a>) -> Result<Box<dyn ExportRun + 'a>> {
        let writer = (self.limit > 0).then(|| self.encoding.open(0)).transpose()?;
        Ok(Box::new(PrintRun { planned: self, writer: Mutex::new(writer), metrics: context.metrics }))
    }
}

struct PrintRun<'a> {
    planned: &'a Planned,
    writer: Mutex<Option<FileWriter<'a>>>,
    metrics: &'a Metrics,
}

impl ExportRun for PrintRun<'_> {
    fn write(&self, split: u32, mut rows: Rows) -> Result<Vec<BadRow>> {
        let (count, mut bad) = (rows.batch.rows(), Vec::new());
        let shown = self.planned.limit.saturating_sub(self.metrics.rows_written.get()).min(count as u64) as usize;
        if let Some(writer) = lock(&self.writer).as_mut().filter(|_| shown > 0) {
            if shown < count {
                rows.batch = rows.batch.take(&Vec::from_iter(0..shown as u32))?;
                rows.ordinals.truncate(shown);
            }
            let TypedRows { batch, origins } = self.planned.encoding.fit(split, rows, &mut bad)?;
            let (bytes, refused) = writer.write(batch, &origins)?;
            print(&bytes)?;
            bad.extend(refused);
        }
        self.metrics.rows_written.add(count - bad.len());
        Ok(bad)
    }

    fn flush(&self) -> Result<()> {
        lock(&self.writer).take().map_or(Ok(()), |writer| print(&writer.finish()?))
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|cause| match cause.kind() {
        ErrorKind::BrokenPipe => error!("the output was closed before its last row; to see only the first, set limit"),
        _ => error!("cannot write the output: {cause}"),
    })
}
