//! Whether a run is new, resumes the job's last one, or starts that over.

use std::time::{Duration, Instant, SystemTime};

use super::committed::Committed;
use super::frozen::Frozen;
use super::rejects::Rejects;
use super::run::Run;
use super::workers::way_to_replan;
use super::{Plan, Planned};
use crate::connectors;
use crate::crew::Stop;
use crate::error::{Error, ErrorKind, Remedy, Result, error};
use crate::job::Job;
use crate::ledger::{Memo, Past, Share};
use crate::sink::{Claim, Purpose};
use crate::source::Earlier;
use crate::tally::{Board, Tally};

/// Within one process. Each but the last ends with a crash of the server, or a past that is of no use.
const MAX_ATTEMPTS: u32 = 8;
/// Tonight's run must not finish last night's snapshot, and pass that off as today's table.
const STALE_AFTER: Duration = Duration::from_secs(12 * 3600);

/// Which of the job's earlier runs an attempt passes over.
enum Forgotten {
    None,
    /// Not a later one, which another copy may have begun between two attempts.
    Run(String),
    Any,
}

/// What of a job a process does.
pub enum Part {
    Whole,
    /// A share's number, and how many there are.
    Share(Box<Frozen>, usize, usize),
}

pub fn run(job: &Job, part: &Part, restarts: bool, board: &Board, stop: &Stop) -> Result<()> {
    let (started, mut attempts) = (Instant::now(), 1);
    let mut forgotten = if restarts { Forgotten::Any } else { Forgotten::None };
    loop {
        let earlier = if let Part::Share(frozen, ..) = part { frozen.source() } else { Earlier::default() };
        let mut planned = Planned::as_of(job, Purpose::Run, earlier, &board.tally(), &stop.child())?;
        if let Part::Share(frozen, index, count) = part {
            planned
                .dividable()?
                .narrow(frozen, &Share { run: frozen.run().to_owned(), index: *index, count: *count })?;
        }
        planned.log(attempts == 1);
        let mut plan = match planned {
            Planned::Table(plan) => plan,
            Planned::Delivery(delivery) => return delivery.run(job, &board.tally()),
        };
        let Err(cause) = plan.attempt(job, &mut forgotten, started, board) else { return Ok(()) };
        match cause.remedy().filter(|_| attempts < MAX_ATTEMPTS) {
            Some(Remedy::StartOver) => log::warn!("{cause}; starting over"),
            Some(Remedy::Resume) => log::warn!("{cause}; going on from what it has"),
            Some(Remedy::Retry) | None => return Err(cause),
        }
        board.post(board.tally().for_next_attempt());
        attempts += 1;
    }
}

/// Opens a run for workers.
pub fn open(job: &Job, mut restarts: bool, board: &Board, stop: &Stop) -> Result<Frozen> {
    loop {
        let mut planned = Planned::new(job, Purpose::Run, &board.tally(), &stop.child())?;
        planned.log(true);
        match planned.dividable()?.open(job, restarts, &board.tally()) {
            Err(cause) if cause.remedy() == Some(Remedy::StartOver) && !restarts => {
                log::warn!("{cause}; starting over")
            }
            opened => return opened,
        }
        restarts = true;
    }
}

impl Planned {
    fn log(&self, is_first: bool) {
        for (label, text) in self.describe() {
            let is_news = is_first && matches!(label, "source" | "target" | "mode");
            log::log!(if is_news { log::Level::Info } else { log::Level::Debug }, "{label}: {text}");
        }
    }

    fn dividable(&mut self) -> Result<&mut Plan> {
        match self {
            Self::Table(plan) => Ok(plan),
            Self::Delivery(_) => Err(error!("only a job with a MySQL target can be divided; use `rowferry run`")),
        }
    }
}

fn start_over(why: impl std::fmt::Display) -> Error {
    Error::new(why).with_remedy(Remedy::StartOver)
}

