//! `rowferry plugin`

mod scaffold;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use comfy_table::{Table, presets};
use rowferry_core::{Error, Result, ensure, error};
use rowferry_sandbox::{Plugin, catalog};

use super::schema::{Group, host_groups, kind_of_value};
use crate::cli::console::{print, printable, write_out};
use crate::cli::{exit::Failure, job_arguments::JobArguments};
use crate::conformance::run_tests;
use crate::registry::{self, local_sandbox};

#[derive(Subcommand)]
pub enum Command {
    /// Lists the plugins that a job in this folder can name
    List,
    /// Shows what a plugin says of itself, and its SHA-256
    Inspect {
        /// A name, or a .wasm file
        plugin: String,
    },
    /// Checks a .wasm file, and copies it to where this user's jobs find it by name
    Install {
        /// The .wasm file
        file: PathBuf,
        /// Replaces an installed plugin of that name
        #[arg(long)]
        force: bool,
    },
    /// Makes a Rust project for a new plugin, in a folder of that name
    New {
        /// Small letters, digits, - and _
        name: String,
        #[arg(long, value_enum, default_value = "transformer")]
        kind: scaffold::Kind,
    },
    /// Checks that a plugin keeps the interface's rules
    Test {
        /// A name, or a .wasm file
        plugin: String,
        /// A job that gives it settings and rows. Nothing is written to the job's target
        #[arg(long)]
        job: Option<PathBuf>,
        /// Sets the job's ${NAME}
        #[arg(short = 'D', value_name = "NAME=VALUE", requires = "job")]
        variables: Vec<String>,
    },
}

pub fn plugin(command: Command) -> Result<(), Failure> {
    match command {
        Command::List => list()?,
        Command::Inspect { plugin } => print(&describe(&local_sandbox()?.load_alone(&plugin)?))?,
        Command::Install { file, force } => install(&file, force)?,
        Command::New { name, kind } => print(&scaffold::create(&name, kind)?)?,
        Command::Test { plugin, job, variables } => {
            test(&plugin, job.map(|job| JobArguments { job, variables, strays: Vec::new() }))?
        }
    }
    Ok(())
}

fn list() -> Result<()> {
    let (sandbox, mut table) = (local_sandbox()?, Table::new());
    table.load_style(presets::NOTHING).set_header(["NAME", "VERSION", "KIND", "FROM", "SUMMARY"]);
    for name in sandbox.catalog.names() {
        match sandbox.load_alone(&name) {
            Ok(plugin) => {
                let (about, kind) = (&plugin.about, plugin.interface().name());
                table.add_row([&name, &about.version, kind, &plugin.file.origin(), &about.summary].map(printable));
            }
            Err(cause) => tracing::warn!("{cause}"),
        }
    }
    print(&(table.trim_fmt() + "\n"))
}

fn describe(plugin: &Plugin) -> String {
    let about = &plugin.about;
    let facts = [
        ("name", about.name.as_str()),
        ("version", &about.version),
        ("kind", plugin.interface().name()),
        ("summary", &about.summary),
        ("from", &plugin.file.origin()),
        ("sha256", &plugin.file.sha256),
    ];
    let facts = facts.map(|(label, text)| format!("{label:<8} {}\n", printable(text))).concat();
    let own = Group::of_plugin("", None, plugin);
    let hosts = host_groups(plugin.interface());
    let tables = [("setting", std::slice::from_ref(&own)), ("key of the host", &hosts[..])];
    facts + &tables.map(|(heading, groups)| describe_keys(heading, groups, plugin)).concat()
}

fn describe_keys(heading: &str, groups: &[Group], plugin: &Plugin) -> String {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header([heading, "type", "meaning"]);
    for group in groups {
        for (key, schema) in &group.keys {
            let is_file = plugin.about.settings.get(key).is_some_and(|own| own["format"] == "text-file");
            let kind = if is_file { "path of a file that it reads".to_owned() } else { kind_of_value(schema) };
            let need = if group.required.contains(key) { ", required" } else { "" };
            let meaning = schema["description"].as_str().unwrap_or_default();
            table.add_row([key.as_str(), &(kind + need), meaning].map(printable));
        }
    }
    if table.is_empty() { String::new() } else { format!("\n{table}\n") }
}

fn install(file: &Path, force: bool) -> Result<()> {
    let plugin = local_sandbox()?.load_alone(&Path::new(".").join(file).to_string_lossy())?;
    let (name, folder) = (&plugin.about.name, catalog::users_folder()?);
    registry::catalog(Path::new("")).check_new_name(name).map_err(|cause| cause.within(file.display()))?;
    let target = folder.join(format!("{name}.wasm"));
    let is_free = force || !std::fs::read(&target).is_ok_and(|installed| installed != plugin.file.bytes);
    ensure!(is_free, "another {name} is installed as {}; to replace it, add --force", target.display());
    // Under another name first, so that a job that starts meanwhile finds a whole file.
    let copy = || {
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(&folder)?;
        file.write_all(&plugin.file.bytes)?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    copy().map_err(|cause| error!("cannot write {}: {cause}", target.display()))?;
    let (place, sha256) = (target.display(), &plugin.file.sha256);
    print(&format!("Installed {place}. In a job:\n\n  plugin = \"{name}\"\n  sha256 = \"{sha256}\"   # optional\n"))
}

fn test(name: &str, job: Option<JobArguments>) -> Result<(), Failure> {
    // A job's own paths start at its file.
    let name = match catalog::is_path(name) {
        true => std::path::absolute(name).map_err(Error::new)?.display().to_string(),
        false => name.to_owned(),
    };
    let results = run_tests(&name, job.map(|job| job.load()).transpose()?)?;
    let line = |(rule, result): &(&str, Result<()>)| match result {
        Ok(()) => format!("ok      {rule}\n"),
        Err(cause) => format!("FAILED  {rule}: {}\n", printable(&cause.to_string())),
    };
    write_out(&String::from_iter(results.iter().map(line))).map_err(Failure::while_running)?;
    match results.iter().filter(|(_, result)| result.is_err()).count() {
        0 => Ok(()),
        failed => Err(Failure::while_running(error!("the plugin failed {failed} of {} checks", results.len()))),
    }
}
