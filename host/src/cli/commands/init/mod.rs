//! `rowferry init`: a first job, made without asking any server.

mod format;
mod job_text;
mod location;

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use rowferry_connectors::export;
use rowferry_core::connector::MODES;
use rowferry_core::units::choice;
use rowferry_core::{Result, ensure, error};

use crate::cli::console::print;
use format::Format;
use job_text::{JobText, list, text};
use location::Location;

const LOCATIONS: &str = "\
A source or a target is one of:
  mysql://USER@HOST:PORT/DATABASE/TABLE   a MySQL table; the job takes the password from a variable
  thrift://HOST:PORT/DATABASE.TABLE       a Hive table, by its metastore
  hdfs://HOST:PORT/PATH, or a local path  a folder or a file; as a source, also a pattern
  generate                                made-up rows, as a source
  print                                   the standard output, as a target";

#[derive(Args)]
#[command(after_help = LOCATIONS)]
pub struct Arguments {
    /// Where the rows come from
    source: String,
    /// Where they go
    target: String,
    /// The job file to write, or - to print it
    #[arg(short, long, value_name = "FILE", default_value = "job.toml")]
    out: PathBuf,
    /// Replaces that file if it exists
    #[arg(long)]
    force: bool,
    /// The format of the source's files [default: by their names or local content, else orc]
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    from_format: Option<Format>,
    /// The format of the target's files, or of print [default: by the file's name, else parquet; jsonl for print]
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to_format: Option<Format>,
    /// The writer's mode [default: insert for MySQL, append for Hive, create for files]
    #[arg(long)]
    mode: Option<String>,
    /// The primary key of the MySQL table, for when the job creates it
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    key: Vec<String>,
    #[arg(hide = true)]
    strays: Vec<String>,
}

pub fn init(arguments: &Arguments) -> Result<()> {
    // Not left to the parser, whose error would repeat what may be a password.
    let advice = "put a pattern, or a path with spaces, in quotes";
    ensure!(arguments.strays.is_empty(), "name one source and one target; {advice}");
    let out = &arguments.out;
    let is_printed = out.as_os_str() == "-";
    let is_here = !is_printed && out.parent().is_some_and(|folder| ["", "."].map(Path::new).contains(&folder));
    let source = Location::parse(&arguments.source, is_here).map_err(|cause| cause.within("the source"))?;
    let target = Location::parse(&arguments.target, is_here).map_err(|cause| cause.within("the target"))?;

    let passwords = match (&source, &target) {
        (Location::MySql { .. }, Location::MySql { .. }) => ["SOURCE_PASSWORD", "TARGET_PASSWORD"],
        _ => ["MYSQL_PASSWORD"; 2],
    };
    let needed = [&source, &target].into_iter().zip(passwords);
    let needed =
        needed.filter(|(location, _)| matches!(location, Location::MySql { .. })).map(|(_, variable)| variable);
    let needed = Vec::from_iter(needed).join(" and ");

    let mut job = JobText::default();
    job.comment("A rowferry job. `rowferry check` shows what it would do, and `rowferry run` does it.");
    job.comment("A string may hold ${name}, which -D name=VALUE or the environment fills in.");
    if !needed.is_empty() {
        job.comment(&format!("It holds no password: set {needed}."));
    }
    reader(&mut job, &source, passwords[0], arguments)?;
    job.heading("# [[transformer]]");
    job.suggest("plugin", "\"map\"", "changes rows on their way, in SQL");
    job.suggest("filter", "\"amount > 0\"", "");
    job.suggest("set", "{ city = \"upper(city)\" }", "");
    writer(&mut job, &target, passwords[1], arguments)?;
    job.heading("[settings]");
    job.suggest("time_zone", "\"UTC\"", "between wall clocks and instants; never the machine's");
    job.suggest("max_rejects", "0", "bad rows to tolerate, or a share such as \"0.1%\"");
    job.suggest("memory", "\"512MiB\"", "for the whole run, whatever the table's size");

    if is_printed {
        return print(&job.0);
    }
    store(&job.0, out, arguments.force)?;
    let first = if needed.is_empty() { String::new() } else { format!("set {needed}, and ") };
    let name = out.to_string_lossy();
    tracing::info!("Wrote {name}. Next, {first}try: rowferry check {}", shlex::try_quote(&name).unwrap_or_default());
    Ok(())
}

