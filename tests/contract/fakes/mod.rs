//! A source, a database and plugins that live in memory. They run under the real engine and commit protocol.

mod dialect;
pub mod server;
pub mod source;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rowferry_columns::{Batch, Column, DataType, Field, Value as Cell};
use rowferry_connectors::sql::SqlSink;
use rowferry_core::checkpoint::{ClockAndSeed, fingerprint};
use rowferry_core::connector::{
    PinnedSource, Registry, RowPlugin, RowProcessor, Source, Stage, TableTarget, Target, TargetTable,
};
use rowferry_core::error::{Error, Result};
use rowferry_core::job::{Job, Section, Settings};
use rowferry_core::metrics::Metrics;
use rowferry_core::metrics::plugins::Usages;
use rowferry_core::rows::Rows;
use rowferry_core::tasks::CancelToken;
use serde_json::Value;

use crate::model::{Row, rows_of};
use dialect::MemoryTable;
use server::Process;
use source::MemorySource;

/// With no site file, and no metastore that the machine may name.
pub fn job(reader: Value, writer: Value) -> Job {
    let section = |title, keys: &Value| Section::new("job", title, keys.as_object().unwrap().clone(), HashMap::new());
    Job {
        name: "job".to_owned(),
        text_digest: fingerprint(format!("{reader} {writer}")),
        folder: PathBuf::new(),
        reader: section("[reader]", &reader),
        transformers: Vec::new(),
        writer: Ok(section("[writer]", &writer)),
        settings: Settings { metastore: Some(Vec::new()), ..Settings::default() },
    }
}

/// The tables of a `[writer]`, as a process sees them.
pub fn target(process: &Arc<Process>, section: &Section) -> Target {
    let (process, section) = (process.clone(), section.clone());
    Target::Table(TableTarget {
        database: "memory",
        writer: Box::new(Plugin::Writer),
        plan: Box::new(move |_, _, fit, cancel| {
            let tables = MemoryTable::of(&process, &section, cancel);
            fit(&dialect::columns("t"))?;
            Ok(Arc::new(SqlSink::new(tables)))
        }),
    })
}

pub type OpenTarget = Box<dyn Fn(&Job) -> Result<Target> + Send + Sync>;

/// The in-memory source, with any target.
pub struct Connectors {
    source: MemorySource,
    target: OpenTarget,
    clock_and_seed: Mutex<ClockAndSeed>,
}

impl Connectors {
    pub fn open(source: &MemorySource, target: OpenTarget) -> Result<Arc<dyn Registry>> {
        Ok(Arc::new(Self { source: source.clone(), target, clock_and_seed: ClockAndSeed::fresh().into() }))
    }
}

impl Registry for Connectors {
    fn source(&self, _: &Job, _: PinnedSource<'_>, _: &CancelToken) -> Result<Box<dyn Source>> {
        Ok(Box::new(self.source.clone()))
    }

    fn source_identity(&self, job: &Job) -> Result<Value> {
        Ok(job.reader.identity(&[]))
    }

    /// The only one is that of `shard_by`, which here names a column.
    fn transformer(&self, section: &Section, _: Option<usize>) -> Result<Box<dyn RowPlugin>> {
        let mut expressions = section.get("set").unwrap().as_object().unwrap().values();
        Ok(Box::new(Plugin::ShardBy { name: expressions.any(|column| column == "name") }))
    }

    fn target(&self, job: &Job, _: &Section) -> Result<Target> {
        (self.target)(job)
    }

    fn clock_and_seed(&self) -> &Mutex<ClockAndSeed> {
        &self.clock_and_seed
    }

    fn usages(&self) -> Usages {
        Usages::default()
    }
}

/// Of two.
pub fn shard_of(row: &Row, by_name: bool) -> usize {
    (if by_name { row.1.bytes().map(usize::from).sum() } else { row.0 as usize }) % 2
}

#[derive(Clone, Copy)]
enum Plugin {
    Writer,
    ShardBy { name: bool },
}

impl RowPlugin for Plugin {
    fn name(&self) -> &str {
        "memory"
    }

    fn describe(&self) -> String {
        self.name().to_owned()
    }

    fn locate(&self, cause: Error) -> Error {
        cause
    }

    fn open<'a>(&'a self, _: u32, input: &'a [Field], _: Option<&TargetTable>) -> Result<Stage<'a>> {
        let (output, lineage) = match *self {
            Self::Writer => (input.to_vec(), None),
            Self::ShardBy { name } => (vec![Field::new("shard", DataType::Int64)], Some(vec![vec![name.into()]])),
        };
        Ok(Stage { instance: Box::new(*self), output, reads: None, lineage })
    }
}

impl RowProcessor for Plugin {
    fn process(&mut self, rows: Rows, _: &Metrics) -> Result<Rows> {
        let Self::ShardBy { name } = *self else { return Ok(rows) };
        let shards = rows_of(&rows.batch).map(|row| Cell::Int(shard_of(&row, name) as i64));
        let batch = Batch::new(rows.batch.rows(), vec![Column::from_values(DataType::Int64, shards)?])?;
        Ok(Rows { batch, ..rows })
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
