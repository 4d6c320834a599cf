//! The command line. Data goes to stdout, and everything else to stderr, but for the DataX launcher.

mod commands;
mod console;
mod exit;
mod help;
mod job_arguments;
mod monitor;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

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

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    rowferry_sandbox::address_space::limit_malloc_arenas();
    let matches = help::with_examples(CommandLine::command(), "").get_matches();
    let line = CommandLine::from_arg_matches(&matches).unwrap_or_else(|cause| cause.exit());
    let _command = console::start_logging(line.verbose, line.log_format).entered();
    if matches!(line.command, Command::Init(_) | Command::Check(_) | Command::Preview(_) | Command::Status(_)) {
        rowferry_connectors::network::shorten_patience();
    }
    let outcome = match line.command {
        Command::Init(arguments) => init::init(&arguments).map_err(Into::into),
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
        Command::Schema(arguments) => schema::schema(&arguments).map_err(Into::into),
        Command::Completions { shell } => help::completions(shell, CommandLine::command()).map_err(Into::into),
    };
    let Err(failure) = outcome else { exit::succeed() };
    tracing::error!("{}", failure.cause);
    failure.code.into()
}
