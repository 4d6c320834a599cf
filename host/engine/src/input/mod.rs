//! A source with its transformers.

pub mod memory;
pub mod reject_file;
pub mod rejects;
pub mod throttle;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rowferry_columns::{Batch, Schema, same_name};
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::{OpenRegistry, PinnedSource, Registry, RowPlugin, Source, SplitSize, Stage, clock};
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::rows::{BadRow, Lineage, Redactor};
use rowferry_core::{CancelToken, Error, Job, Metrics, Result, Rows, Settings, counted, error};
use serde_json::{Value, json};

use memory::{MemoryBudget, MemoryPool};

/// What a split's batches hold as they pass through the plugins, beside what its reader does.
const BYTES_IN_PLUGINS: usize = 16 << 20;

pub struct InputPlan {
    pub(crate) registry: Arc<dyn Registry>,
    pub(crate) source: Box<dyn Source>,
    pub(crate) splits: Vec<SplitSize>,
    /// Those of them that are read, if not all.
    wanted: Option<Vec<u32>>,
    transformers: Vec<Box<dyn RowPlugin>>,
    /// The source's columns that are read.
    columns: Vec<usize>,
    /// Of those columns, and then of each transformer's output.
    pub(crate) schemas: Vec<Schema>,
    lineages: Vec<Option<Lineage>>,
    pub(crate) redactor: Redactor,
    pub(crate) cancel: CancelToken,
}

impl InputPlan {
    pub fn for_preview(job: &Job, registry: OpenRegistry<'_>, cancel: &CancelToken) -> Result<Self> {
        let input = Self::new(job, registry(job, cancel)?, PinnedSource::default(), cancel)?;
        clock::check(job, &input.source.clocks(), &input.schemas, clock::Target::Preview).map(|()| input)
    }

    pub fn new(job: &Job, registry: Arc<dyn Registry>, pinned: PinnedSource<'_>, cancel: &CancelToken) -> Result<Self> {
        let load = |(position, section)| registry.transformer(section, Some(position));
        let mut transformers = job.transformers.iter().enumerate().map(load).collect::<Result<Vec<_>>>()?;
        let source = registry.source(job, pinned, cancel)?;
        let (stored, splits) = (source.schema(), source.splits());
        // An empty folder tells no columns, so there is nothing to check the transformers against.
        if stored.is_empty() && splits.is_empty() {
            transformers.clear();
        }

        let shape = |plugin: &dyn RowPlugin, input: &Schema| {
            let opened = plugin.open(0, input, None).and_then(Stage::closed);
            opened.map(|open| (open.output, open.reads, open.lineage)).map_err(|cause| plugin.locate(cause))
        };
        let reads =
            transformers.first().map(|first| shape(&**first, stored)).transpose()?.and_then(|(_, reads, _)| reads);
        let columns = reads.unwrap_or_else(|| (0..stored.len()).collect());
        let mut schemas = vec![columns.iter().map(|&column| stored[column].clone()).collect()];
        let mut lineages = Vec::new();
        for (stage, plugin) in transformers.iter().enumerate() {
            let (output, _, lineage) = shape(&**plugin, &schemas[stage])?;
            schemas.push(output);
            lineages.push(lineage);
        }

        let mut redactor = Redactor::new(&job.settings.sensitive);
        redactor.follow(&schemas, &lineages);
        let input = Self {
            registry,
            source,
            splits,
            wanted: None,
            transformers,
            columns,
            schemas,
            lineages,
            redactor,
            cancel: cancel.clone(),
        };
        if input.schema().is_empty() && !input.splits.is_empty() {
            return Err(job.transformers.last().unwrap_or(&job.reader).locate(error!("the rows have no columns")));
        }
        Ok(input)
    }

