//! What users stored with a release opens in this one. See `fixtures/released`.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::examples::run_every_job;
use crate::support::{Database, Workspace, environment};

const FIRST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/released/d77b9ca");

fn copy_of(release: &str) -> Workspace {
    let work = Workspace::new();
    for file in WalkDir::new(release).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        work.copy(file.path(), file.path().strip_prefix(release).unwrap().to_str().unwrap());
    }
    work
}

#[test]
fn an_unfinished_run_and_a_plan_of_version_1_go_on() {
    let (work, db) = (copy_of(FIRST), Database::new("DO 0"));
    // The database's name is part of each job's identity.
    db.execute("DROP DATABASE IF EXISTS rowferry_released; CREATE DATABASE rowferry_released; USE rowferry_released");
    db.execute(&std::fs::read_to_string(work.path("database.sql")).unwrap());
    db.execute("UPDATE _rowferry_progress SET updated_at = UTC_TIMESTAMP()");
    let run = |arguments: &[&str]| {
        let mut command = work.command(arguments);
        work.execute(command.arg("--report=report.json").env("server", environment("ROWFERRY_TEST_MYSQL"))).succeeds()
    };
    assert_eq!(run(&["run", "sorted.toml"]).counts(["rows_resumed", "rows_written", "rows_rejected"]), [29, 99, 1]);
    assert_eq!(run(&["run", "divided.toml", "--plan=plan.json", "--worker=0/1"]).counts(["rows_resumed"]), [30]);
    assert_eq!(run(&["finish", "divided.toml", "--plan=plan.json"]).counts(["rows_written"]), [100]);
    for table in ["sorted", "divided"] {
        assert_eq!(db.value(&format!("SELECT COUNT(*), COUNT(DISTINCT id) FROM {table}")), "100|100");
    }
    db.execute("DROP DATABASE rowferry_released");
}

#[test]
fn the_example_jobs_of_the_first_release_run() {
    run_every_job(&Path::new(FIRST).join("examples"));
}

#[test]
fn a_journal_of_version_1_is_undone() {
    let work = copy_of(FIRST);
    let home = work.path("out/.rowferry-publishing").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::File::open(home).unwrap().set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
    work.execute(&mut work.command(&["run", "append.toml", "-Drows=2"])).exits(0, &["is as it was before"]);
    let ids = work.preview("[reader]\nplugin = 'jsonl'\npath = 'out'").succeeds().rows();
    assert_eq!(Vec::from_iter(ids.iter().map(|row| &row["id"])), [1, 2]);
}

#[test]
fn a_plugin_that_was_built_on_wit_1_0_0_runs() {
    let (work, mut component) = (copy_of(FIRST), Vec::new());
    let packed = std::fs::File::open(work.path("email-domain.wasm.gz")).unwrap();
    flate2::read::GzDecoder::new(packed).read_to_end(&mut component).unwrap();
    work.write("plugins/email-domain.wasm", component);
    work.write("people.csv", "email\nada@Example.org\n");
    let job =
        "[reader]\nplugin = 'text'\npath = 'people.csv'\n[[transformer]]\nplugin = 'email-domain'\ncolumn = 'email'";
    assert!(work.preview(job).succeeds().stdout.contains("\"example.org\""));
}
