//! DataX jobs, through `launchers/datax.py` as a scheduler starts them.

mod converting;
mod corrections;
mod dirty;
mod files;
mod launcher;
mod order;
mod recorded;
mod stopping;
mod tables;

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Database, Outcome, Workspace, repository};

const URL: &str = "jdbc:mysql://${host}:${port}/${db}?useSSL=false";

fn fixture(path: &str) -> PathBuf {
    repository("tests/fixtures/datax").join(path)
}

/// A job with one channel, and no `errorLimit`.
fn job(reader: Value, writer: Value) -> Value {
    json!({ "job": { "setting": { "speed": { "channel": 1 } }, "content": [{ "reader": reader, "writer": writer }] } })
}

fn with_setting(mut job: Value, key: &str, value: Value) -> Value {
    job["job"]["setting"][key] = value;
    job
}

fn with_no_limit(job: Value) -> Value {
    with_setting(job, "errorLimit", json!({ "percentage": 1 }))
}

fn with_step(mut job: Value, name: &str, column: usize, paras: &[&str]) -> Value {
    let step = json!({ "name": name, "parameter": { "columnIndex": column, "paras": paras } });
    job["job"]["content"][0]["transformer"] = json!([step]);
    job
}

/// `more` goes over its `usual` parameters.
fn plugin(name: &str, mut usual: Value, more: Value) -> Value {
    usual.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "name": name, "parameter": usual })
}

/// The first columns of a file, with these types.
fn typed(types: &[&str]) -> Value {
    types.iter().enumerate().map(|(index, name)| json!({ "index": index, "type": name })).collect()
}

/// Of the workspace's folder `in`.
fn txtfilereader(types: &[&str], more: Value) -> Value {
    plugin("txtfilereader", json!({ "path": ["${dir}/in"], "column": typed(types) }), more)
}

fn hdfsreader(file_type: &str, path: impl Into<PathBuf>, more: Value) -> Value {
    plugin(
        "hdfsreader",
        json!({ "defaultFS": "${fs}", "path": path.into(), "fileType": file_type, "column": ["*"] }),
        more,
    )
}

fn mysqlreader(table: &str, more: Value) -> Value {
    let connection = json!([{ "jdbcUrl": [URL], "table": [table] }]);
    let usual = json!({ "username": "${user}", "password": "${password}", "column": ["*"], "connection": connection });
    plugin("mysqlreader", usual, more)
}

fn mysqlwriter(table: &str, more: Value) -> Value {
    let connection = json!([{ "jdbcUrl": URL, "table": [table] }]);
    let usual = json!({ "username": "${user}", "password": "${password}", "column": ["*"], "connection": connection });
    plugin("mysqlwriter", usual, more)
}

fn hdfswriter(file_type: &str, columns: &[(&str, &str)], more: Value) -> Value {
    let columns = Vec::from_iter(columns.iter().map(|(name, hive_type)| json!({ "name": name, "type": hive_type })));
    let usual = json!({
        "defaultFS": "${fs}", "path": "${out}", "fileName": "part", "fileType": file_type, "fieldDelimiter": "|",
        "writeMode": "truncate", "column": columns,
    });
    plugin("hdfswriter", usual, more)
}

/// To the workspace's folder `out`, with `|` between the values.
fn txtfilewriter(more: Value) -> Value {
    let usual = json!({ "path": "${out}", "fileName": "part", "writeMode": "truncate", "fieldDelimiter": "|" });
    plugin("txtfilewriter", usual, more)
}

/// A workspace and a database, and the variables that lead a job to them.
struct Site {
    work: Workspace,
    db: Database,
    variables: Vec<(String, String)>,
}

impl Site {
    fn new(schema: &str) -> Self {
        let (work, db) = (Workspace::new(), Database::new(schema));
        let [dir, out] = ["", "out"].map(|name| work.path(name).display().to_string());
        let (name, port) = (db.name.clone(), db.port.to_string());
        let mut site = Self { work, db, variables: Vec::new() };
        site.set(&[("fs", "file:///"), ("dir", &dir), ("out", &out), ("host", "127.0.0.1"), ("port", &port)]);
        site.set(&[("db", &name), ("user", &name), ("password", Database::PASSWORD)]);
        site
    }

    fn set(&mut self, variables: &[(&str, &str)]) {
        self.variables.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    }

    /// With its variables in `-p`, as DolphinScheduler passes them.
    fn command(&self, job: &str) -> Command {
        let params = Vec::from_iter(self.variables.iter().map(|(name, value)| format!("-D{name}='{value}'")));
        launcher(&self.work, &["--jvm=-Xms1G -Xmx1G", "-p", &params.join(" "), job])
    }

    fn start(&self, job: &Value) -> Child {
        self.work.write("job.json", format!("{job:#}"));
        self.command("job.json").spawn().unwrap()
    }

    fn launch(&self, job: &Value) -> Outcome {
        finish(&self.work, self.start(job))
    }

    /// `rowferry ARGUMENTS`, with its variables.
    fn rowferry(&self, arguments: &[&str]) -> Outcome {
        let variables = self.variables.iter().map(|(name, value)| format!("-D{name}={value}"));
        self.work.execute(self.work.command(arguments).args(variables))
    }

    fn files_written(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.work.path("out")).into_iter().flatten().map(|entry| entry.unwrap());
        let is_data = |entry: &std::fs::DirEntry| !entry.file_name().to_string_lossy().starts_with(['.', '_']);
        entries.filter(is_data).map(|entry| entry.path()).collect()
    }

    /// Sorted.
    fn lines_written(&self) -> Vec<String> {
        let text = String::from_iter(self.files_written().iter().map(|path| std::fs::read_to_string(path).unwrap()));
        sorted(text.lines())
    }
}

fn sorted(lines: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines.into_iter().map(Into::into));
    lines.sort();
    lines
}

fn launcher(work: &Workspace, arguments: &[&str]) -> Command {
    let mut command = python(work);
    command.arg(repository("launchers/datax.py")).args(arguments);
    command
}

/// In the workspace's environment.
fn python(work: &Workspace) -> Command {
    let (model, mut command) = (work.command(&[]), Command::new("python3"));
    command.env("ROWFERRY_BIN", model.get_program());
    command.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(work.path("")).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The launcher logs to stdout, which then also stands where an outcome looks for phrases.
fn finish(work: &Workspace, child: Child) -> Outcome {
    let outcome = work.finish(child);
    assert_eq!(outcome.stderr, "");
    assert!(!outcome.stdout.contains("hunter2"), "{}", outcome.stdout);
    Outcome { stderr: outcome.stdout.clone(), ..outcome }
}

/// The rows read and the dirty ones, from the summary.
#[track_caller]
fn totals(outcome: &Outcome) -> [u64; 2] {
    ["读出记录总数", "读写失败总数"].map(|label| {
        let line = outcome.stdout.lines().find(|line| line.starts_with(label)).expect(&outcome.stdout);
        line.rsplit(' ').next().unwrap().parse().unwrap()
    })
}
