//! A job that has been checked against its files and its server. `check` prints it; `run` runs it.

use rowferry_columns::{Field, Schema};

use super::Feed;
use crate::connectors::Destination;
use crate::crew::Stop;
use crate::error::Result;
use crate::job::{Job, Settings};
use crate::sandbox::{Plugin, Sandbox, Writer};
use crate::sink::{Purpose, Sink, TargetColumn, TargetTable};
use crate::units::counted;

pub struct Plan {
    pub(super) feed: Feed,
    pub(super) writer: Plugin,
    /// What the writer plugin makes of the rows.
    pub(super) fitted: Schema,
    pub(super) sink: Box<dyn Sink>,
    pub(super) settings: Settings,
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
        if feed.splits.is_empty() {
            sink.allow_empty()?;
        }
        Ok(Self { feed, writer: destination.plugin, fitted, sink, settings: job.settings.clone() })
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.settings.sort && self.sink.has_key()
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

    pub fn definition(&self) -> Option<&str> {
        self.sink.definition()
    }

    /// Each column after the transformers, with the one that it goes to.
    pub fn mapping(&self) -> impl Iterator<Item = (&Field, &TargetColumn)> {
        self.feed.schema().iter().zip(&self.sink.table().columns)
    }
}
