//! `rowferry datax`, which `launchers/datax.py` turns into: DataX's flags, output and exit codes.

mod download;
mod properties;
mod summary;
mod templates;

use std::path::PathBuf;
use std::time::SystemTime;

use clap::{Args, Command};
use rowferry_core::metrics::LiveMetrics;
use rowferry_core::{CancelToken, Job, Result, error};
use rowferry_engine::Part;
use tracing::Level;

use super::run;
use crate::cli::console::{self, write_out};
use crate::cli::exit::Failure;
use crate::datax::{self, JobFile};
use crate::registry;

const EXIT_CODES: &str = "\
Exit codes:
  0    the job succeeded, with no more dirty rows than errorLimit allows
  1    it failed, or was refused
  2    a flag is not known, or lacks its value
  143  stopped by SIGINT, SIGQUIT or SIGTERM
  255  no job was named";
const HUNG_UP: u8 = 129;
const KILLED: u8 = 143;
const MISUSED: u8 = 255;

// As with Python's parser, a value may start with a dash, a name may be cut short, and the last one counts.
#[derive(Args)]
#[command(after_help = EXIT_CODES, args_override_self = true, infer_long_args = true)]
pub struct Arguments {
    /// The job's path, or its http(s) URL
    job: Vec<String>,
    /// Sets variables: "-Dk=v -Dk2='a b'"
    #[arg(short, long, allow_hyphen_values = true)]
    params: Option<String>,
    /// Java's flags, of which only -Dk=v counts, as a variable
    #[arg(short, long, allow_hyphen_values = true)]
    jvm: Option<String>,
    /// debug, info, warn or error
    #[arg(long, default_value = "info")]
    loglevel: String,
    /// Forgets an unfinished run, and starts from the first row
    #[arg(long)]
    restart: bool,
    /// With --writer, prints a blank job
    #[arg(short, long)]
    reader: Option<String>,
    /// With --reader, prints a blank job
    #[arg(short, long)]
    writer: Option<String>,
    /// Has no effect
    #[arg(long, allow_hyphen_values = true)]
    jobid: Option<String>,
    /// Has no effect
    #[arg(short, long)]
    mode: Option<String>,
    /// Has no effect
    #[arg(short, long)]
    debug: bool,
}

pub fn launch(arguments: Arguments) -> Result<(), Failure> {
    console::log_to_stdout();
    match &*arguments.loglevel.to_lowercase() {
        "all" | "trace" | "debug" => console::set_level(Level::DEBUG),
        "warn" => console::set_level(Level::WARN),
        "error" | "off" => console::set_level(Level::ERROR),
        _ => {}
    }
    tracing::info!("rowferry {}, in place of DataX", env!("CARGO_PKG_VERSION"));
    if let Some((reader, writer)) = arguments.reader.as_deref().zip(arguments.writer.as_deref()) {
        return templates::blank_job(reader, writer).and_then(|job| write_out(&job)).map_err(Failure::while_running);
    }
    if arguments.job.len() != 1 {
        drop(write_out(&format!("{}\n", Arguments::augment_args(Command::new("datax.py")).render_help())));
        return Err(Failure { cause: error!("name one job, by its path or its URL"), code: MISUSED });
    }

    let (started, restarts) = (SystemTime::now(), arguments.restart);
    let work = move |job: &Job, live: &LiveMetrics, cancel: &CancelToken| {
        let outcome = rowferry_engine::run(job, &registry::open, &Part::Whole, restarts, live, cancel);
        summary::log_dirty_rows(&live.metrics());
        outcome
    };
    let finished = run::execute(move || arguments.load(), work, None).map_err(|failure| match failure.code {
        HUNG_UP => failure,
        130.. => Failure { code: KILLED, ..failure },
        _ => Failure { code: 1, ..failure },
    })?;
    if let Some((job, metrics)) = finished {
        let has_steps = job.transformers.iter().any(|transformer| transformer.get("steps").is_some());
        // No failure, since a retry would be a new run.
        drop(write_out(&summary::block(&job.settings, has_steps, &metrics, started, SystemTime::now())));
    }
    Ok(())
}

impl Arguments {
    fn load(&self) -> Result<(Job, bool)> {
        let mut values = properties::read("--jvm", self.jvm.as_deref().unwrap_or_default())?;
        values.extend(properties::read("-p", self.params.as_deref().unwrap_or_default())?);
        if values.get("java.security.krb5.conf").is_some_and(|path| std::env::var("KRB5_CONFIG").as_ref() != Ok(path)) {
            tracing::warn!("java.security.krb5.conf has no effect; name that file in the environment's KRB5_CONFIG");
        }
        let job = &self.job[0];
        let local = PathBuf::from(job.strip_prefix("file://").unwrap_or(job));
        let (path, text) = match download::url(job)? {
            Some(url) => download::job(&url)?,
            None => datax::read_job(&local).map(|text| (local, text))?,
        };
        JobFile { path: &path, text: &text, values: &values }.load()
    }
}
