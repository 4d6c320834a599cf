//! Whether a run is new, resumes the job's last one, or starts that over.

use std::time::{Duration, Instant};

use rowferry_core::checkpoint::{Memo, Past, Provenance, RunDigest, Share};
use rowferry_core::connector::sink::{Claim, Purpose, Start};
use rowferry_core::connector::source::Earlier;
use rowferry_core::error::{Error, ErrorKind, Remedy, Result, error};
use rowferry_core::job::Job;
use rowferry_core::metrics::{Board, Tally};
use rowferry_core::tasks::Stop;
use rowferry_core::units::counted;

use crate::input::rejects::Rejects;
use crate::plan::{Plan, Planned};
use crate::plan_file::Frozen;
use crate::registry;
use crate::resume::committed::{Committed, restore_keys};
use crate::workers::WAY_TO_REPLAN;
use crate::write::run::Run;

/// Within one process. Each but the last ends with a crash of the server, or a past that is of no use.
const MAX_ATTEMPTS: u32 = 8;
/// Tonight's run must not finish last night's snapshot, and pass that off as today's table.
const STALE_AFTER: Duration = Duration::from_secs(12 * 3600);

/// What one attempt tells the next.
#[derive(Default)]
struct Retry {
    /// The run to pass over. Not a later one, which another copy may have begun between two attempts.
    forgotten: Option<String>,
    /// Until the first attempt has seen which run that is: whether it is any.
    restarts: bool,
    /// Whether the user answers for the rows that it has left.
    is_forced: bool,
}

/// What of a job a process does.
pub enum Part {
    Whole,
    /// A share's number, and how many there are.
    Share(Box<Frozen>, usize, usize),
}

pub fn run(job: &Job, part: &Part, restarts: bool, board: &Board, stop: &Stop) -> Result<()> {
    let (started, mut attempts) = (Instant::now(), 1);
    let mut retry = Retry { forgotten: None, restarts, is_forced: restarts || job.settings.start_over };
    loop {
        let earlier = if let Part::Share(frozen, ..) = part { frozen.source() } else { Earlier::default() };
        let mut planned = Planned::as_of(job, Purpose::Run, earlier, &board.tally(), &stop.child())?;
        if let Part::Share(frozen, index, count) = part {
            planned
                .dividable()?
                .narrow(frozen, &Share { run: frozen.run().to_owned(), index: *index, count: *count })?;
        }
        planned.log(attempts == 1);
        let tally = board.tally();
        let (outcome, can_repeat) = match planned {
            Planned::Table(mut plan) => {
                let outcome = plan.attempt(job, &mut retry, started, &tally);
                (outcome, tally.can_resume.get().is_some() || tally.writing_since.get().is_none())
            }
            Planned::Delivery(delivery) => (delivery.run(job, restarts, &tally), delivery.is_all_or_nothing()),
        };
        let Err(cause) = outcome else {
            tally.finished.get_or_init(|| ());
            return Ok(());
        };
        match cause.remedy().filter(|_| attempts < MAX_ATTEMPTS) {
            Some(Remedy::StartOver) => log::warn!("{cause}; starting over"),
            Some(Remedy::Resume) => log::warn!("{cause}; going on from what it has"),
            Some(Remedy::Retry) if can_repeat && cause.kind() == Some(ErrorKind::Unavailable) => {
                log::warn!("{cause}; reading the source again");
            }
            Some(Remedy::Retry) | None => return Err(cause),
        }
        board.post(board.tally().for_next_attempt());
        attempts += 1;
    }
}

