//! `launchers/spark.py`, on real Spark.

use std::fs::{File, read_to_string};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::session::Session;
use crate::support::{Database, Outcome, Workspace, binary, environment, plugin, signal, wait_until};

/// A `spark-submit` of `jobs/job.toml`, by a user with no home, whose password is in the environment.
struct Submission<'a> {
    work: &'a Workspace,
    child: Child,
}

impl<'a> Submission<'a> {
    fn new(work: &'a Workspace, version: &str, sparks: &str, ours: &str) -> Self {
        let mut command = Command::new(environment(&format!("ROWFERRY_TEST_SPARK_{version}")));
        for (name, value) in work.command(&[]).get_envs() {
            command.env(name, value.unwrap_or_default());
        }
        command.env("HOME", "/dev/null/home").env("TMPDIR", work.path("")).env("DB_PASSWORD", Database::PASSWORD);
        // Executors on one machine would inherit the right one.
        command.args(["--conf", "spark.executorEnv.DB_PASSWORD=wrong"]).args(sparks.split_whitespace());
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../launchers/spark.py")).args(ours.split_whitespace());
        command.args(["jobs/job.toml", "--report", "report.json", "--rowferry", &binary()]);
        let log = File::create(work.path("spark.log")).unwrap();
        command.current_dir(work.path("")).stdout(log.try_clone().unwrap()).stderr(log);
        Self { work, child: command.spawn().unwrap() }
    }

    fn log(&self) -> String {
        read_to_string(self.work.path("spark.log")).unwrap()
    }

    /// With more patience than `wait_until`, since several JVMs must start.
    #[track_caller]
    fn wait_until(&mut self, mut is_so: impl FnMut(&mut Child) -> bool) {
        let started = Instant::now();
        loop {
            let has_ended = self.child.try_wait().unwrap().is_some();
            if is_so(&mut self.child) {
                return;
            }
            assert!(!has_ended && started.elapsed() < Duration::from_secs(200), "{}", self.log());
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn outcome(mut self) -> Outcome {
        self.wait_until(|child| child.try_wait().unwrap().is_some());
        let report = serde_json::from_str(&read_to_string(self.work.path("report.json")).unwrap_or_default());
        let (code, stderr) = (self.child.wait().unwrap().code(), self.log());
        assert!(!stderr.contains("hunter2"), "{stderr}");
        Outcome { code, stdout: String::new(), stderr, report: report.unwrap_or_default() }
    }
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            signal(self.child.id(), "TERM");
            self.child.wait().unwrap();
        }
    }
}

/// Empty once the process has ended.
fn command_line(process: u32) -> String {
    read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default()
}

fn parent(process: u32) -> Option<u32> {
    let status = read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}

fn ancestors(process: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(parent(process), |&up| parent(up))
}

/// The processes below `ancestor` that have `word` in their command lines.
fn descendants(ancestor: u32, word: &str) -> Vec<u32> {
    let all = std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let is_below = |&process: &u32| ancestors(process).any(|up| up == ancestor);
    all.filter(|&process| command_line(process).contains(word)).filter(is_below).collect()
}

fn writer(db: &Database, more: &str) -> String {
    Database::writer_at(&format!("mysql://{0}:${{DB_PASSWORD}}@127.0.0.1:{1}/{0}", db.name, db.port), more)
}

fn shares(report: &Value) -> &[Value] {
    report["shares"].as_array().unwrap()
}

