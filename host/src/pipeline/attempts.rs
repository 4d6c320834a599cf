//! Whether a run is new, resumes the job's last one, or starts that over.

use std::time::{Duration, Instant, SystemTime};

use super::committed::Committed;
use super::rejects::Rejects;
use super::run::Run;
use super::{Plan, Planned};
use crate::connectors;
use crate::crew::Stop;
use crate::error::{Error, Remedy, Result, error};
use crate::job::Job;
use crate::ledger::{Memo, Past};
use crate::sink::{Claim, Purpose};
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

pub fn run(job: &Job, restarts: bool, board: &Board, stop: &Stop) -> Result<()> {
    let (started, mut attempts) = (Instant::now(), 1);
    let mut forgotten = if restarts { Forgotten::Any } else { Forgotten::None };
    loop {
        let planned = Planned::new(job, Purpose::Run, &board.tally(), &stop.child())?;
        for (label, text) in planned.describe() {
            let is_news = attempts == 1 && matches!(label, "source" | "target" | "mode");
            log::log!(if is_news { log::Level::Info } else { log::Level::Debug }, "{label}: {text}");
        }
        let mut plan = match planned {
            Planned::Table(plan) => plan,
            Planned::Delivery(delivery) => return delivery.run(job, &board.tally()),
        };
        let Err(cause) = plan.attempt(job, &mut forgotten, started, board) else { return Ok(()) };
        match cause.remedy().filter(|_| attempts < MAX_ATTEMPTS) {
            Some(Remedy::StartOver) => log::warn!("{cause}; starting over"),
            Some(Remedy::Resume) => log::warn!("{cause}; going on from what it has"),
            Some(Remedy::Restart | Remedy::Retry) | None => return Err(cause),
        }
        board.post(board.tally().for_next_attempt());
        attempts += 1;
    }
}

fn start_over(why: impl std::fmt::Display) -> Error {
    Error::new(why).with_remedy(Remedy::StartOver)
}

impl Plan {
    fn attempt(&mut self, job: &Job, forgotten: &mut Forgotten, started: Instant, board: &Board) -> Result<()> {
        let (sink, tally) = (self.sink.clone(), board.tally());
        let (claim, past) = sink.claim(&self.identity, &tally)?;
        if let Forgotten::Any = forgotten {
            *forgotten = past.as_ref().map_or(Forgotten::None, |past| Forgotten::Run(past.memo.id.clone()));
        }
        let is_forgotten = |past: &Past| matches!(&*forgotten, Forgotten::Run(id) if *id == past.memo.id);
        let Some(past) = past.filter(|past| past.memo.job == self.identity && !is_forgotten(past)) else {
            return self.run_anew(job, &*claim, &tally);
        };
        match &past.books {
            None => {}
            // A scheduler's retry that overlaps the original must not add the rows a second time.
            Some(books) if past.was_active_after(started) && !sink.can_start_over() => {
                if past.memo.splits != self.feed.source.fingerprint() {
                    return Err(error!(
                        "another copy has just finished this job, from other files; run again if these rows are new"
                    ));
                }
                log::info!("another copy has just finished this job, so there is nothing left to do");
                let books: Tally = serde::Deserialize::deserialize(books).map_err(Error::new)?;
                books.resumed.get_or_init(|| ());
                board.post(books);
                return Ok(());
            }
            Some(_) => return self.run_anew(job, &*claim, &tally),
        }

        let begun = SystemTime::UNIX_EPOCH + Duration::from_secs(past.memo.chance.started_at);
        let run = format!("the unfinished run of {}", humantime::format_rfc3339_seconds(begun));
        let has_written = !past.entries.is_empty() || past.obstacle.is_some();
        let is_safe = !has_written || sink.can_start_over() && !past.entries.iter().any(|entry| entry.would_double);
        let id = past.memo.id.clone();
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
            Some(Remedy::StartOver) => error!(
                "cannot resume {run}: {why}. Starting over could double its rows: remove those that are still in the \
                 table, and then run with --restart"
            )
            .with_remedy(Remedy::Restart),
            _ => why,
        })
    }

    /// Puts the source and the plugins back as they were for the `past` run.
    fn recall(&mut self, job: &Job, past: &Past, can_start_over: bool) -> Result<()> {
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
            let source = connectors::source(job, &self.sandbox, Some(then), &self.feed.stop);
            self.feed.stop.check()?;
            let source = source.map_err(|cause| start_over(cause.within("the source has changed")))?;
            if source.schema() != self.feed.source.schema() {
                return Err(start_over("the source's columns have changed"));
            }
            (self.feed.splits, self.feed.source) = (source.splits(), source);
        }
        match self.feed.source.fingerprint() == past.memo.splits {
            true => Ok(()),
            false => Err(start_over("the source has changed: its files are not those that were read then")),
        }
    }

    fn run_anew(&self, job: &Job, claim: &dyn Claim, tally: &Tally) -> Result<()> {
        let memo = Memo {
            id: Memo::new_id(),
            job: self.identity.clone(),
            chance: self.sandbox.chance(),
            is_sorted: self.is_sorted(),
            snapshot: self.feed.source.snapshot(),
            splits: self.feed.source.fingerprint(),
        };
        self.run_as(job, memo, None, claim, tally)
    }

    fn run_as(&self, job: &Job, memo: Memo, past: Option<Committed>, claim: &dyn Claim, tally: &Tally) -> Result<()> {
        let rejects = Rejects::open(&self.feed, job, &memo.id, tally)?;
        Run { plan: self, claim, memo, is_new: past.is_none(), committed: past.unwrap_or_default(), rejects, tally }
            .run()
    }
}
