//! The examples in `--help`, and completions for shells.

use clap::Command;
use clap_complete::Shell;

/// Each command line with what it does. It shows in the help of its command.
const EXAMPLES: &[(&str, &str)] = &[
    ("init thrift://hms:9083/crm.profiles mysql://etl@db/crm/profiles --key id --mode upsert", "From Hive to MySQL"),
    ("init hdfs://namenode:8020/data/orders print --from-format parquet", "From files to the screen"),
    ("init mysql://etl@db/shop/orders orders.csv --out export.toml", "From MySQL to one file"),
    ("run job.toml -D day=2024-01-31 --report report.json", "Fills in ${day}, and keeps the counts"),
    ("run job.toml --restart", "Starts over, rather than resume"),
    ("run job.toml --plan plan.json --worker 0/4", "Does the first of four shares"),
    ("check job.toml", "Shows what a run would do"),
    ("check job.toml --data --limit 100", "Also lists up to 100 bad rows"),
    ("preview job.toml", "Shows the first rows"),
    ("preview job.toml --limit 0 --format jsonl", "Prints all rows as JSON"),
    ("verify job.toml -D day=2024-01-31 --allow-extra", "Checks one day, in a table that holds others too"),
    ("status job.toml --json", "Tells a script how far the run is"),
    ("plan job.toml --out plan.json", "Comes before the workers' run --plan"),
    ("finish job.toml --plan plan.json", "Comes after the last worker"),
    ("plugin list", "Lists bundled and installed plugins"),
    ("plugin inspect text", "Shows the text reader's settings"),
    ("plugin install email-domain.wasm", "Lets jobs name it as email-domain"),
    ("plugin new fixed-width --kind reader", "Starts a reader of a file format"),
    ("plugin test email-domain.wasm --job job.toml", "Tries it on a job's rows"),
    ("convert job.json > job.toml", "Converts one job"),
    ("convert jobs", "Surveys a folder"),
    ("datax -p \"-Dday=2024-01-31\" job.json", "Runs it as datax.py does"),
    ("schema > job.schema.json", "For a job whose first line is #:schema ./job.schema.json"),
    ("completions bash > ~/.local/share/bash-completion/completions/rowferry", "For bash"),
    ("completions zsh > ~/.zfunc/_rowferry", "For zsh, with that folder in fpath"),
    ("completions fish > ~/.config/fish/completions/rowferry.fish", "For fish"),
];

const FIRST_STEPS: &[(&str, &str)] = &[
    ("init thrift://hms:9083/crm.profiles mysql://etl@db/crm/profiles", "Writes job.toml"),
    ("check job.toml", "Shows what it would do"),
    ("run job.toml", "Does it"),
];

/// `path` is the words that name the command, each with a space after it.
pub fn with_examples(command: Command, path: &str) -> Command {
    let examples = if path.is_empty() { FIRST_STEPS } else { EXAMPLES };
    let own = examples.iter().filter(|(line, _)| format!("{line} ").starts_with(path));
    let own = String::from_iter(own.map(|(line, purpose)| format!("\n  # {purpose}\n  rowferry {line}")));
    let rest = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
    command.after_help(format!("Examples:{own}{rest}")).mut_subcommands(|inner| {
        let path = format!("{path}{} ", inner.get_name());
        with_examples(inner, &path)
    })
}

pub fn completions(shell: Shell, mut command: Command) -> rowferry_core::Result<()> {
    // Not straight to stdout, where the generator would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "rowferry", &mut script);
    super::console::print(&String::from_utf8_lossy(&script))
}
