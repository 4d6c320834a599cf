//! The examples that read from and write to an outside system.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Database, Service, Workspace, plugin, wait_until};

fn reader(service: &Service) -> String {
    let (plugin, url) = (plugin("http-reader"), &service.url);
    format!(
        "[reader]\nplugin = {plugin:?}\nurl = '{url}/p'\ncolumns = ['id bigint', 'name string']\ngrants.http = '{url}'\n"
    )
}

fn writer(service: &Service) -> String {
    let (plugin, url) = (plugin("http-writer"), &service.url);
    format!("[writer]\nplugin = {plugin:?}\nurl = '{url}/rows'\noutcome_url = '{url}/end'\ngrants.http = '{url}'\n")
}

#[test]
fn pages_from_a_service_land_in_mysql_despite_its_hiccups() {
    let service = Service::new(|request, number| match (request.path.as_str(), number) {
        (_, 0) => Default::default(),
        (_, 2) => ("503 Busy".into(), String::new()),
        ("/p", _) => ("200 OK".into(), r#"{"pages": 2}"#.into()),
        ("/p/0", _) => ("200 OK".into(), r#"[{"id": 9007199254740993, "name": "Ada"}, {"id": "x"}]"#.into()),
        _ => ("200 OK".into(), r#"[{"id": 2, "name": null}]"#.into()),
    });
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id BIGINT KEY, name TEXT)"));
    let job = reader(&service) + &db.writer("[settings]\nmax_rejects = 1");
    let outcome = work.run(&job).exits(0, &["trying again", "status 503"]);
    assert_eq!(outcome.counts(["rows_read", "rows_written", "rows_rejected"]), [3, 2, 1]);
    assert_eq!(db.rows("SELECT * FROM t ORDER BY id"), ["2|NULL", "9007199254740993|Ada"]);
    work.preview(&reader(&service)).fails(&["page 0, row 2, column id: it is not a valid bigint"]);
    let names = reader(&service) + "[[transformer]]\nplugin = 'map'\nselect = ['name']";
    assert_eq!(work.preview(&names).rows(), [json!({"name": "Ada"})]);
}

#[test]
fn a_run_on_a_service_resumes_only_over_the_same_rows() {
    // The first page's name, and whether the second page is to be had.
    let state = Arc::new(Mutex::new(("Ada", false)));
    let its_state = state.clone();
    let service = Service::new(move |request, _| match (request.path.as_str(), *its_state.lock().unwrap()) {
        ("/p", _) => ("200 OK".into(), r#"{"pages": 2}"#.into()),
        ("/p/0", (name, _)) => ("200 OK".into(), json!([{"id": 1, "name": name}, {"id": 2}]).to_string()),
        (_, (_, true)) => ("200 OK".into(), r#"[{"id": 3}]"#.into()),
        _ => ("503 Busy".into(), String::new()),
    });
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id BIGINT, name TEXT)"));
    let job = reader(&service) + &db.administrators_writer("[settings]\ntransaction_rows = 1\nchannels = 1");
    let mut first = work.start(&job);
    wait_until("a row is committed", || db.value("SELECT COUNT(*) FROM t") != "0");
    first.kill().unwrap();
    work.finish(first);

    *state.lock().unwrap() = ("Bea", true);
    work.run(&job).refuses(&["cannot resume", "--restart"]);
    *state.lock().unwrap() = ("Ada", true);
    work.run(&job).exits(0, &["resuming"]);
    assert_eq!(db.rows("SELECT * FROM t ORDER BY id"), ["1|Ada", "2|NULL", "3|NULL"]);
}

#[test]
fn a_batch_keeps_its_id_through_retries_and_reruns() {
    // The second batch meets a lost connection, and the third a refusal that ends the first run.
    let service = Service::new(|_, number| match number {
        1 => Default::default(),
        3 => ("400 Bad".into(), String::new()),
        _ => ("200 OK".into(), String::new()),
    });
    let work = Workspace::new();
    let job = |first: i64| work.rows(&["id int"], (first..2500).map(|id| json!([id]))) + &writer(&service);
    let sent = || {
        let requests = service.take_requests();
        let (outcome, batches) = requests.split_last().unwrap();
        let ids = Vec::from_iter(batches.iter().map(|batch| batch.header("idempotency-key").unwrap().to_owned()));
        (ids, String::from_iter(batches.iter().map(|batch| batch.body.as_str())), outcome.body.clone())
    };

    let failed = work.run(&job(0)).fails(&["status 400", "http-writer.wasm"]);
    let (first_ids, _, outcome) = sent();
    assert_eq!((failed.counts(["rows_written", "retries"]), outcome.as_str()), ([2000, 1], "abort"));

    assert_eq!(work.run(&job(0)).succeeds().counts(["rows_read", "rows_written"]), [2500, 2500]);
    let (ids, lines, outcome) = sent();
    assert_eq!(first_ids, [0, 1, 1, 2].map(|batch| ids[batch].clone()));
    assert_eq!((lines, outcome), ((0..2500).map(|id| format!("{{\"id\":{id}}}\n")).collect(), "commit".to_owned()));

    work.run(&job(1)).succeeds();
    assert!(sent().0.iter().all(|id| !ids.contains(id)));
}

#[test]
fn check_sends_nothing_and_verify_is_refused() {
    let (work, service) = (Workspace::new(), Service::saying(""));
    let job = work.rows(&["id int"], [json!([1]), json!("oops")]) + &writer(&service);
    assert!(work.check(&job).succeeds().stdout.contains("each row at least once"));
    work.execute(work.job_command("check", &job).arg("--data")).fails(&["would fail on 1 bad row"]);
    work.verify(&job).refuses(&["only for a database table"]);
    work.check(&(job.clone() + "table = 't'")).refuses(&["unknown key \"table\""]);
    work.check(&(job + "token_variable = 'HOME'")).refuses(&["job.toml:5", "asked for the variable HOME"]);
    assert!(service.take_requests().is_empty());
}

#[test]
fn a_system_that_stays_down_is_to_be_tried_again() {
    let (work, service) = (Workspace::new(), Service::new(|_, _| ("503 Busy".into(), String::new())));
    let outcome = work.run(&(reader(&service) + "[writer]\nplugin = 'print'")).fails(&["status 503"]);
    assert_eq!(outcome.report["error_kind"], "unavailable");
}
