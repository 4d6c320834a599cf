//! A job whose writer reaches an outside system itself.
//!
//! No progress can commit together with those rows, so none is kept: a run that failed starts over.
//! Each batch has an id made of its place and its values, by which the system can tell a repeat.

use std::ops::ControlFlow;
use std::time::Instant;

use rowferry_columns::Batch;
use xxhash_rust::xxh3::Xxh3;

use super::Feed;
use super::budget::Shares;
use super::rejects::Rejects;
use super::run::check_books;
use crate::crew::Stop;
use crate::error::Result;
use crate::job::{Job, Settings};
use crate::ledger::Memo;
use crate::sandbox::{Plugin, Sandbox, SystemWriter};
use crate::tally::Tally;
use crate::units::counted;

pub struct Delivery {
    pub(super) feed: Feed,
    writer: Plugin,
    pub(super) settings: Settings,
    identity: String,
}

impl Delivery {
    pub(super) fn new(job: &Job, sandbox: &Sandbox, writer: Plugin, stop: &Stop) -> Result<Self> {
        // A stop of its own, so that the writer can still be told of a failure.
        let feed = Feed::plan(job, sandbox, &stop.child())?;
        feed.refuse_unknown_sensitive(&job.settings, &[])?;
        let identity = Feed::identity(job, job.writer.as_ref().map_err(Clone::clone)?.identity(&[]))?;
        let delivery = Self { feed, writer, settings: job.settings.clone(), identity };
        delivery.tell(|_| Ok(())).map_err(|cause| delivery.writer.locate(cause))?;
        Ok(delivery)
    }

    /// Labelled lines.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { channels, memory, time_zone, .. } = &self.settings;
        let mut lines = self.feed.describe();
        lines.extend([
            ("target", self.writer.describe()),
            ("mode", "each row at least once; a run that fails starts over".to_owned()),
            ("limits", format!("{} at once, {memory} of memory", counted(*channels, "split"))),
            ("time zone", time_zone.clone()),
        ]);
        lines
    }

    pub(super) fn run(&self, job: &Job, tally: &Tally) -> Result<()> {
        let rejects = Rejects::open(&self.feed, job, &Memo::new_id(), tally)?;
        if let Err(cause) = self.deliver(&rejects, tally) {
            if let Err(unheard) = self.tell(|writer| writer.abort()) {
                log::warn!("the writer could not be told of the failure: {}", self.feed.veil.cover_error(unheard));
            }
            return Err(cause);
        }
        self.writer.retrying(|| self.tell(|writer| writer.commit()))?;
        tally.finished.get_or_init(|| ());
        Ok(())
    }

    /// Opens an instance for one call.
    fn tell(&self, call: impl FnOnce(&mut SystemWriter<'_>) -> Result<()>) -> Result<()> {
        let mut writer = SystemWriter::open(&self.writer, 0, self.feed.schema())?;
        call(&mut writer).and_then(|()| writer.close())
    }

    fn deliver(&self, rejects: &Rejects<'_>, tally: &Tally) -> Result<()> {
        let feed = &self.feed;
        feed.start_reading(tally);
        tally.writing_since.get_or_init(Instant::now);
        feed.each_split(self.settings.channels, &feed.all_splits(), &Shares::of(self.settings.memory), |split| {
            let (mut open, mut batches) = (None, 0);
            let _ended = feed.read(split, tally, |mut rows| {
                rejects.add(std::mem::take(&mut rows.bad))?;
                batches += 1;
                if rows.batch.rows() > 0 {
                    let (id, mut attempts) = (self.id(split, batches, &rows.batch), 0);
                    let refused = self.writer.retrying(|| {
                        attempts += 1;
                        let mut writer =
                            open.take().map_or_else(|| SystemWriter::open(&self.writer, split, feed.schema()), Ok)?;
                        writer.write(&id, &rows).inspect(|_| open = Some(writer))
                    });
                    tally.retries.add(attempts - 1);
                    let refused = refused.map_err(|cause| feed.in_split(split, cause))?;
                    tally.rows_written.add(rows.batch.rows() - refused.len());
                    rejects.add(refused)?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
            open.map_or(Ok(()), |mut writer| writer.close()).map_err(|cause| feed.in_split(split, cause))
        })?;
        feed.finish_reading(tally);
        rejects.check().and_then(|()| check_books(feed.rows_expected(), tally))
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