/// Opens a run for workers.
pub fn open(job: &Job, mut restarts: bool, board: &Board, stop: &Stop) -> Result<Frozen> {
    let is_forced = restarts || job.settings.start_over;
    loop {
        let mut planned = Planned::new(job, Purpose::Run, &board.tally(), &stop.child())?;
        planned.log(true);
        match planned.dividable()?.open(job, restarts, is_forced, &board.tally()) {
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

fn describe(past: &Past) -> String {
    match past.books {
        None => format!("the unfinished run of {}", past.memo.started()),
        Some(_) => format!("the run of {}, which was killed before it could report its success", past.memo.started()),
    }
}

impl Plan {
    fn attempt(&mut self, job: &Job, retry: &mut Retry, started: Instant, tally: &Tally) -> Result<()> {
        let sink = self.sink.clone();
        let (claim, past) = sink.claim(&self.identity, self.share.as_ref(), tally)?;
        if std::mem::take(&mut retry.restarts) {
            retry.forgotten = past.as_ref().map(|past| past.memo.id.clone());
        }
        if let Some(books) = past.as_ref().and_then(|past| past.books.as_ref()).filter(|_| self.share.is_some()) {
            log::info!("this share is complete, so there is nothing left to do");
            tally.resumed.get_or_init(|| ());
            return tally.add_books(books);
        }
        // A share that has started over keeps its run's id, and the rows that it has written since.
        let is_forgotten = |past: &Past| {
            retry.forgotten.as_ref() == Some(&past.memo.id) && (self.share.is_none() || self.replaces_rows_of(past))
        };
        let Some(past) = past.filter(|past| past.memo.job == self.identity && !is_forgotten(past)) else {
            return self.run_anew(job, &*claim, retry.is_forced, tally);
        };
        let is_harmless_twice = sink.deletes_extra_rows() || sink.replaces_by_key();
        match &past.books {
            _ if past.is_open() => {}
            // A scheduler's retry that overlaps the original must not add the rows a second time.
            Some(books) if past.was_active_after(started) && !is_harmless_twice => {
                if past.memo.splits != self.feed.source.fingerprint() {
                    return Err(error!(
                        "another copy has just finished this job, from other files; run again if these rows are new"
                    ));
                }
                log::info!("another copy has just finished this job, so there is nothing left to do");
                tally.resumed.get_or_init(|| ());
                return tally.add_books(books);
            }
            _ => return self.run_anew(job, &*claim, retry.is_forced, tally),
        }

        let (run, id, is_replaced) = (describe(&past), past.memo.id.clone(), self.replaces_rows_of(&past));
        if past.memo.is_divided && self.share.is_none() {
            let advice = "run its shares and `rowferry finish`, or give it up with --restart";
            return Err(error!("{run} belongs to a plan; {advice}").with_kind(ErrorKind::CannotResume));
        }
        // Never over rows that this process, or a copy beside it, has just written.
        let is_forced = self.settings.start_over && !past.was_active_after(started);
        let why = match self.recall(job, &past).and_then(|()| self.go_on(job, past, &*claim, tally)) {
            Err(why) if why.remedy() == Some(Remedy::StartOver) => why,
            outcome => return outcome,
        };
        if self.share.is_some() && !is_replaced {
            let cause = error!("cannot resume this share of {run}: {why}; {WAY_TO_REPLAN}");
            return Err(cause.with_kind(ErrorKind::CannotResume));
        }
        let why = format!("cannot resume {run}: {why}");
        claim.check_start(&self.new_memo(job), self.start(is_forced)).map_err(|refusal| refusal.within(&why))?;
        (retry.forgotten, retry.is_forced) = (Some(id), is_forced);
        Err(start_over(if is_forced && !is_replaced { why + ". Its rows may stay, and be doubled" } else { why }))
    }

    /// As far as it is known before a row is read.
    pub(crate) fn start(&self, is_forced: bool) -> Start {
        Start { is_forced, has_keyless_rows: !self.has_key() && self.feed.rows_expected() != Some(0) }
    }

    /// Whether writing every row again gives the right table, whatever the `past` run left.
    fn replaces_rows_of(&self, past: &Past) -> bool {
        // A plan's rows are on its shares' records, and a finished run has no entries.
        let is_unlisted = past.memo.is_divided && self.share.is_none() || past.books.is_some();
        let may_double =
            is_unlisted && self.sink.has_nullable_key() || past.entries.iter().any(|entry| entry.would_double);
        let has_written = !past.entries.is_empty() || past.obstacle.is_some() || past.books.is_some();
        !has_written
            || self.share.is_none() && self.sink.deletes_extra_rows()
            || self.sink.replaces_by_key() && !may_double
    }

    /// Puts the source and the plugins back as they were for the `past` run.
    pub(crate) fn recall(&mut self, job: &Job, past: &Past) -> Result<()> {
        if let Some(obstacle) = &past.obstacle {
            return Err(start_over(obstacle));
        }
        let is_replaced = self.replaces_rows_of(past);
        let is_stale = past.idle > STALE_AFTER && self.share.is_none();
        let has_history = past.memo.snapshot.is_some() && self.feed.source.roster().is_some();
        let has_moved_on = has_history && self.feed.source.fingerprint() != past.memo.splits;
        if is_stale && (is_replaced || self.sink.prepares_table() || has_moved_on) {
            let time = humantime::format_duration(STALE_AFTER);
            return Err(start_over(format_args!("it has stood still for over {time}")));
        }
        // With today's clock, the digests tell if the rows depend on it.
        let started_at = if is_stale { self.sandbox.chance().started_at } else { past.memo.chance.started_at };
        self.sandbox.set_chance(rowferry_core::checkpoint::Chance { started_at, ..past.memo.chance });
        if let Some(then) =
            past.memo.snapshot.as_ref().filter(|&then| Some(then) != self.feed.source.snapshot().as_ref())
        {
            let source =
                registry::source(job, &self.sandbox, Earlier { snapshot: Some(then), roster: None }, &self.feed.stop);
            self.feed.stop.check()?;
            let source = source.map_err(|cause| match cause.kind() {
                Some(ErrorKind::Unavailable) => cause,
                _ => start_over(cause.within("the source has changed")),
            })?;
            if source.schema() != self.feed.source.schema() {
                return Err(start_over("the source's columns have changed"));
            }
            (self.feed.splits, self.feed.source) = (source.splits(), source);
        }
        // Where starting over is not free, the digests decide: the change may be in rows that are yet to be written.
        if (is_replaced || past.memo.is_divided) && self.feed.source.fingerprint() != past.memo.splits {
            return Err(start_over("the source has changed: its splits are not those that were read then"));
        }
        Ok(())
    }

    fn go_on(&self, job: &Job, mut past: Past, claim: &dyn Claim, tally: &Tally) -> Result<()> {
        tally.resumed.get_or_init(|| ());
        if let Some((books, digest)) = past.books.as_ref().zip(past.unreported.as_ref()) {
            return self.confirm(&describe(&past), digest, claim).and_then(|()| tally.add_books(books));
        }
        let written = indicatif::HumanCount(past.entries.iter().map(|entry| entry.written).sum());
        let as_it_was = if past.memo.snapshot.is_some() { ", from the table as it was then" } else { "" };
        log::info!("resuming {}{as_it_was}; rows written so far: {written}", describe(&past));
        restore_keys(&mut past.entries, |splits, deliver| {
            self.fit(splits, &self.feed.shares(&self.settings), &Tally::default(), None, |lot, rows| {
                deliver(self.sink.encode(lot, &rows, true));
                Ok(())
            })
        })?;
        let memo = past.memo.clone();
        Run {
            committed: Committed::of(past, &*self.sink, tally),
            is_new: false,
            ..self.new_run(job, memo, claim, tally)?
        }
        .run()
    }

    fn confirm(&self, run: &str, digest: &RunDigest, claim: &dyn Claim) -> Result<()> {
        claim.confirm(&self.read_as(digest)?)?;
        log::info!("these rows were all written by {run}, so there is nothing left to do");
        Ok(())
    }

    pub(crate) fn new_memo(&self, job: &Job) -> Memo {
        let source = &self.feed.source;
        let firsts = (0..self.feed.splits.len() as u32)
            .filter(|&split| split.checked_sub(1).is_none_or(|before| source.part_of(before) != source.part_of(split)));
        let sections = [&job.reader].into_iter().chain(&job.transformers).map(|section| section.identity(&[]));
        let spelling = sections.chain([self.sink.identity()]).collect();
        Memo {
            id: self.share.as_ref().map_or_else(Memo::new_id, |share| share.run.clone()),
            job: self.identity.clone(),
            chance: self.sandbox.chance(),
            is_sorted: self.is_sorted(),
            is_divided: self.share.is_some(),
            snapshot: self.feed.snapshot(),
            splits: source.fingerprint(),
            provenance: Some(Provenance::new(
                &job.name,
                &job.text_digest,
                &spelling,
                firsts.map(|split| source.locate_split(split)),
            )),
            hides_keys: self.hides_keys(),
        }
    }

    fn run_anew(&self, job: &Job, claim: &dyn Claim, is_forced: bool, tally: &Tally) -> Result<()> {
        let memo = self.new_memo(job);
        claim.check_start(&memo, self.start(is_forced))?;
        Run { is_forced, ..self.new_run(job, memo, claim, tally)? }.run()
    }

    fn new_run<'a>(&'a self, job: &Job, memo: Memo, claim: &'a dyn Claim, tally: &'a Tally) -> Result<Run<'a>> {
        let run = self.share.as_ref().map_or(memo.id.clone(), |share| format!("{}-{}", memo.id, share.index));
        Ok(Run {
            plan: self,
            claim,
            memo,
            is_new: true,
            is_forced: false,
            committed: Committed::default(),
            rejects: Rejects::open(&self.feed, &job.name, &self.settings, &run, tally)?,
            tally,
            digester: Default::default(),
            has_keyless_rows: false.into(),
        })
    }

    /// For `check`: what the next run would do about the last, unless it is simply a new one.
    pub fn describe_next_run(&self) -> Result<Option<String>> {
        let seen = self.sink.look(&self.identity, None)?;
        if seen.iter().any(|seen| seen.has_owner) {
            return Ok(Some("waits for a copy of the job that is running now".to_owned()));
        }
        let open = Vec::from_iter(seen.into_iter().filter_map(|seen| seen.past).filter(Past::is_open));
        let written = open.iter().flat_map(|past| &past.entries).map(|entry| entry.written).sum::<u64>();
        Ok(open.first().map(|past| match (describe(past), &past.obstacle) {
            (run, _) if past.memo.is_divided => format!("is refused, since {run} belongs to a plan"),
            (run, Some(obstacle)) => format!("cannot resume {run}: {obstacle}"),
            (run, None) if past.books.is_some() => format!("writes nothing if the rows are still those of {run}"),
            (run, None) if past.idle > STALE_AFTER && self.replaces_rows_of(past) => format!("starts {run} over"),
            (run, None) => format!("resumes {run}, with {} written, if those are unchanged", counted(written, "row")),
        }))
    }
}