fn store(job: &str, path: &Path, replaces: bool) -> Result<()> {
    let file = if replaces { File::create(path) } else { File::create_new(path) };
    let path = path.display();
    file.and_then(|mut file| file.write_all(job.as_bytes())).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => error!("{path} exists; name another file with --out, or replace it with --force"),
        _ => error!("cannot write {path}: {cause}"),
    })
}

fn reader(job: &mut JobText, source: &Location, password: &str, arguments: &Arguments) -> Result<()> {
    let takes_format = matches!(source, Location::Files { .. });
    ensure!(takes_format || arguments.from_format.is_none(), "--from-format is only for a source that is a path");
    job.heading("[reader]");
    name_table(job, source, password);
    match source {
        Location::MySql { .. } => job.suggest("where", "\"created_at >= '${day}'\"", "a condition in SQL"),
        Location::Hive { .. } => job.suggest("partitions", "\"dt = '${day}'\"", "a condition on the partition columns"),
        Location::Files { path, local } => {
            refuse_unsupported(path, local.as_deref(), arguments.from_format, "read", "--from-format")?;
            let sample = local.as_deref().and_then(format::first_file);
            let seen = || Format::of_name(path).or_else(|| Format::of_file(sample.as_deref()?));
            let known = arguments.from_format.or_else(seen);
            let format = known.unwrap_or(Format::Orc);
            let remark = if known.is_none() { "a guess; or parquet, text or jsonl" } else { "" };
            job.set("plugin", &text(format.plugin()), remark);
            job.set("path", &text(path), "a file, a folder or a pattern");
            if sample.as_deref().is_some_and(format::is_transactional) {
                job.set("as_table", "true", "it is transactional; only its metastore knows of aborted writes");
                job.suggest("snapshot", "\"all\"", "with no metastore: every write counts, even an aborted one");
            }
            if let Some(dialect) = format.dialect() {
                job.set("dialect", &text(dialect), "with a header line; see `rowferry plugin inspect text`");
            }
            job.suggest("columns", "[\"id bigint\", \"name string\"]", "names and types, by position");
            job.suggest("partition_columns", "[\"dt date\"]", "from folders such as dt=2024-01-31");
        }
        Location::Generate => {
            job.set("plugin", &text("generate"), "");
            job.set("rows", "100", "");
        }
        Location::Print => return Err(error!("print is only a target; for a folder of that name, write ./print")),
    }
    Ok(())
}

