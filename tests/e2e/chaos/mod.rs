//! Seeded schedules of faults, each of which must end with exactly the right table.
//!
//! They run on a MySQL of their own, which they crash. It syncs no commit, so a crash also loses
//! transactions that it had acknowledged. Between attempts, an operator may edit the job, rewrite the source,
//! and mend or empty the target. A refusal is right only after one of those, and the operator does as it says.

mod faults;
mod scenario;

use std::sync::{Arc, Mutex, PoisonError};

use crate::support::{Database, Fate, Proxy, Trap, Workspace};
use faults::Faults;
use scenario::Scenario;

const SERVER: &str = "ROWFERRY_TEST_MYSQL_FRAGILE";
/// Each mode with a key, and without.
const QUICK_SCHEDULES: u64 = 12;

static TURN: Mutex<()> = Mutex::new(());

/// Runs the job until it succeeds. With `is_sabotaged`, the proxy commits the rows before their progress.
fn play(seed: u64, is_sabotaged: bool, met: &mut Vec<String>) -> Result<(), String> {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (work, mut scenario) = (Workspace::new(), Scenario::new(seed));
    let db = Database::on(SERVER, &scenario.schema());
    let faults = Arc::new(Faults::new(seed));
    let judge = faults.clone();
    let proxy = Proxy::new(db.port, move |statement| match judge.befall(statement) {
        Fate::Pass if is_sabotaged && statement.records_rows() => {
            Fate::Replace(format!("COMMIT; BEGIN; {}", statement.text))
        }
        fate => fate,
    });
    let operate = |sql: &str| {
        db.reconnect();
        // A stalled transaction would hold its locks for ever.
        let stalled = db.rows(&format!("SELECT id FROM information_schema.processlist WHERE user = '{}'", db.name));
        stalled.iter().for_each(|id| db.end_connection(id));
        db.execute(&format!("{sql}; FLUSH LOGS"));
    };
    operate(&scenario.restore());
    let reader = scenario.reader(&work);

    let (mut log, mut may_refuse, mut restarts) = (format!("seed {seed}: {scenario}\n"), false, false);
    let outcome = loop {
        let before = faults.met().len();
        let mut command = work.job_command("run", &(reader.clone() + &scenario.writer(&db.url(proxy.port))));
        let outcome =
            faults.expose(&work, command.args(std::mem::take(&mut restarts).then_some("--restart")).spawn().unwrap());
        log += &format!("--- {:?} ended with {:?}\n{}", &faults.met()[before..], outcome.code, outcome.stderr);
        match outcome.code {
            Some(0) => break outcome,
            Some(2) if may_refuse && outcome.report["error_kind"] == "cannot_resume" => {
                operate(&scenario.restore());
                met.push("a refusal, and --restart".to_owned());
                restarts = true;
                continue;
            }
            Some(2) => return Err(log + "it called for a person with no cause"),
            _ if faults.met().len() == before => return Err(log + "it failed with no fault"),
            _ => {}
        }
        if !is_sabotaged && let Some((change, sql)) = scenario.meddle(&work, faults.has_closed()) {
            operate(&sql);
            log += &format!("--- {change}\n");
            met.push(change.to_owned());
            may_refuse = true;
        }
    };
    met.extend(faults.met());
    drop(proxy);
    db.reconnect();
    scenario.judge(&db, &work, &outcome).map_err(|how| log + &how)
}

#[test]
fn no_schedule_loses_doubles_or_leaves_a_stale_row() {
    let count = std::env::var("ROWFERRY_TEST_SCHEDULES").map_or(QUICK_SCHEDULES, |count| count.parse().unwrap());
    let mut met = Vec::new();
    for seed in 0..count {
        play(seed, false, &mut met).unwrap_or_else(|log| panic!("{log}"));
    }
    met.sort();
    met.chunk_by(String::eq).for_each(|same| println!("{:>5} {}", same.len(), same[0]));
    assert!(met.len() as u64 > 2 * count, "too few faults to prove anything");
}

