//! A folder of a test's own, and the binary run in it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::environment;

/// `ROWFERRY_TEST_BINARY`, or else the one that was built with the tests' own profile.
pub fn binary() -> String {
    std::env::var("ROWFERRY_TEST_BINARY").unwrap_or_else(|_| {
        let tests = std::env::current_exe().unwrap();
        tests.ancestors().nth(2).unwrap().join("rowferry").display().to_string()
    })
}

/// The path of a component: a bundled one, or one of the tests or the examples.
pub fn plugin(name: &str) -> String {
    format!("{}/{name}.wasm", environment("ROWFERRY_TEST_PLUGINS"))
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(process: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn copy(&self, from: impl AsRef<Path>, name: &str) {
        self.write(name, std::fs::read(from).unwrap());
    }

    /// Stores rows, each a JSON array, and gives the four lines of a `[reader]` for them.
    pub fn rows(&self, columns: &[&str], rows: impl IntoIterator<Item = Value>) -> String {
        self.write("rows/part", rows.into_iter().map(|row| format!("{row}\n")).collect::<String>());
        format!("[reader]\nplugin = {:?}\npath = 'rows'\ncolumns = {columns:?}\n", plugin("lines"))
    }

    /// `rowferry ARGUMENTS`, clear of the user's site file, cache, state, plugins and metastore.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("ROWFERRY_CONFIG", "/dev/null").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env("XDG_STATE_HOME", self.path("state")).env("XDG_DATA_HOME", self.path("data"));
        command.env_remove("ROWFERRY_PLUGIN_PATH").env("HIVE_CONF_DIR", self.path("hive-conf"));
        command
    }

    pub fn job_command(&self, verb: &str, job: &str) -> Command {
        self.write("job.toml", job);
        let mut command = self.command(&[verb, "job.toml"]);
        match verb {
            "run" => command.args(["--report", "report.json"]),
            "preview" => command.args(["--format", "jsonl", "--limit", "0"]),
            _ => &mut command,
        };
        command
    }

    pub fn start(&self, job: &str) -> Child {
        self.job_command("run", job).spawn().unwrap()
    }

    /// A preview that has begun to print, and stalls once its pipe is full. Its first byte is gone.
    #[track_caller]
    pub fn stalled_preview(&self, job: &str) -> Child {
        let mut child = self.job_command("preview", job).spawn().unwrap();
        if child.stdout.as_mut().unwrap().read_exact(&mut [0]).is_err() {
            panic!("it printed no row: {}", self.finish(child).stderr);
        }
        child
    }

    pub fn finish(&self, child: Child) -> Outcome {
        let output = child.wait_with_output().unwrap();
        let report = std::fs::read(self.path("report.json")).unwrap_or_default();
        let outcome = Outcome {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: serde_json::from_slice(&report).unwrap_or_default(),
        };
        assert!(!outcome.stderr.contains("panicked at"), "{}", outcome.stderr);
        outcome
    }

    pub fn execute(&self, command: &mut Command) -> Outcome {
        self.finish(command.spawn().unwrap())
    }

    pub fn run(&self, job: &str) -> Outcome {
        self.finish(self.start(job))
    }

    pub fn check(&self, job: &str) -> Outcome {
        self.execute(&mut self.job_command("check", job))
    }

    pub fn verify(&self, job: &str) -> Outcome {
        self.execute(&mut self.job_command("verify", job))
    }

    /// Of all rows, as JSON lines.
    pub fn preview(&self, job: &str) -> Outcome {
        self.execute(&mut self.job_command("preview", job))
    }
}

pub struct Outcome {
    /// None if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub report: Value,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, &[])
    }

    #[track_caller]
    pub fn fails(self, phrases: &[&str]) -> Self {
        self.exits(1, phrases)
    }

    #[track_caller]
    pub fn refuses(self, phrases: &[&str]) -> Self {
        self.exits(2, phrases)
    }

    /// With all of the phrases on stderr.
    #[track_caller]
    pub fn exits(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in:\n{}", self.stderr);
        }
        self
    }

    /// Fields of the report.
    #[track_caller]
    pub fn counts<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        names.map(|name| self.report[name].as_u64().unwrap())
    }

    /// Of a preview.
    pub fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
