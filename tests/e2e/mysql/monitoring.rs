//! Logs as JSON, and metrics.

use std::io::{BufRead, BufReader};

use serde_json::Value;

use super::interrupting::{SMALL_STEPS, hold};
use super::{TABLE, people};
use crate::support::{Database, Fate, Workspace};

#[test]
fn every_line_of_a_json_log_is_an_object_and_the_summary_has_the_report() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let run =
        || work.execute(work.job_command("run", &(people(&work, 0..3) + &db.writer(""))).arg("--log-format=json"));
    let lines = |stderr: &str| Vec::from_iter(stderr.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let outcome = run().succeeds();
    let last = lines(&outcome.stderr).pop().unwrap();
    assert_eq!([&last["level"], &last["job"]], ["info", "job"]);
    assert_eq!(last["report"], outcome.report);
    humantime::parse_rfc3339(last["time"].as_str().unwrap()).unwrap();

    let last = lines(&run().fails(&[]).stderr).pop().unwrap();
    assert!(last["level"] == "error" && last["message"].as_str().unwrap().contains("Duplicate entry"), "{last}");
}

#[test]
fn metrics_show_a_run_while_it_lasts() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let settings = format!("{SMALL_STEPS}state_table = ''\nmetrics_address = '127.0.0.1:0'");
    let job = "name = 'a \"b\"'\n".to_owned() + &people(&work, 0..50) + &db.writer(&settings);
    let mut held = hold(&work, &db, &job, 3, |statement| {
        statement.text.starts_with("LOAD DATA") || statement.text.contains("`.`t` (")
    });
    let mut log = BufReader::new(held.child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    let url = log.find_map(|line| Some(line.strip_prefix("metrics are at ")?.to_owned())).unwrap();
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    let text = agent.get(&url).call().unwrap().body_mut().read_to_string().unwrap();
    for line in [
        r#"rows_read_total{name="a \"b\""} 50"#,
        r#"rows_written_total{name="a \"b\""} 20"#,
        r#"phase="writing"}"#,
        r#"plugin="mysql"}"#,
    ] {
        assert!(text.contains(line), "{text}");
    }
    held.release.send(Fate::Pass).unwrap();
    assert!(held.child.wait().unwrap().success());
}
