//! One job on many machines: `plan` opens a run, workers each write a share of it, and `finish` closes it.
//!
//! They never talk to each other. All that they must agree on is in the plan's file, and what each has
//! done is in the target.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rowferry_core::checkpoint::{PreviousRun, WorkerSlice};
use rowferry_core::connector::OpenRegistry;
use rowferry_core::error::Recovery;
use rowferry_core::metrics::{LiveMetrics, check_row_counts};
use rowferry_core::rows::Records;
use rowferry_core::units::{Allowance, Size};
use rowferry_core::{CancelToken, Error, ErrorKind, Job, Metrics, Result, Settings, counted, ensure, error, lock};
use serde_json::Value;

use crate::plan::table::{TablePlan, sink_alone};
use crate::plan_file::PlanFile;
use crate::resume::decision::WAY_TO_REPLAN;

/// The splits of each share. The largest go first, each to the share that has the least so far.
fn divide(weights: &[u64], count: usize) -> Vec<Vec<u32>> {
    let mut splits = Vec::from_iter(0..weights.len() as u32);
    splits.sort_by_key(|&split| Reverse(weights[split as usize]));
    let (mut shares, mut loads) =
        (vec![Vec::new(); count], std::collections::BTreeSet::from_iter((0..count).map(|share| (0, share))));
    for split in splits {
        let Some((load, share)): Option<(u64, _)> = loads.pop_first() else { break };
        shares[share].push(split);
        loads.insert((load.saturating_add(weights[split as usize].max(1)), share));
    }
    shares.iter_mut().for_each(|share| share.sort_unstable());
    shares
}

impl TablePlan {
    /// Prepares the target, once. Asked again while its run is open, it gives that run's plan.
    pub(crate) fn open(&mut self, job: &Job, restarts: bool, is_forced: bool, metrics: &Metrics) -> Result<PlanFile> {
        let sink = self.sink.clone();
        ensure!(
            sink.info().max_deletes.is_none(),
            "mode mirror cannot be divided, since it needs the whole source to tell what to delete; use overwrite"
        );
        self.input.source.check_divisible().map_err(|cause| job.reader.locate(cause))?;
        let (lease, previous) = sink.lease(&self.identity, None, metrics)?;
        lease.check_divisible()?;
        if let Some(previous) =
            previous.filter(|previous| previous.header.job == self.identity && previous.totals.is_none() && !restarts)
        {
            let go_on = || self.recall(job, &previous).and_then(|()| lease.resume(0, &Records::default()));
            let why = match previous.header.is_divided.then(go_on) {
                Some(Ok(())) => {
                    tracing::info!("the job's last plan is still open, so this is the same");
                    return Ok(self.to_plan_file(previous.header));
                }
                Some(Err(why)) if why.recovery() != Some(Recovery::StartOver) => return Err(why),
                Some(Err(why)) => why,
                None => error!("it was not divided"),
            };
            let why = why.within("the job's unfinished run cannot go on");
            lease
                .check_start(&self.new_header(job), self.start(is_forced))
                .map_err(|rejection| rejection.within(&why))?;
            // It has put the source back as it was then.
            return Err(why.with_recovery(Recovery::StartOver));
        }
        if sink.info().allow_empty.is_err() && !self.has_rows()? {
            sink.info().allow_empty.clone()?;
        }
        let header = rowferry_core::checkpoint::RunHeader { is_divided: true, ..self.new_header(job) };
        lease.begin(&header, self.start(is_forced)).map(|()| self.to_plan_file(header))
    }

