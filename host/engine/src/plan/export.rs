//! A job whose target is no database table: files, a printer, or an outside system.
//!
//! No progress can commit together with those rows, so none is kept: a run that failed starts over.

use std::ops::ControlFlow;
use std::time::Instant;

use rowferry_connectors::export::{Books, Input, Outlet, Shipment, Target};
use rowferry_core::checkpoint::Memo;
use rowferry_core::connector::clock;
use rowferry_core::connector::sink::Purpose;
use rowferry_core::error::Result;
use rowferry_core::job::{Job, Settings};
use rowferry_core::metrics::Tally;
use rowferry_core::rows::bad_row::BadRow;
use rowferry_core::tasks::{Stop, cores};
use rowferry_core::units::{Allowance, counted};
use rowferry_sandbox::Sandbox;

use crate::input::Feed;
use crate::input::memory::Shares;
use crate::input::rejects::Rejects;
use crate::input::throttle::Throttle;
use crate::write::run::check_books;

pub struct Delivery {
    pub(crate) feed: Feed,
    outlet: Box<dyn Outlet>,
    settings: Settings,
}

impl Delivery {
    pub(crate) fn new(
        job: &Job,
        sandbox: &Sandbox,
        target: Box<dyn Target>,
        purpose: Purpose,
        stop: &Stop,
    ) -> Result<Self> {
        // First, since the source may be among what is repaired.
        if purpose == Purpose::Run {
            target.repair(stop)?;
        }
        // A stop of its own, so that the writer can still be told of a failure.
        let mut feed = Feed::plan(job, sandbox, &stop.child())?;
        clock::check(job, &feed.source.clocks(), &feed.schemas, clock::Target::Export)?;
        let shares = Shares::of(job.settings.memory);
        let outlet = target.plan(&Input {
            schema: feed.schema(),
            source: &*feed.source,
            identity: &|| Feed::identity(job, job.writer.as_ref().map_err(Clone::clone)?.identity(&[])),
            // Nothing is sorted or queued, which leaves as much as reading has.
            memory: shares.reading,
        })?;

        let names = outlet.column_names();
        // The first round goes back from the target's names, and the second on from what that finds.
        for _ in 0..2 {
            let fields = feed.schemas.last().into_iter().flatten();
            fields.zip(&names).for_each(|(field, name)| feed.veil.join(&field.name, name));
            feed.veil.follow(&feed.schemas, &feed.lineages);
        }
        feed.refuse_unknown_sensitive(&job.settings, &names)?;
        Ok(Self { feed, outlet, settings: job.settings.clone() })
    }

    /// Labelled lines.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { memory, time_zone, .. } = &self.settings;
        let limits = format!("{} at once, {memory} of memory", counted(self.splits_at_once(), "split"));
        [self.feed.describe(), self.outlet.describe(), vec![("limits", limits), ("time zone", time_zone.clone())]]
            .concat()
    }

    fn splits_at_once(&self) -> usize {
        self.outlet.splits_at_once().min(self.settings.channels)
    }

    pub(crate) fn is_all_or_nothing(&self) -> bool {
        self.outlet.is_all_or_nothing()
    }

    pub(crate) fn run(&self, job: &Job, restarts: bool, tally: &Tally) -> Result<()> {
        let rejects = Rejects::open(&self.feed, &job.name, &self.settings, &Memo::new_id(), tally)?;
        let reject = |bad| rejects.add(bad);
        let shipment = self.outlet.begin(Books { tally, reject: &reject, restarts, stop: &self.feed.stop })?;
        // A job that allows no bad row, and yet goes on after one, wants its good rows written. But its retry
        // must not double them.
        let keeps_good_rows = || {
            self.settings.max_rejects == Allowance::Rows(0) && self.outlet.replaces() && tally.rows_written.get() > 0
        };
        let delivered = self.deliver(&*shipment, &rejects, tally);
        if let Err(cause) = delivered.and_then(|()| if keeps_good_rows() { Ok(()) } else { rejects.check() }) {
            if let Err(unheard) = shipment.abort() {
                log::warn!("the writer could not be told of the failure: {}", self.feed.veil.cover_error(unheard));
            }
            return Err(cause);
        }
        shipment.commit().and_then(|()| rejects.check())?;
        tally.finished.get_or_init(|| ());
        Ok(())
    }

    fn deliver(&self, shipment: &dyn Shipment, rejects: &Rejects<'_>, tally: &Tally) -> Result<()> {
        let (feed, throttle) = (&self.feed, Throttle::new(&self.settings));
        feed.start_reading(tally);
        tally.writing_since.get_or_init(Instant::now);
        feed.each_split(self.splits_at_once(), &feed.all_splits(), &Shares::of(self.settings.memory), |split| {
            let here = |cause| feed.in_split(split, cause);
            let _ended = feed.read(split, tally, |mut rows| {
                rejects.add(std::mem::take(&mut rows.bad))?;
                throttle.admit(rows.batch.rows(), rows.batch.byte_size(), tally, &feed.stop)?;
                rejects.add(shipment.write(split, rows).map_err(here)?).map(ControlFlow::Continue)
            })?;
            shipment.end_split(split).map_err(here)
        })?;
        feed.finish_reading(tally);
        shipment.flush().map_err(|cause| feed.veil.cover_error(cause))?;
        check_books(feed.rows_expected(), tally)
    }

    /// For `check --data`.
    pub(crate) fn try_data(&self, note: &(impl Fn(BadRow) + Sync), tally: &Tally) -> Result<()> {
        let feed = &self.feed;
        feed.start_reading(tally);
        feed.each_split(cores(), &feed.all_splits(), &Shares::of(self.settings.memory), |split| {
            let read = feed.read(split, tally, |mut rows| {
                std::mem::take(&mut rows.bad).into_iter().for_each(note);
                self.outlet
                    .try_rows(split, rows)
                    .map_err(|cause| feed.in_split(split, cause))?
                    .into_iter()
                    .for_each(note);
                Ok(ControlFlow::Continue(()))
            });
            read.map(drop)
        })
    }
}
