//! Two processes of one job.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::time::{Duration, Instant};

use crate::mysql::interrupting::{NO_KEY, SMALL_STEPS, assert_has_each, hold, with_progress};
use crate::mysql::people;
use crate::support::{Fate, Workspace, signal, wait_until};

fn wait_for_line(child: &mut Child, phrase: &str) {
    // A byte at a time, so that the rest stays in the pipe.
    let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(phrase)), "it never said {phrase:?}");
}

#[test]
fn a_commit_that_lands_after_its_process_was_replaced_counts_once() {
    let work = Workspace::new();
    let (db, reader) = (with_progress(&work, NO_KEY), people(&work, 0..50));
    // Of another account, so that the successor cannot end its connection.
    let mut dead =
        hold(&work, &db, &(reader.clone() + &db.administrators_writer(SMALL_STEPS)), 2, |s| s.commits_rows());
    dead.kill();
    let successor = work.start(&(reader + &db.writer(SMALL_STEPS)));
    wait_until("the successor waits for the epoch", || {
        !db.running("INSERT INTO%ON DUPLICATE KEY UPDATE epoch").is_empty()
    });
    dead.release.send(Fate::Pass).unwrap();
    assert_eq!(work.finish(successor).succeeds().counts(["rows_resumed"]), [20]);
    assert_has_each(&db, 50);
}

#[test]
fn a_dead_owner_is_replaced_at_once_although_its_transaction_is_open() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
    let mut dead = hold(&work, &db, &job, 2, |statement| statement.commits_rows());
    dead.kill();
    let started = Instant::now();
    assert_eq!(work.run(&job).succeeds().counts(["rows_resumed", "retries"]), [10, 0]);
    assert!(started.elapsed() < Duration::from_secs(10));
    dead.release.send(Fate::Pass).unwrap();
    assert_has_each(&db, 50);
}

#[test]
fn an_owner_that_was_given_up_for_dead_commits_nothing_more() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
    let sleeper = hold(&work, &db, &job, 3, |statement| statement.text == "BEGIN" && statement.previous == "COMMIT");
    signal(sleeper.child.id(), "STOP");
    work.run(&job).succeeds();
    signal(sleeper.child.id(), "CONT");
    sleeper.release.send(Fate::Pass).unwrap();
    work.finish(sleeper.child).fails(&["another copy of this job has taken it over"]);
    assert_has_each(&db, 50);
}

#[test]
fn every_transaction_checks_the_epoch() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let owner = hold(&work, &db, &(people(&work, 0..50) + &db.writer(SMALL_STEPS)), 3, |s| s.text.contains("`.`t` "));
    db.execute("UPDATE _rowferry_progress SET epoch = epoch + 1 WHERE entry = 0");
    owner.release.send(Fate::Pass).unwrap();
    work.finish(owner.child).fails(&["has taken it over"]);
    assert_has_each(&db, 20);
}

#[test]
fn a_second_copy_waits_for_a_live_owner_and_never_repeats_its_work() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
    let owner = hold(&work, &db, &job, 2, |statement| statement.commits_rows());
    let started = Instant::now();
    let busy = work.run(&job).fails(&["another copy of this job is still running after 30s"]);
    assert_eq!(busy.report["error_kind"], "busy");
    assert!(started.elapsed() > Duration::from_secs(30));

    let mut second = work.start(&job);
    wait_for_line(&mut second, "waiting up to 30s");
    owner.release.send(Fate::Pass).unwrap();
    work.finish(owner.child).succeeds();
    assert_eq!(work.finish(second).exits(0, &["has just finished"]).counts(["rows_written"]), [50]);
    assert_has_each(&db, 50);
}

#[test]
fn a_second_copy_with_other_files_does_not_take_the_firsts_work_for_its_own() {
    let work = Workspace::new();
    let db = with_progress(&work, NO_KEY);
    let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
    let owner = hold(&work, &db, &job, 2, |statement| statement.commits_rows());
    work.write("rows/later", "[50, \"n50\"]\n");
    let mut second = work.start(&job);
    wait_for_line(&mut second, "waiting up to 30s");
    owner.release.send(Fate::Pass).unwrap();
    work.finish(owner.child).succeeds();
    work.finish(second).refuses(&["from other files"]);
    assert_has_each(&db, 50);
}

#[test]
fn a_signal_leaves_a_run_that_resumes_even_during_a_commit() {
    for name in ["INT", "TERM"] {
        let work = Workspace::new();
        let db = with_progress(&work, NO_KEY);
        let job = people(&work, 0..50) + &db.writer(SMALL_STEPS);
        let (held, started) = (hold(&work, &db, &job, 2, |statement| statement.commits_rows()), Instant::now());
        signal(held.child.id(), name);
        assert_eq!(work.finish(held.child).report["status"], "stopped");
        assert!(started.elapsed() < Duration::from_secs(5));
        assert_eq!(work.run(&job).succeeds().counts(["rows_resumed"]), [10]);
        assert_has_each(&db, 50);
    }
}
