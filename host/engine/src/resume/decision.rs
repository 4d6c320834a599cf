//! Whether a run is new, resumes the job's previous one, starts that over, or is refused. Nothing here has an effect.

use std::time::{Duration, Instant};

use rowferry_core::checkpoint::PreviousRun;
use rowferry_core::connector::Mode;
use rowferry_core::{Error, ErrorKind, error};

/// Tonight's run must not finish last night's snapshot, and pass that off as today's table.
const STALE_AFTER: Duration = Duration::from_secs(12 * 3600);

/// For a run whose workers cannot go on.
pub const WAY_TO_REPLAN: &str =
    "remove those of its rows that a second run would double, if any, and then use `rowferry plan --restart`";

/// What bears on the decision, beside the previous run.
#[derive(Clone)]
pub struct NextRun {
    /// The job's identity.
    pub job: String,
    pub is_worker: bool,
    pub mode: Mode,
    pub replaces_by_key: bool,
    pub has_nullable_key: bool,
    pub has_pre_sql: bool,
    /// A digest of the source's splits, as they are now.
    pub splits: String,
    /// Whether the source is made of files, and so can still give an old snapshot after it has moved on.
    pub has_files: bool,
}

#[derive(Debug)]
pub enum Decision {
    New,
    /// The previous run has written these rows, for this reason.
    Done(&'static str),
    /// As long as the source and the target turn out to be as they were.
    Resume,
    /// With the cause. The target may still refuse, if the rows of the previous run are in the way.
    Restart(String),
    Refuse(Error),
}

pub fn describe(previous: &PreviousRun) -> String {
    let started = previous.header.started();
    match previous.totals {
        None => format!("the unfinished run of {started}"),
        Some(_) => format!("the run of {started}, which was killed before it could report its success"),
    }
}

impl NextRun {
    /// The process has `started` then, and has given up the run with the `discarded` id.
    pub fn decide(&self, previous: &PreviousRun, started: Instant, discarded: Option<&str>) -> Decision {
        if self.is_worker && previous.totals.is_some() {
            return Decision::Done("this share is complete");
        }
        // A worker that has started over keeps its run's id, and the rows that it has written since.
        let is_discarded = discarded == Some(&previous.header.id) && (!self.is_worker || self.replaces(previous));
        if previous.header.job != self.job || is_discarded {
            return Decision::New;
        }
        if !previous.is_open() {
            // A scheduler's retry that overlaps the original must not add the rows a second time.
            let is_harmless_twice = self.mode.owns_table() || self.replaces_by_key;
            return match previous.was_active_after(started) && !is_harmless_twice {
                false => Decision::New,
                true if previous.header.splits == self.splits => {
                    Decision::Done("another copy has just finished this job")
                }
                true => Decision::Refuse(error!(
                    "another copy has just finished this job, from other files; run again if these rows are new"
                )),
            };
        }
        if previous.header.is_divided && !self.is_worker {
            let advice = "run its shares and `rowferry finish`, or give it up with --restart";
            let cause = error!("{} belongs to a plan; {advice}", describe(previous));
            return Decision::Refuse(cause.with_kind(ErrorKind::CannotResume));
        }
        self.obstacle(previous).map_or(Decision::Resume, Decision::Restart)
    }

    /// Why an open run is not to be resumed, as far as that shows before any row is read.
    pub fn obstacle(&self, previous: &PreviousRun) -> Option<String> {
        let has_moved_on =
            previous.header.snapshot.is_some() && self.has_files && self.splits != previous.header.splits;
        let is_outdated = self.is_stale(previous) && (self.replaces(previous) || self.has_pre_sql || has_moved_on);
        let outdated = || format!("it has stood still for over {}", humantime::format_duration(STALE_AFTER));
        previous.obstacle.clone().or(is_outdated.then(outdated))
    }

    pub fn is_stale(&self, previous: &PreviousRun) -> bool {
        previous.idle > STALE_AFTER && !self.is_worker
    }

