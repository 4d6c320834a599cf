//! A job that has been checked against its files and its server. `check` prints it; `run` runs it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rowferry_columns::{Field, Schema, same_name};
use serde_json::json;

use super::Feed;
use super::budget::{Budget, Shares};
use crate::connectors::{self, Destination};
use crate::crew::{Stop, cores};
use crate::error::{Result, error};
use crate::job::{Job, Settings};
use crate::ledger::fingerprint;
use crate::sandbox::{Plugin, Sandbox, Writer};
use crate::sink::{Purpose, Sink, TargetColumn, TargetTable};
use crate::source::Rows;
use crate::tally::Tally;
use crate::units::counted;

/// What a split's batches hold as they pass through the plugins, beside what its reader does.
const BYTES_IN_PLUGINS: usize = 16 << 20;

pub struct Plan {
    pub(super) feed: Feed,
    writer: Plugin,
    /// What the writer plugin makes of the rows.
    fitted: Schema,
    pub(super) sink: Arc<dyn Sink>,
    pub(super) sandbox: Sandbox,
    pub(super) settings: Settings,
    /// The same for every attempt at this job, and for no other job.
    pub(super) identity: String,
}

impl Plan {
    /// Writes no row.
    pub fn new(job: &Job, purpose: Purpose, stop: &Stop) -> Result<Self> {
        let section = job.writer.as_ref().map_err(Clone::clone)?;
        let sandbox = Sandbox::new(&job.settings, &job.folder, stop)?;
        let destination = Destination::new(job, section, &sandbox)?;
        let feed = Feed::plan(job, &sandbox, stop)?;

        let mut fitted = Schema::new();
        let fit = |table: &TargetTable| {
            let opened = Writer::open(&destination.plugin, 0, feed.schema(), table);
            fitted = opened.and_then(|mut writer| writer.close().map(|()| writer.output))?;
            Ok(fitted.clone())
        };
        let sink = destination.sink(purpose, feed.schema(), fit, stop)?;
        if feed.splits.is_empty() && purpose != Purpose::Verify {
            sink.allow_empty()?;
        }
        // How values are fitted is left out. Correcting it after a failure must not make a new job,
        // which would add the rows again; if it changes rows that were written, their digests tell.
        let transformers = Vec::from_iter(job.transformers.iter().map(|section| section.identity(&[])));
        let identity =
            fingerprint(json!([connectors::source_identity(job)?, transformers, sink.identity()]).to_string());
        let settings = job.settings.clone();
        let mut plan = Self { feed, writer: destination.plugin, fitted, sink, sandbox, settings, identity };
        plan.extend_veil().map(|()| plan)
    }

    fn extend_veil(&mut self) -> Result<()> {
        let (Feed { veil, schemas, source, .. }, columns) = (&mut self.feed, &self.sink.table().columns);
        // The first round goes back from the table's names, and the second on from what that finds.
        for _ in 0..2 {
            schemas
                .last()
                .into_iter()
                .flatten()
                .zip(columns)
                .for_each(|(field, column)| veil.join(&field.name, &column.name));
            veil.follow(schemas);
        }
        let fields = || source.schema().iter().chain(schemas.iter().flatten()).map(|field| &field.name);
        let is_known =
            |name| fields().chain(columns.iter().map(|column| &column.name)).any(|known| same_name(known, name));
        match self.settings.unknown_sensitive.iter().find(|(name, _)| !columns.is_empty() && !is_known(name)) {
            Some((_, cause)) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    pub(super) fn has_key(&self) -> bool {
        !self.sink.key_columns().is_empty()
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.settings.sort && self.has_key()
    }

    pub(super) fn start_reading(&self, tally: &Tally) {
        if let Some(rows) = self.feed.rows_at_most() {
            tally.rows_at_most.get_or_init(|| rows);
        }
        tally.reading_since.get_or_init(Instant::now);
    }

    /// Takes some splits through the plugins, on all cores, and hands on their rows a batch at a time.
    pub(super) fn fit(
        &self,
        splits: &[u32],
        shares: &Shares,
        tally: &Tally,
        deliver: impl Fn(u32, Rows) -> Result<()> + Sync,
    ) -> Result<()> {
        let (feed, budget) = (&self.feed, Budget::new(shares.reading));
        feed.stop.share(cores(), splits.len(), |(): &mut (), index| {
            let split = splits[index];
            let Some(size) = feed.splits.get(split as usize) else { return Ok(()) };
            let _held = budget.reserve(size.memory.saturating_add(BYTES_IN_PLUGINS), &feed.stop)?;
            let here = |cause| feed.in_split(split, cause);
            let mut writer = Writer::open(&self.writer, split, feed.schema(), self.sink.table()).map_err(here)?;
            if writer.output != self.fitted {
                return Err(here(error!("the writer plugin gave other columns than when the run was planned")));
            }
            let fit = |rows| deliver(split, writer.fit(rows, tally).map_err(here)?).map(ControlFlow::Continue);
            let _ended = feed.read(split, tally, fit)?;
            writer.close().map_err(here)
        })
    }

    /// The same for every split, after which the source is let go.
    pub(super) fn fit_all(
        &self,
        shares: &Shares,
        tally: &Tally,
        deliver: impl Fn(u32, Rows) -> Result<()> + Sync,
    ) -> Result<()> {
        self.fit(&Vec::from_iter(0..self.feed.splits.len() as u32), shares, tally, deliver)?;
        tally.reading_ended.get_or_init(Instant::now);
        self.feed.source.finish();
        Ok(())
    }

    /// Labelled lines.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { channels, memory, transaction_rows, time_zone, .. } = &self.settings;
        let bound = if self.feed.rows_expected().is_some() { "" } else { "at most " };
        let rows = self.feed.rows_at_most().map(|rows| format!("{bound}{} from ", counted(rows, "row")));
        let rows = rows.unwrap_or_default();
        let mut lines = vec![("source", rows + &self.feed.source.describe())];
        lines.extend(self.feed.transformers.iter().map(|plugin| ("transformer", plugin.name().to_owned())));
        lines.extend(self.sink.describe());
        let order = match self.is_sorted() {
            true => format!("by that key, spilling to {}", self.settings.spill_dir.display()),
            false => "as the splits come".to_owned(),
        };
        let (channels, rows) = (counted(*channels, "channel"), counted(*transaction_rows, "row"));
        let limits = format!("{channels}, {rows} a transaction, {memory} of memory");
        lines.extend([("order", order), ("limits", limits), ("time zone", time_zone.clone())]);
        lines
    }

    pub fn definitions(&self) -> Vec<&str> {
        self.sink.definitions()
    }

    /// Each column after the transformers, with the one that it goes to.
    pub fn mapping(&self) -> impl Iterator<Item = (&Field, &TargetColumn)> {
        self.feed.schema().iter().zip(&self.sink.table().columns)
    }
}
