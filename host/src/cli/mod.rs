//! The command line. Data goes to stdout, and everything else to stderr, but for the `launcher`.

mod commands;
mod console;
mod exit;
mod help;
mod monitor;

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use rowferry_core::error::{Error, ErrorKind, Result, error};
use rowferry_core::job::{Job, Variables};

use crate::{datax, registry};
use commands::{check, convert, init, launcher, plan, plugin, preview, run, schema, status, verify};

const EXIT_CODES: &str = "\
Exit codes:
  0      every row is accounted for
  1      failed, and trying again may help; or verify found a difference
  2      refused, and nothing was written; it needs a person
  128+N  stopped by signal N";

/// Moves tables between Hive and MySQL.
#[derive(Parser)]
#[command(name = "rowferry", version, after_help = EXIT_CODES)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// Logs more
    #[arg(short, long, global = true)]
    verbose: bool,
    /// How to write the log
    #[arg(long, global = true, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: console::LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Writes a commented job, from a source and a target
    Init(init::Arguments),
    /// Runs a job, or resumes its unfinished run
    Run(run::Arguments),
    /// Validates a job, connects, and prints the plan and the column mapping; writes nothing
    Check(check::Arguments),
    /// Prints rows after the transformers, in source order; needs no [writer]
    Preview(preview::Arguments),
    /// Compares the source and the target, value by value
    Verify(verify::Arguments),
    /// Tells how far a job's latest run has come, from the progress table
    Status(status::Arguments),
    /// Opens a run for many machines: prepares the target, and writes the plan that workers need
    Plan(plan::Arguments),
    /// Closes a plan's run, once every share is complete
    Finish(run::FinishArguments),
    /// Lists, inspects, installs, creates and tests plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Prints a DataX job as TOML, or tells which of a folder's DataX jobs will run
    Convert(convert::Arguments),
    /// Runs a DataX job with the flags, output and exit codes of DataX's datax.py
    Datax(launcher::Arguments),
    /// Prints the JSON Schema of a job file, for editors
    Schema(schema::Arguments),
    /// Prints a script that completes rowferry's commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone)]
struct JobArguments {
    /// The job's TOML file, or a DataX job's JSON
    job: PathBuf,
    /// Sets the job's ${NAME}, ahead of the environment
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    variables: Vec<String>,
    #[arg(hide = true)]
    strays: Vec<String>,
}

impl JobArguments {
    fn values(&self) -> Result<HashMap<String, String>> {
        // Not left to the parser, whose error would repeat what may be a password.
        if !self.strays.is_empty() {
            return Err(error!("name one job file, and put -D before each NAME=VALUE"));
        }
        let pair = |given: &String| {
            let (name, value) =
                given.split_once('=').ok_or_else(|| error!("each -D must be followed by NAME=VALUE"))?;
            Ok((name.trim().to_owned(), value.to_owned()))
        };
        self.variables.iter().map(pair).collect()
    }

    fn refuse_overwriting(&self, output: Option<&PathBuf>, setting: &str) -> Result<()> {
        let real = |path: &PathBuf| path.canonicalize().ok();
        match output.and_then(real).is_some_and(|output| Some(output) == real(&self.job)) {
            true => Err(error!("{setting} would overwrite the job; give it another file")),
            false => Ok(()),
        }
    }

    fn load(&self) -> Result<Job> {
        self.load_for_running().map(|(job, _)| job)
    }

    /// The job, and whether it asks only to be checked.
    fn load_for_running(&self) -> Result<(Job, bool)> {
        let (values, text) = (self.values()?, datax::read_job(&self.job)?);
        let file = datax::JobFile { path: &self.job, text: &text, values: &values };
        if file.is_datax() {
            // Before it is loaded, which may log warnings.
            console::name_job(&self.job.file_stem().unwrap_or_default().to_string_lossy());
            return file.load();
        }
        let variables = Variables::new(values);
        let job = Job::parse(&self.job, &text, &variables, &registry::database_names())?;
        console::name_job(&job.name);
        // Schedulers pass the same variables to every job, so this is no error.
        for name in variables.unused().into_iter().filter(|_| job.writer.is_ok()) {
            tracing::warn!("the job does not use the variable \"{name}\"");
        }
        Ok((job, false))
    }
}

/// An error, with the exit code that it ends the command with.
struct Failure {
    cause: Error,
    code: u8,
}

impl Failure {
    fn while_running(cause: Error) -> Self {
        Self::of_kind(cause, ErrorKind::Failed)
    }

    fn refused(cause: Error) -> Self {
        Self::of_kind(cause, ErrorKind::Refused)
    }

    /// `usual` is the kind of an error that has none of its own.
    fn of_kind(cause: Error, usual: ErrorKind) -> Self {
        let code = if cause.kind().unwrap_or(usual).needs_a_person() { 2 } else { 1 };
        Self { cause: cause.or_kind(usual), code }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    rowferry_sandbox::address_space::limit_malloc_arenas();
    let line = help::parse();
    let _command = console::start_logging(line.verbose, line.log_format).entered();
    if matches!(line.command, Command::Init(_) | Command::Check(_) | Command::Preview(_) | Command::Status(_)) {
        rowferry_connectors::network::shorten_patience();
    }
    let outcome = match line.command {
        Command::Init(arguments) => init::init(&arguments).map_err(Failure::refused),
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::check(arguments),
        Command::Verify(arguments) => verify::verify(arguments),
        Command::Preview(arguments) => preview::preview(&arguments),
        Command::Status(arguments) => status::status(&arguments),
        Command::Plan(arguments) => plan::plan(arguments),
        Command::Finish(arguments) => run::finish(arguments),
        Command::Plugin(command) => plugin::plugin(command),
        Command::Convert(arguments) => convert::convert(&arguments),
        Command::Datax(arguments) => launcher::launch(arguments),
        Command::Schema(arguments) => schema::schema(&arguments).map_err(Failure::refused),
        Command::Completions { shell } => print(&help::completions(shell)).map_err(Failure::refused),
    };
    outcome.map_or_else(
        |failure| {
            tracing::error!("{}", failure.cause);
            failure.code.into()
        },
        |()| exit::succeed(),
    )
}

/// Writes to stdout. False if its reader has had enough, as `head` does.
fn try_writing(text: &str) -> Result<bool> {
    let mut stdout = std::io::stdout().lock();
    match console::BARS.suspend(|| stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).map_err(|cause| error!("cannot write the output: {cause}")),
    }
}

/// For a command whose exit code matters even if nobody reads on.
fn write_out(text: &str) -> Result<()> {
    try_writing(text).map(drop)
}

/// For one that then ends quietly.
fn print(text: &str) -> Result<()> {
    if try_writing(text)? { Ok(()) } else { std::process::exit(0) }
}