    fn has_rows(&self) -> Result<bool> {
        let first = |rows: rowferry_core::rows::Rows| {
            Ok(if rows.batch.rows() > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        for split in self.input.all_splits() {
            if self.input.read(split, &Metrics::default(), first)?.is_break() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes it the plan of one worker.
    pub(crate) fn narrow(&mut self, plan_file: &PlanFile, share: &WorkerSlice) -> Result<()> {
        plan_file.check_job(&self.identity)?;
        if self.input.source.fingerprint() != plan_file.header.splits || *self.input.schema() != plan_file.schema()? {
            return Err(error!("the source has changed since the plan was made; make a new plan"));
        }
        *lock(self.input.registry.clock_and_seed()) = plan_file.header.clock_and_seed;
        // A share of the rows is judged by `finish`, which has them all.
        let settings = &mut self.settings;
        settings.max_rejects = Allowance::Rows(settings.max_rejects.of(self.input.rows_at_most().unwrap_or(u64::MAX)));
        settings.rows_per_second = settings.rows_per_second.map(|rows| rows.div_ceil(share.count));
        settings.bytes_per_second = settings.bytes_per_second.map(|size| Size(size.0.div_ceil(share.count)));
        if let Some(path) = &mut settings.reject_file {
            path.as_mut_os_string().push(format!(".{}", share.index));
        }
        self.input.keep_only(divide(&plan_file.weights(), share.count).swap_remove(share.index));
        self.worker = Some(share.clone());
        Ok(())
    }
}

/// Checks that every share is complete and still in the target, and that the row counts add up, and then closes the run.
pub fn finish(
    job: &Job,
    registry: OpenRegistry<'_>,
    plan_file: &PlanFile,
    live: &LiveMetrics,
    cancel: &CancelToken,
) -> Result<()> {
    let (sink, identity) = sink_alone(job, registry, &plan_file.schema()?, cancel)?;
    plan_file.check_job(&identity)?;
    let metrics = live.metrics();
    let (lease, previous) = sink.lease(&identity, None, &metrics)?;
    let Some(previous) = previous.filter(|previous| previous.header.id == plan_file.header.id) else {
        return Err(error!("the plan's run is no longer open, since another has taken its place; make a new plan"));
    };
    if let Some(totals) = &previous.totals {
        tracing::info!("this run has been finished already");
        return metrics.add_totals(totals);
    }
    // From here on, a refusal means that the run has failed so far.
    metrics.reading_since.get_or_init(std::time::Instant::now);
    totals_of_workers(&previous, sink.shard_count())?.into_iter().try_for_each(|totals| metrics.add_totals(totals))?;
    check_rejects(&job.settings, &metrics).and_then(|()| check_row_counts(plan_file.rows, &metrics))?;
    let resumed = lease.resume(0, &Records::default()).map(|()| metrics.can_resume.get_or_init(|| ()));
    resumed.and_then(|()| lease.finish(None).map(drop)).map_err(|cause| match cause.recovery() {
        Some(Recovery::StartOver) => {
            error!("the run cannot be finished: {cause}; {WAY_TO_REPLAN}").with_kind(ErrorKind::CannotResume)
        }
        _ => cause,
    })
}

/// Each of the `shards` has its own record of each share.
fn totals_of_workers(previous: &PreviousRun, shards: usize) -> Result<Vec<&Value>> {
    let count = previous.commits.iter().find_map(|commit| commit.shares);
    let count = count.ok_or_else(|| error!("no worker has begun; run the shares first"))?;
    let mut records = BTreeMap::<_, Vec<_>>::new();
    for complete in previous.commits.iter().filter_map(|commit| commit.complete.as_ref()) {
        records.entry(complete.share).or_default().push(&complete.totals);
    }
    records.retain(|_, totals| totals.len() == shards);
    let missing = Vec::from_iter((0..count).filter(|index| !records.contains_key(index)));
    let Some(first) = missing.first() else { return Ok(records.into_values().map(|totals| totals[0]).collect()) };
    let listed = Vec::from_iter(missing.iter().take(20).map(usize::to_string)).join(", ");
    Err(error!(
        "the run lacks {} of {count}: {listed}; run --worker {first}/{count} and any others, then finish again",
        counted(missing.len(), "share")
    ))
}

fn check_rejects(settings: &Settings, metrics: &Metrics) -> Result<(), Error> {
    let (rejected, allowance) = (metrics.rows_rejected.get(), settings.max_rejects);
    if rejected <= settings.rejects_allowed(metrics) {
        return Ok(());
    }
    let rejected = counted(rejected, "bad row");
    Err(error!("the shares have {rejected} in all, more than max_rejects = {allowance}; see the workers' reject files")
        .with_kind(ErrorKind::BadRows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_split_is_in_one_share_and_shares_differ_by_one_split_at_most() {
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let weights =
                Vec::from_iter((0..random.usize(..60)).map(|_| 1 + (random.u64(..1 << 20) >> random.u32(..20))));
            let shares = divide(&weights, random.usize(1..12));
            let mut all = shares.concat();
            all.sort_unstable();
            assert!(all.into_iter().eq(0..weights.len() as u32), "seed {seed}");
            let loads = shares.iter().map(|share| share.iter().map(|&split| weights[split as usize]).sum::<u64>());
            assert!(
                loads.clone().max().unwrap() - loads.min().unwrap() <= weights.iter().copied().max().unwrap_or(0),
                "seed {seed}"
            );
        }
    }
}