#[test]
fn the_launcher_ships_what_a_job_names() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/spark/shipped_files.py");
    let output = Command::new("python3").args(["-B", script]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_transactional_table_arrives_whole_though_an_executor_is_killed() {
    let mut hive = Session::new("2_3");
    hive.run(
        "CREATE TABLE t (id int, name string) CLUSTERED BY (id) INTO 3 BUCKETS STORED AS ORC \
             TBLPROPERTIES ('transactional'='true')
         INSERT INTO t SELECT id, concat('n', id) FROM (SELECT posexplode(split(space(2999), ' ')) AS (id, blank)) ids
         UPDATE t SET name = 'changed' WHERE id % 10 = 1
         DELETE FROM t WHERE id % 10 = 2",
    );
    let reader = hive.reader("t", "");
    drop(hive);

    let work = Workspace::new();
    let db = Database::new("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, tag TEXT); CREATE TABLE log (step TEXT)");
    work.copy(plugin("map"), "data/rowferry/plugins/tagger.wasm");
    let tagger = "[[transformer]]\nplugin = 'tagger'\nconstants = { tag = '${day} ${UNSET:sql:-default}' }\n";
    let more = "pre_sql = \"INSERT INTO log VALUES ('pre')\"\npost_sql = 'INSERT INTO log SELECT COUNT(*) FROM t'\n\
                [settings]\ntransaction_rows = 100\nchannels = 1";
    work.write("jobs/job.toml", reader + tagger + &writer(&db, more));
    work.write("events/.keep", "");

    // The share with this row stops halfway.
    let rival = db.rival();
    rival.execute("BEGIN; INSERT INTO t (id) VALUES (1500)");
    let sparks = "--master local-cluster[2,1,512] --conf spark.executorEnv.UNSET=executors \
                  --conf spark.eventLog.enabled=true --conf spark.eventLog.dir=events";
    let mut spark = Submission::new(&work, "3_0", sparks, "--workers 3 -D day=monday");
    let blocked = "SELECT 1 FROM performance_schema.data_locks WHERE object_schema = DATABASE() \
                   AND object_name = 't' AND lock_status = 'WAITING'";
    let mut workers = Vec::new();
    spark.wait_until(|child| {
        let is_blocked = !db.rows(blocked).is_empty();
        workers = descendants(child.id(), "--worker\0");
        is_blocked && workers.len() == 1
    });
    let (worker, executors) = (workers[0], descendants(spark.child.id(), "CoarseGrainedExecutorBackend"));
    assert!(executors.len() >= 2, "{}", spark.log());
    let executor = ancestors(worker).find(|process| executors.contains(process)).unwrap();
    assert!(!command_line(worker).contains("hunter2"));
    signal(executor, "KILL");
    wait_until("the worker has gone with its executor", || command_line(worker).is_empty());
    rival.execute("ROLLBACK");

    let outcome = spark.outcome().succeeds();
    assert_eq!(outcome.counts(["rows_read", "rows_written"]), [2700, 2700]);
    let resumed = Vec::from_iter(shares(&outcome.report).iter().filter(|share| share["resumed"] == true));
    assert!(resumed.len() == 1 && resumed[0]["attempts"] != 1 && resumed[0]["rows_resumed"] != 0, "{resumed:?}");
    let totals = "SELECT COUNT(*), SUM(name = 'changed'), SUM(id % 10 = 2), GROUP_CONCAT(DISTINCT tag) FROM t";
    assert_eq!(db.value(totals), "2700|300|0|monday default");
    assert_eq!(db.rows("SELECT * FROM log ORDER BY 1"), ["2700", "pre"]);
    let mut verify = work.command(&["verify", "jobs/job.toml", "-D", "day=monday"]);
    work.execute(verify.env("DB_PASSWORD", Database::PASSWORD)).succeeds();

    let events = std::fs::read_dir(work.path("events")).unwrap().map(|file| std::fs::read(file.unwrap().path()));
    let events = String::from_iter(events.map(|bytes| String::from_utf8_lossy(&bytes.unwrap()).into_owned()));
    assert!(events.contains("ExecutorLostFailure") && !events.contains("hunter2"));
}

#[test]
fn refusals_failures_and_bad_rows_reach_the_driver_of_an_old_spark() {
    let work = Workspace::new();
    let db = Database::new("CREATE TABLE t (id INT, `名` VARCHAR(4)); INSERT INTO t VALUES (0, 'old')");
    work.write("rows/a", format!("{}\n", json!([1, "one"])));
    work.write("rows/b", format!("{}\n{}\n", json!([2, "two"]), json!([3, "far too long"])));
    work.copy(plugin("lines"), "shared/行.wasm");
    work.write("jobs/site/.keep", "");
    let reader = format!(
        "[reader] # the rows' folder is not shipped\nplugin = '../${{folder}}/行.wasm'\npath = {:?}\n\
         columns = ['id int', '名 string']\nhadoop_conf_dir = \"site\"\n",
        work.path("rows")
    );
    let more = "pre_sql = 'DELETE FROM t'\n[settings]\nmax_rejects = '${bad:-0}'\nreject_file = 'out/bad.jsonl'";
    work.write("jobs/job.toml", reader + &writer(&db, more));
    let submit = |sparks, ours| Submission::new(&work, "2_4", sparks, ours).outcome();

    let refused = submit("--master local --conf spark.executorEnv.XDG_CACHE_HOME=", "--workers 2 -D folder=none");
    assert_eq!(refused.refuses(&["failed its check", "none/行.wasm"]).report["status"], "failed");
    assert_eq!(db.rows("SELECT * FROM t"), ["0|old"]);

    let failed = submit("--master local[2,2]", "--workers 2 -D folder=shared").fails(&["the same command goes on"]);
    assert!(failed.report["error"].as_str().unwrap().contains("名"), "{}", failed.report);
    let mut ends = Vec::from_iter(shares(&failed.report).iter().map(|it| json!([it["exit_code"], it["attempts"]])));
    ends.sort_by_key(Value::to_string);
    assert_eq!(ends, [json!([0, 1]), json!([1, 2])]);

    let outcome = submit("--master local[2]", "--workers 2 -D folder=shared -D bad=1 --rejects kept").succeeds();
    assert_eq!(outcome.counts(["rows_read", "rows_written", "rows_rejected"]), [3, 2, 1]);
    assert_eq!(db.rows("SELECT * FROM t ORDER BY id"), ["1|one", "2|two"]);
    let kept = shares(&outcome.report).iter().find_map(|share| share["reject_file"].as_str()).unwrap();
    assert!(kept.contains("/kept/") && read_to_string(kept).unwrap().contains("far too long"), "{kept}");
}