#[test]
fn the_schedules_notice_progress_that_commits_apart_from_the_rows() {
    let keyless_inserts = (0..200).filter(|&seed| Scenario::new(seed).is_keyless_insert());
    let failure = keyless_inserts.filter_map(|seed| play(seed, true, &mut Vec::new()).err()).next().unwrap();
    assert!(failure.contains("doubled"), "{failure}");
}

#[test]
fn a_restart_fails_a_run_whose_table_has_no_transactions() {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (work, db) = (Workspace::new(), Database::on(SERVER, "CREATE TABLE t (id INT) ENGINE = MEMORY"));
    let trap = Trap::new(db.port, 1, |statement| statement.previous.contains("`.`t` ("));
    // The pause makes the server's uptime tell.
    let keys = "tls = 'off'\npre_sql = 'DO SLEEP(3)'\n[settings]\ntransaction_rows = 5";
    let writer = Database::writer_at(&db.url(trap.proxy.port), keys);
    let child = work.start(&(work.rows(&["id int"], (0..20).map(|id| serde_json::json!([id]))) + &writer));
    let release = trap.wait();
    db.execute("FLUSH LOGS");
    faults::crash();
    db.reconnect();
    release.send(Fate::Cut).unwrap();
    work.finish(child).fails(&["may have lost committed rows"]);
}

#[test]
fn a_run_goes_on_through_a_crash_and_a_read_only_spell() {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (work, db) = (Workspace::new(), Database::on(SERVER, "CREATE TABLE t (id INT); FLUSH LOGS"));
    let trap = Trap::new(db.port, 40, |statement| statement.commits_rows());
    let writer = Database::writer_at(&db.url(trap.proxy.port), "tls = 'off'\n[settings]\ntransaction_rows = 5");
    let child = work.start(&(work.rows(&["id int"], (0..5000).map(|id| serde_json::json!([id]))) + &writer));
    let release = trap.wait();
    faults::crash();
    db.reconnect();
    db.execute("SET GLOBAL read_only = ON");
    release.send(Fate::Cut).unwrap();
    db.execute("DO SLEEP(5); SET GLOBAL read_only = OFF");
    work.finish(child).exits(0, &["read-only", "trying again"]);
    assert_eq!(db.value("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), "5000|5000");
}

#[test]
fn four_shards_on_two_servers_get_their_rows_through_a_restart() {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let schema = "CREATE TABLE t (id INT); CREATE TABLE u LIKE t; FLUSH LOGS";
    let (work, steady, fragile) =
        (Workspace::new(), Database::on("ROWFERRY_TEST_MYSQL_8_4", schema), Database::on(SERVER, schema));
    let begun = Trap::new(fragile.port, 1, |statement| statement.commits_rows());
    let trap = Trap::new(begun.proxy.port, 30, |statement| statement.commits_rows());
    let (one, other) = (steady.url(steady.port), fragile.url(trap.proxy.port));
    let keys = format!(
        "tls = 'off'\nshard_by = 'id % 4'\n\
         shards = [{{}}, {{ table = 'u' }}, {{ url = '{other}' }}, {{ url = '{other}', table = 'u' }}]\n\
         [settings]\ntransaction_rows = 10"
    );
    let job = work.rows(&["id int"], (0..4000).map(|id| serde_json::json!([id]))) + &Database::writer_at(&one, &keys);
    let child = work.start(&job);
    // The crash may lose rows. If it lost the run's very beginning, the job would rightly be refused.
    let release = begun.wait();
    fragile.execute("FLUSH LOGS");
    release.send(Fate::Pass).unwrap();
    let release = trap.wait();
    faults::crash();
    fragile.reconnect();
    release.send(Fate::Cut).unwrap();
    assert_eq!(work.finish(child).exits(0, &["trying again"]).counts(["rows_written"]), [4000]);
    for (shard, (db, table)) in
        [(&steady, "t"), (&steady, "u"), (&fragile, "t"), (&fragile, "u")].into_iter().enumerate()
    {
        let query = format!("SELECT COUNT(*), COUNT(DISTINCT id), SUM(id % 4 = {shard}) FROM {table}");
        assert_eq!(db.value(&query), "1000|1000|1000");
    }
    work.verify(&job).succeeds();
}
