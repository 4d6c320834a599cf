//! A server that is down when a command starts, or goes away in its first moments.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::forward;
use crate::mysql::reading::{reader, reader_at};
use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Fate, Proxy, Workspace, wait_until};

fn with_source() -> Database {
    Database::new(&format!("{TABLE}; CREATE TABLE s LIKE t; INSERT INTO s VALUES (1, 'a'), (2, 'b'), (3, 'c')"))
}

#[test]
fn a_server_that_stays_silent_or_gone_is_worth_another_try() {
    let (work, silent) = (Workspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = silent.local_addr().unwrap().to_string();
    let (url, keys) = (format!("mysql://etl@{address}/crm"), "connect_timeout = '1s'\nreconnect_timeout = '1s'");
    let writing = people(&work, [1]) + &Database::writer_at(&url, keys);
    let reading = reader_at(&url, &format!("table = 's'\n{keys}")) + "[writer]\nplugin = 'print'";
    work.run(&writing).fails(&[&address, "did not answer within 1s"]);

    std::thread::spawn(move || silent.incoming().for_each(drop));
    for (job, line) in [(&writing, "job.toml:7"), (&reading, "job.toml:3")] {
        let phrases = [line, &format!("cannot connect to MySQL at {address}"), "waiting up to 1s", "reconnect_timeout"];
        assert_eq!(work.run(job).fails(&phrases).report["error_kind"], "unavailable");
    }
    for (verb, job) in [("check", &writing), ("status", &writing), ("preview", &reading)] {
        let mut command = work.job_command(verb, &job.replace("reconnect_timeout = '1s'", ""));
        work.execute(&mut command).fails(&["waiting up to 5s", "gave up after 5s"]);
    }
}

#[test]
fn a_server_that_comes_up_is_waited_for_and_keeps_its_tls() {
    let (work, db) = (Workspace::new(), with_source());
    let late = || {
        let (listener, mut seen) = (TcpListener::bind("127.0.0.1:0").unwrap(), 0);
        let url = db.url(listener.local_addr().unwrap().port());
        forward(listener, db.port, move || {
            seen += 1;
            seen > 5
        });
        url
    };
    let outcome = work.run(&(reader_at(&late(), "table = 's'") + &Database::writer_at(&late(), ""))).succeeds();
    assert_eq!(outcome.stderr.matches("waiting up to 2m").count(), 2, "{}", outcome.stderr);
    assert_eq!(outcome.stderr.contains("without TLS"), db.value("SELECT @@version").starts_with("5.7"));
    assert_eq!(db.rows(ALL_ROWS), ["1|a", "2|b", "3|c"]);
}

#[test]
fn a_wrong_password_is_not_waited_for() {
    let (work, db) = (Workspace::new(), with_source());
    for job in [people(&work, [1]) + &db.writer(""), reader(&db, "table = 's'") + &db.writer("")] {
        let outcome = work.run(&job.replace("hunter2", "wrong")).refuses(&["Access denied", "check the user"]);
        assert_eq!(outcome.report["error_kind"], "refused");
        assert!(!outcome.stderr.contains("waiting"), "{}", outcome.stderr);
    }
}

#[test]
fn a_run_that_loses_its_source_reads_it_again() {
    let (work, db) = (Workspace::new(), with_source());
    let child = work.start(&(reader(&db, "query = 'SELECT * FROM s WHERE SLEEP(0.5) = 0'") + &db.writer("")));
    let reading =
        format!("SELECT id FROM information_schema.processlist WHERE user = '{}' AND state = 'User sleep'", db.name);
    let mut id = String::new();
    wait_until("it reads", || {
        id = db.value(&reading);
        !id.is_empty()
    });
    db.execute(&format!("KILL {id}"));
    work.finish(child).exits(0, &["lost the connection to MySQL at 127.0.0.1"]);
    assert_eq!(db.rows(ALL_ROWS), ["1|a", "2|b", "3|c"]);
}

#[test]
fn the_connection_may_be_lost_at_any_statement_before_the_first_row() {
    let (work, db) = (Workspace::new(), with_source());
    for nth in 0.. {
        db.execute("DELETE FROM t; INSERT INTO t VALUES (1, 'old'), (2, 'b'), (9, 'extra')");
        // Counts each text once, since most come again on every connection.
        let (seen, cut) = (std::sync::Mutex::new(Vec::new()), Arc::new(AtomicUsize::new(0)));
        let its_cut = cut.clone();
        let proxy = Proxy::new(db.port, move |statement| {
            let (mut seen, text) = (seen.lock().unwrap(), statement.text.to_owned());
            let is_writing = seen.iter().any(|text: &String| text.contains("GET_LOCK") && text.contains(".1'"));
            if is_writing || seen.contains(&text) {
                return Fate::Pass;
            }
            seen.push(text);
            if seen.len() != nth + 1 {
                return Fate::Pass;
            }
            its_cut.store(1, Ordering::Relaxed);
            Fate::Cut
        });
        let url = db.url(proxy.port);
        let job = reader_at(&url, "table = 's'\nsplit_rows = 2\ntls = 'off'")
            + &Database::writer_at(&url, "mode = 'mirror'\ntls = 'off'\n[settings]\ntime_zone = 'Asia/Shanghai'");
        work.run(&job).succeeds();
        assert_eq!(db.rows(ALL_ROWS), ["1|a", "2|b", "3|c"], "at statement {nth}");
        if cut.load(Ordering::Relaxed) == 0 {
            return assert!(nth > 20);
        }
    }
}
