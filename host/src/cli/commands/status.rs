//! `rowferry status`

use std::time::Duration;

use clap::Args;
use indicatif::HumanCount;
use rowferry_core::{CancelToken, Error, Result};
use rowferry_engine::status::{self, Counts, State, Status};

use crate::cli::{console::write_out, exit::Failure, job_arguments::JobArguments};
use crate::registry;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
}

pub fn status(arguments: &Arguments) -> Result<(), Failure> {
    let status = status::status(&arguments.job.load()?, &registry::open, &CancelToken::default())?;
    let text = if arguments.json { serde_json::to_string(&status).map_err(Error::new) } else { Ok(describe(&status)) };
    text.and_then(|text| write_out(&(text + "\n"))).map_err(Failure::while_running)
}

fn describe(status: &Status) -> String {
    let mut lines = vec![("state".to_owned(), in_words(status.state).to_owned())];
    if let Some((run, started)) = status.run.as_ref().zip(status.started_at.as_ref()) {
        let idle = humantime::format_duration(Duration::from_secs(status.idle_seconds.unwrap_or(0)));
        lines.push(("last run".to_owned(), format!("{run}, begun at {started}, last heard of {idle} ago")));
        lines.push(("rows".to_owned(), rows(&status.counts)));
    }
    for (index, share) in status.shares.iter().enumerate() {
        lines.push((format!("share {index}"), format!("{}; {}", in_words(share.state), rows(&share.counts))));
    }
    Vec::from_iter(lines.iter().map(|(label, text)| format!("{label:<10} {text}"))).join("\n")
}

fn in_words(state: State) -> &'static str {
    match state {
        State::None => "no run on record",
        State::Finished => "finished",
        State::Unfinished => "unfinished, with nobody working on it",
        State::Running => "running",
    }
}

fn rows(counts: &Counts) -> String {
    let others =
        [(counts.rows_unchanged, "unchanged"), (counts.rows_ignored, "ignored"), (counts.rows_deleted, "deleted")];
    let all = [(counts.rows_written, "written")].into_iter().chain(others.into_iter().filter(|(rows, _)| *rows > 0));
    Vec::from_iter(all.map(|(rows, outcome)| format!("{} {outcome}", HumanCount(rows)))).join(", ")
}