impl Plan {
    fn attempt(&mut self, job: &Job, forgotten: &mut Forgotten, started: Instant, board: &Board) -> Result<()> {
        let (sink, tally) = (self.sink.clone(), board.tally());
        let (claim, past) = sink.claim(&self.identity, self.share.as_ref(), &tally)?;
        if let Forgotten::Any = forgotten {
            *forgotten = past.as_ref().map_or(Forgotten::None, |past| Forgotten::Run(past.memo.id.clone()));
        }
        if let Some(books) = past.as_ref().and_then(|past| past.books.as_ref()).filter(|_| self.share.is_some()) {
            log::info!("this share is complete, so there is nothing left to do");
            tally.resumed.get_or_init(|| ());
            return tally.add_books(books);
        }
        // A share that has started over keeps its run's id, and the rows that it has written since.
        let is_forgotten = |past: &Past| {
            matches!(&*forgotten, Forgotten::Run(id) if *id == past.memo.id)
                && (self.share.is_none() || self.may_start_over(past))
        };
        let Some(past) = past.filter(|past| past.memo.job == self.identity && !is_forgotten(past)) else {
            return self.run_anew(job, &*claim, &tally);
        };
        match &past.books {
            None => {}
            // A scheduler's retry that overlaps the original must not add the rows a second time.
            Some(books) if past.was_active_after(started) && !sink.starts_clean() && !sink.absorbs_repeats() => {
                if past.memo.splits != self.feed.source.fingerprint() {
                    return Err(error!(
                        "another copy has just finished this job, from other files; run again if these rows are new"
                    ));
                }
                log::info!("another copy has just finished this job, so there is nothing left to do");
                tally.resumed.get_or_init(|| ());
                return tally.add_books(books);
            }
            Some(_) => return self.run_anew(job, &*claim, &tally),
        }

        let begun = SystemTime::UNIX_EPOCH + Duration::from_secs(past.memo.chance.started_at);
        let run = format!("the unfinished run of {}", humantime::format_rfc3339_seconds(begun));
        let (is_safe, id) = (self.may_start_over(&past), past.memo.id.clone());
        if past.memo.is_divided && self.share.is_none() {
            let advice = "run its shares and `rowferry finish`, or give it up with --restart";
            return Err(error!("{run} belongs to a plan; {advice}").with_kind(ErrorKind::CannotResume));
        }
        // Never over rows that this process, or a copy beside it, has just written.
        let may_double = self.settings.start_over && self.share.is_none() && !past.was_active_after(started);
        let resumed = self.recall(job, &past, is_safe).and_then(|()| {
            tally.resumed.get_or_init(|| ());
            let committed = Committed::new(past.entries, &tally);
            let rows = indicatif::HumanCount(tally.rows_resumed.get());
            let as_it_was = if past.memo.snapshot.is_some() { ", from the table as it was then" } else { "" };
            log::info!("resuming {run}{as_it_was}; rows written so far: {rows}");
            self.run_as(job, past.memo, Some(committed), &*claim, &tally)
        });
        resumed.map_err(|why| match why.remedy() {
            Some(Remedy::StartOver) if is_safe => {
                *forgotten = Forgotten::Run(id);
                start_over(format_args!("cannot resume {run}: {why}"))
            }
            Some(Remedy::StartOver) if self.share.is_some() => {
                error!("cannot resume this share of {run}: {why}; {}", way_to_replan(&*self.sink))
                    .with_kind(ErrorKind::CannotResume)
            }
            Some(Remedy::StartOver) if may_double => {
                *forgotten = Forgotten::Run(id);
                start_over(format_args!("cannot resume {run}: {why}. Its rows stay in the table, and may be doubled"))
            }
            Some(Remedy::StartOver) => error!(
                "cannot resume {run}: {why}. Starting over could double its rows: remove those that are still in the \
                 table, and then run with --restart"
            )
            .with_kind(ErrorKind::CannotResume),
            _ => why,
        })
    }

    /// Whether writing every row again gives the right table, whatever the `past` run left.
    pub(super) fn may_start_over(&self, past: &Past) -> bool {
        // A plan's rows are on its shares' records.
        let is_plan = past.memo.is_divided && self.share.is_none();
        let may_double = is_plan && self.has_nullable_key() || past.entries.iter().any(|entry| entry.would_double);
        let has_written = !past.entries.is_empty() || past.obstacle.is_some();
        !has_written || self.share.is_none() && self.sink.starts_clean() || self.sink.absorbs_repeats() && !may_double
    }

    fn has_nullable_key(&self) -> bool {
        self.sink.key_columns().into_iter().any(|column| self.sink.table().columns[column].nullable)
    }

    /// Puts the source and the plugins back as they were for the `past` run.
    pub(super) fn recall(&mut self, job: &Job, past: &Past, can_start_over: bool) -> Result<()> {
        if let Some(obstacle) = &past.obstacle {
            return Err(start_over(obstacle));
        }
        if can_start_over && past.idle > STALE_AFTER {
            return Err(start_over(format_args!(
                "it has stood still for over {}",
                humantime::format_duration(STALE_AFTER)
            )));
        }
        self.sandbox.set_chance(past.memo.chance);
        if let Some(then) =
            past.memo.snapshot.as_ref().filter(|&then| Some(then) != self.feed.source.snapshot().as_ref())
        {
            let source =
                connectors::source(job, &self.sandbox, Earlier { snapshot: Some(then), roster: None }, &self.feed.stop);
            self.feed.stop.check()?;
            let source = source.map_err(|cause| start_over(cause.within("the source has changed")))?;
            if source.schema() != self.feed.source.schema() {
                return Err(start_over("the source's columns have changed"));
            }
            (self.feed.splits, self.feed.source) = (source.splits(), source);
        }
        match self.feed.source.fingerprint() == past.memo.splits {
            true => Ok(()),
            false => Err(start_over("the source has changed: its splits are not those that were read then")),
        }
    }

    pub(super) fn new_memo(&self) -> Memo {
        Memo {
            id: self.share.as_ref().map_or_else(Memo::new_id, |share| share.run.clone()),
            job: self.identity.clone(),
            chance: self.sandbox.chance(),
            is_sorted: self.is_sorted(),
            is_divided: self.share.is_some(),
            snapshot: self.feed.source.snapshot(),
            splits: self.feed.source.fingerprint(),
        }
    }

    fn run_anew(&self, job: &Job, claim: &dyn Claim, tally: &Tally) -> Result<()> {
        self.run_as(job, self.new_memo(), None, claim, tally)
    }

    fn run_as(&self, job: &Job, memo: Memo, past: Option<Committed>, claim: &dyn Claim, tally: &Tally) -> Result<()> {
        let run = self.share.as_ref().map_or(memo.id.clone(), |share| format!("{}-{}", memo.id, share.index));
        let rejects = Rejects::open(&self.feed, &job.name, &self.settings, &run, tally)?;
        Run { plan: self, claim, memo, is_new: past.is_none(), committed: past.unwrap_or_default(), rejects, tally }
            .run()
    }
}