fn writer(job: &mut JobText, target: &Location, password: &str, arguments: &Arguments) -> Result<()> {
    let (is_mysql, is_print) = (matches!(target, Location::MySql { .. }), matches!(target, Location::Print));
    let takes_format = is_print || matches!(target, Location::Files { .. });
    ensure!(is_mysql || arguments.key.is_empty(), "--key is only for a target in MySQL");
    ensure!(!is_print || arguments.mode.is_none(), "print has no --mode");
    ensure!(takes_format || arguments.to_format.is_none(), "--to-format is only for a target that is a path, or print");
    let set_mode = |job: &mut JobText, usual: &str, modes: &[&str]| -> Result<()> {
        let choices = Vec::from_iter(modes.iter().map(|&mode| (mode, mode)));
        let mode = choice("--mode", arguments.mode.as_deref().unwrap_or(usual), &choices)?;
        let others = Vec::from_iter(modes.iter().copied().filter(|other| *other != mode));
        job.set("mode", &text(mode), &format!("or {}", others.join(", ")));
        Ok(())
    };
    let file_modes = export::files::MODES.map(|(name, _)| name);

    job.heading("[writer]");
    name_table(job, target, password);
    match target {
        Location::MySql { .. } => {
            set_mode(job, "insert", &MODES.map(|(name, _)| name))?;
            job.set("create_table", "true", "if it is missing, from the source's columns");
            match &arguments.key[..] {
                [] => job.suggest("primary_key", "[\"id\"]", "of a table that is created"),
                key => job.set("primary_key", &list(key), "of a table that is created"),
            }
        }
        Location::Hive { .. } => {
            // So that a first try loses nothing.
            set_mode(job, "append", &file_modes)?;
            job.suggest("partition", "{ dt = \"${day}\" }", "partition columns with one value for all rows");
        }
        Location::Files { path, local } => {
            ensure!(!path.contains('*'), "the target cannot be a pattern; name a folder or a file");
            refuse_unsupported(path, local.as_deref(), arguments.to_format, "write", "--to-format")?;
            let is_folder = local.as_ref().is_some_and(|path| path.is_dir());
            let named = Format::of_name(path).filter(|_| !is_folder);
            let has_ending = || format::compression(path).is_some() || path.to_lowercase().ends_with(".zip");
            ensure!(
                named.is_some() || is_folder || !has_ending(),
                "the target's name tells no format; end it like .csv or .csv.gz, or with / for a folder"
            );
            let format = arguments.to_format.or(named).unwrap_or(Format::Parquet);
            job.set("plugin", &text(format.plugin()), "");
            format.dialect().into_iter().for_each(|dialect| job.set("dialect", &text(dialect), ""));
            if named.is_none() {
                job.set("path", &text(path), "a folder, which is made if it is missing");
                set_mode(job, "create", &file_modes)?;
                job.suggest("partition_by", "[\"dt\"]", "into folders such as dt=2024-01-31");
                return Ok(());
            }
            job.set("file", &text(path), "exactly one; path, in its place, names a folder");
            if let Some(compression) = format::compression(path) {
                let is_columnar = matches!(format, Format::Orc | Format::Parquet);
                ensure!(!is_columnar, "ORC and Parquet compress within the file; end its name with .orc or .parquet");
                job.set("compression", &text(compression), "");
            }
            set_mode(job, "create", &["create", "overwrite"])?;
        }
        Location::Print => {
            let format = arguments.to_format.unwrap_or(Format::Jsonl);
            job.set("plugin", &text("print"), "");
            job.set("format", &text(format.plugin()), "");
            format.dialect().into_iter().for_each(|dialect| job.set("dialect", &text(dialect), ""));
            job.suggest("limit", "20", "how many rows to show");
        }
        Location::Generate => {
            return Err(error!("generate is only a source; for a folder of that name, write ./generate"));
        }
    }
    Ok(())
}

fn refuse_unsupported(path: &str, local: Option<&Path>, stated: Option<Format>, verb: &str, flag: &str) -> Result<()> {
    match Format::unsupported(path).filter(|_| stated.is_none() && !local.is_some_and(Path::is_dir)) {
        Some(extension) => Err(error!(
            "rowferry cannot {verb} .{extension} files; use .csv, which spreadsheets take too, or .tsv, .jsonl, .orc \
             or .parquet. If the name misleads, give {flag}"
        )),
        None => Ok(()),
    }
}

/// The keys that a reader and a writer of a table share. `password` is a variable's name.
fn name_table(job: &mut JobText, location: &Location, password: &str) {
    match location {
        Location::MySql { user, database_at, table } => {
            job.set("plugin", &text("mysql"), "");
            // The parts are percent-encoded, so they need no escaping here.
            job.set("url", &format!("\"mysql://{user}:${{{password}}}@{database_at}\""), "");
            job.set("table", &text(table), "");
        }
        Location::Hive { metastores, table } => {
            job.set("plugin", &text("hive"), "");
            job.set("metastore", &if let [one] = &metastores[..] { text(one) } else { list(metastores) }, "");
            job.set("table", &text(table), "");
        }
        Location::Files { .. } | Location::Generate | Location::Print => {}
    }
}
