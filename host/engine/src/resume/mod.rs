//! Going on with a run that another process has begun.
//!
//! A [`decision`] comes first. A resumed run then reads the source as it was, and leaves out what is [`committed`].

pub mod committed;
pub mod decision;
pub mod run_digest;

use rowferry_core::checkpoint::{PreviousRun, Provenance, RunHeader};
use rowferry_core::connector::{PinnedSource, Start};
use rowferry_core::error::Recovery;
use rowferry_core::{Error, ErrorKind, Job, Result, lock};

use crate::plan::table::TablePlan;
use decision::NextRun;

pub fn start_over(why: impl std::fmt::Display) -> Error {
    Error::new(why).with_recovery(Recovery::StartOver)
}

impl TablePlan {
    pub(crate) fn next_run(&self) -> NextRun {
        let (sink, source) = (self.sink.info(), &self.input.source);
        NextRun {
            job: self.identity.clone(),
            is_worker: self.worker.is_some(),
            mode: sink.mode,
            replaces_by_key: sink.replaces_by_key(),
            has_nullable_key: sink.has_nullable_key(),
            has_pre_sql: sink.has_pre_sql,
            splits: source.fingerprint(),
            has_files: source.manifest().is_some(),
        }
    }

    /// As far as it is known before a row is read.
    pub(crate) fn start(&self, is_forced: bool) -> Start {
        Start { is_forced, has_keyless_rows: !self.has_key() && self.input.rows_expected() != Some(0) }
    }

    pub(crate) fn new_header(&self, job: &Job) -> RunHeader {
        let source = &self.input.source;
        let firsts = (0..self.input.splits.len() as u32)
            .filter(|&split| split.checked_sub(1).is_none_or(|before| source.part_of(before) != source.part_of(split)));
        let sections = [&job.reader].into_iter().chain(&job.transformers).map(|section| section.identity(&[]));
        let spelling = sections.chain([self.sink.info().identity.clone()]).collect();
        RunHeader {
            id: self.worker.as_ref().map_or_else(RunHeader::new_id, |worker| worker.run.clone()),
            job: self.identity.clone(),
            clock_and_seed: *lock(self.input.registry.clock_and_seed()),
            is_sorted: self.is_sorted(),
            is_divided: self.worker.is_some(),
            snapshot: self.input.snapshot(),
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

    /// Puts the source and the plugins back as they were for the `previous` run.
    pub(crate) fn recall(&mut self, job: &Job, previous: &PreviousRun) -> Result<()> {
        let (next, header) = (self.next_run(), &previous.header);
        next.obstacle(previous).map_or(Ok(()), |obstacle| Err(start_over(obstacle)))?;
        let input = &mut self.input;
        let today = std::mem::replace(&mut *lock(input.registry.clock_and_seed()), header.clock_and_seed);
        // With today's clock, the digests tell if the rows depend on it.
        if next.is_stale(previous) {
            lock(input.registry.clock_and_seed()).started_at = today.started_at;
        }
        if let Some(then) = header.snapshot.as_ref().filter(|&then| Some(then) != input.source.snapshot().as_ref()) {
            let source =
                input.registry.source(job, PinnedSource { snapshot: Some(then), manifest: None }, &input.cancel);
            input.cancel.check()?;
            let source = source.map_err(|cause| match cause.kind() {
                Some(ErrorKind::Unavailable) => cause,
                _ => start_over(cause.within("the source has changed")),
            })?;
            if source.schema() != input.source.schema() {
                return Err(start_over("the source's columns have changed"));
            }
            (input.splits, input.source) = (source.splits(), source);
        }
        // Where starting over is not free, the digests decide: the change may be in rows that are yet to be written.
        if (next.replaces(previous) || header.is_divided) && input.source.fingerprint() != header.splits {
            return Err(start_over("the source has changed: its splits are not those that were read then"));
        }
        Ok(())
    }
}