    /// The same for every attempt at a job with this `target`, and for no other job.
    pub(crate) fn identity(job: &Job, registry: &dyn Registry, target: Value) -> Result<String> {
        let transformers = Vec::from_iter(job.transformers.iter().map(|section| section.identity(&[])));
        Ok(fingerprint(json!([registry.source_identity(job)?, transformers, target]).to_string()))
    }

    /// Finds the sensitive columns anew, under the names that the target gives them too.
    pub(crate) fn map_to(&mut self, names: &[&String], settings: &Settings) -> Result<()> {
        // The first round goes back from the target's names, and the second on from what that finds.
        for _ in 0..2 {
            let fields = self.schemas.last().into_iter().flatten();
            fields.zip(names).for_each(|(field, name)| self.redactor.join(&field.name, name));
            self.redactor.follow(&self.schemas, &self.lineages);
        }
        let fields = || self.source.schema().iter().chain(self.schemas.iter().flatten()).map(|field| &field.name);
        let is_known = |name| fields().chain(names.iter().copied()).any(|known| same_name(known, name));
        match settings.unknown_sensitive.iter().find(|(name, _)| !self.schema().is_empty() && !is_known(name)) {
            Some((_, cause)) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    /// The source's, unless that would hold sensitive values. The same source is then cut in the same places anew.
    pub(crate) fn snapshot(&self) -> Option<Value> {
        self.source.snapshot().filter(|_| !self.source.snapshot_columns().iter().any(|name| self.redactor.hides(name)))
    }

    /// Labelled lines.
    pub(crate) fn describe(&self) -> Vec<(&'static str, String)> {
        let bound = if self.rows_expected().is_some() { "" } else { "at most " };
        let rows = self.rows_at_most().map(|rows| format!("{bound}{} from ", counted(rows, "row")));
        let source = ("source", rows.unwrap_or_default() + &self.source.describe());
        [source].into_iter().chain(self.transformers.iter().map(|plugin| ("transformer", plugin.describe()))).collect()
    }

    /// Of the rows after the transformers.
    pub fn schema(&self) -> &Schema {
        &self.schemas[self.transformers.len()]
    }

    /// How many rows the source holds at most, if it tells.
    pub fn rows_at_most(&self) -> Option<u64> {
        self.all_splits()
            .into_iter()
            .try_fold(0_u64, |sum, split| Some(sum.saturating_add(self.splits[split as usize].rows?)))
    }

    /// How many rows the source holds, if it tells.
    pub fn rows_expected(&self) -> Option<u64> {
        self.rows_at_most().filter(|_| self.splits.iter().all(|split| split.is_exact))
    }

    pub(crate) fn start_reading(&self, metrics: &Metrics) {
        if let Some(rows) = self.rows_at_most() {
            metrics.rows_at_most.get_or_init(|| rows);
        }
        metrics.reading_since.get_or_init(Instant::now);
    }

    /// Lets the source go.
    pub(crate) fn finish_reading(&self, metrics: &Metrics) {
        metrics.reading_ended.get_or_init(Instant::now);
        self.source.finish();
    }

    pub(crate) fn all_splits(&self) -> Vec<u32> {
        self.wanted.clone().unwrap_or_else(|| (0..self.splits.len() as u32).collect())
    }

    pub(crate) fn keep_only(&mut self, splits: Vec<u32>) {
        self.wanted = Some(splits);
    }

    /// For a run that sorts. A lone reader would stand still whenever it spills, so there is room for two.
    pub(crate) fn budget(&self, settings: &Settings) -> MemoryBudget {
        MemoryBudget::of(settings.memory).with_room_for(self.splits.len().min(2), self.largest_split())
    }

    /// The memory that reading it takes.
    pub(crate) fn largest_split(&self) -> usize {
        self.splits.iter().map(|split| split.memory).max().unwrap_or(0).saturating_add(BYTES_IN_PLUGINS)
    }

    /// Works on as many of the splits at once as the threads and the memory for reading allow.
    pub(crate) fn each_split(
        &self,
        threads: usize,
        splits: &[u32],
        budget: &MemoryBudget,
        work: impl Fn(u32) -> Result<()> + Sync,
    ) -> Result<()> {
        let fetching = self.source.fetch_ahead(splits, &self.columns, budget.fetching, &self.cancel);
        let pool = MemoryPool::new(budget.reading - fetching.as_ref().map_or(0, |_| budget.fetching));
        self.cancel.distribute(threads, splits.len(), |(): &mut (), index| {
            let Some(size) = self.splits.get(splits[index] as usize) else { return Ok(()) };
            let fetched = fetching.as_ref().map_or(0, |fetching| fetching.memory_of(splits[index]));
            let _held = pool.reserve(size.memory.saturating_add(BYTES_IN_PLUGINS + fetched), &self.cancel)?;
            work(splits[index])
        })
    }

    /// Reads one split through fresh instances, until it ends or `each` has had enough. The bad rows
    /// of all stages come with the good ones.
    pub(crate) fn read(
        &self,
        split: u32,
        metrics: &Metrics,
        mut each: impl FnMut(Rows) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let here = |cause| self.in_split(split, cause);
        let mut reader = metrics.waits.source.time(|| self.source.read(split, &self.columns)).map_err(here)?;
        let stages = self.transformers.iter().zip(&self.schemas);
        let stages = stages.map(|(plugin, input)| plugin.open(split, input, None));
        let mut stages = stages.collect::<Result<Vec<_>>>().map_err(here)?;
        if let Some(stage) = stages.iter().zip(&self.schemas[1..]).position(|(stage, planned)| stage.output != *planned)
        {
            let name = self.transformers[stage].name();
            return Err(here(error!("plugin {name} gave other columns than when the run was planned")));
        }

        while let Some(mut rows) = metrics.waits.source.time(|| reader.next()).map_err(here)? {
            self.cancel.check()?;
            metrics.rows_read.add(rows.ordinals.len() + rows.bad.len());
            metrics.bytes_read.add(rows.batch.byte_size());
            let unread = rows.bad.len();
            metrics.count_causes(Kind::Reader, &rows.bad);
            for stage in &mut stages {
                rows = stage.instance.process(rows, metrics).map_err(here)?;
            }
            // Each stage puts its own before those that it was given.
            metrics.count_causes(Kind::Transformer, &rows.bad[..rows.bad.len() - unread]);
            if each(rows)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        let changed = reader.changed_values();
        metrics.values_nulled.add(changed.nulled);
        metrics.values_cut.add(changed.cut);
        metrics.values_rounded.add(changed.rounded);
        stages.iter_mut().try_for_each(|stage| stage.instance.close()).map_err(here)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Shows the first `limit` rows, in source order. A bad row among them is an error.
    pub fn preview(&self, mut limit: usize, mut show: impl FnMut(&Batch, usize) -> Result<()>) -> Result<()> {
        let metrics = Metrics::default();
        for split in 0..self.splits.len() as u32 {
            let flow = self.read(split, &metrics, |rows| {
                let bad = rows.bad.into_iter().min_by_key(|bad| bad.origin);
                let is_before_it = |&ordinal: &u64| bad.as_ref().is_none_or(|bad| ordinal < bad.origin.ordinal);
                let shown = rows.ordinals.partition_point(is_before_it).min(limit);
                show(&rows.batch, shown)?;
                limit -= shown;
                match bad {
                    _ if limit == 0 => Ok(ControlFlow::Break(())),
                    Some(bad) => Err(self.explain(bad)),
                    None => Ok(ControlFlow::Continue(())),
                }
            })?;
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn in_split(&self, split: u32, cause: Error) -> Error {
        self.redactor.redact_error(cause).within(self.source.locate_split(split))
    }

    pub(crate) fn explain(&self, bad: BadRow) -> Error {
        let bad = self.redactor.redact(bad);
        bad.to_error(&self.source.locate(bad.origin))
    }
}