    /// Whether writing every row again gives the right table, whatever the `previous` run left.
    pub fn replaces(&self, previous: &PreviousRun) -> bool {
        // A plan's rows are on its workers' records, and a finished run keeps none.
        let is_unlisted = previous.header.is_divided && !self.is_worker || previous.totals.is_some();
        let may_double =
            is_unlisted && self.has_nullable_key || previous.commits.iter().any(|commit| commit.would_double);
        let has_written = !previous.commits.is_empty() || previous.obstacle.is_some() || previous.totals.is_some();
        !has_written || !self.is_worker && self.mode.owns_table() || self.replaces_by_key && !may_double
    }
}

#[cfg(test)]
mod tests {
    use rowferry_core::checkpoint::{CommitRecord, RunDigest};
    use serde_json::json;

    use super::*;

    /// An unfinished run of the same job, an hour ago, in mode `insert`, unless the `facts` say otherwise.
    fn decide(facts: &str) -> String {
        let has = |fact: &str| facts.split(' ').any(|word| word == fact);
        let header = json!({
            "id": "run",
            "job": if has("other-job") { "other" } else { "job" },
            "chance": {"started_at": 0, "seed": 0},
            "is_sorted": true,
            "is_divided": has("divided") || has("worker"),
            "snapshot": has("snapshot").then_some(1),
            "splits": if has("other-files") { "other" } else { "splits" },
        });
        let is_finished = has("finished") || has("unreported");
        let commit = CommitRecord { written: 1, would_double: has("null-keys"), ..CommitRecord::default() };
        let started = Instant::now();
        let previous = PreviousRun {
            header: serde_json::from_value(header).unwrap(),
            totals: is_finished.then(|| json!({})),
            unreported: has("unreported").then(RunDigest::default),
            commits: Vec::from_iter((!is_finished && !has("no-rows")).then_some(commit)),
            rejections_are_final: false,
            idle: Duration::from_secs(3600) * (u32::from(!has("just-now")) + 12 * u32::from(has("stale"))),
            seen_at: started + Duration::from_secs(1),
            obstacle: has("superseded").then(|| "superseded".to_owned()),
        };
        let modes = [("upsert", Mode::Upsert), ("overwrite", Mode::Overwrite)];
        let next = NextRun {
            job: "job".to_owned(),
            is_worker: has("worker"),
            mode: modes.into_iter().find(|(name, _)| has(name)).map_or(Mode::Insert, |(_, mode)| mode),
            replaces_by_key: has("upsert"),
            has_nullable_key: has("nullable"),
            has_pre_sql: has("pre-sql"),
            splits: "splits".to_owned(),
            has_files: true,
        };
        format!("{:?}", next.decide(&previous, started, has("discarded").then_some("run")))
    }

    #[test]
    fn each_previous_run_has_its_decision() {
        for (facts, expected) in [
            ("", "Resume"),
            ("upsert other-files", "Resume"),
            ("unreported", "Resume"),
            ("other-job", "New"),
            ("discarded", "New"),
            ("superseded", "Restart"),
            // Finished
            ("finished", "New"),
            ("finished just-now", "Done"),
            ("finished just-now other-files", "Refuse"),
            ("finished just-now upsert", "New"),
            ("finished just-now overwrite", "New"),
            // Stale: only where starting over is right, or the source has moved on
            ("stale", "Resume"),
            ("stale no-rows", "Restart"),
            ("stale upsert", "Restart"),
            ("stale upsert null-keys", "Resume"),
            ("stale upsert unreported", "Restart"),
            ("stale upsert unreported nullable", "Resume"),
            ("stale overwrite", "Restart"),
            ("stale pre-sql", "Restart"),
            ("stale snapshot", "Resume"),
            ("stale snapshot other-files", "Restart"),
            // Plans and their workers
            ("divided", "Refuse"),
            ("divided discarded", "New"),
            ("divided finished", "New"),
            ("worker", "Resume"),
            ("worker stale upsert", "Resume"),
            ("worker finished", "Done"),
            ("worker discarded", "Resume"),
            ("worker discarded overwrite", "Resume"),
            ("worker discarded upsert", "New"),
        ] {
            assert!(decide(facts).starts_with(expected), "{facts}: {}", decide(facts));
        }
    }
}
