//! Proxies and look-alikes between rowferry and MySQL. A relay to a real server plays them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::mysql::reading::reader_at;
use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Fate, Profile, Proxy, Statement, Workspace};

const ROWS: [&str; 3] = ["1|n1", "2|n2", "3|n3"];
const IN_SPLITS: &str = "table = 's'\nsplit_rows = 1\ntls = 'off'";
const TIDB: &str = "'8.0.11-TiDB-v8.5.0', 'TiDB Server (Apache License 2.0) Community Edition'";

fn with_source() -> Database {
    Database::new(&format!("{TABLE}; CREATE TABLE s LIKE t; INSERT INTO s VALUES (1, 'n1'), (2, 'n2'), (3, 'n3')"))
}

/// It gives this version and comment, and notes the statements.
fn look_alike(db: &Database, version: &'static str, judge: fn(&str) -> Fate) -> (Proxy, Arc<Mutex<String>>) {
    let heard = Arc::<Mutex<String>>::default();
    let its_heard = heard.clone();
    let proxy = Proxy::new(db.port, move |Statement { text, .. }| {
        *its_heard.lock().unwrap() += &format!("{text}\n");
        if text.contains("@@version_comment") { Fate::Replace(format!("SELECT {version}")) } else { judge(text) }
    });
    (proxy, heard)
}

#[test]
fn rows_go_by_insert_where_a_proxy_refuses_load_data() {
    for (code, message) in [(1047, "Unsupported 'LOAD DATA LOCAL INFILE' command"), (2, "File 'rows' not found")] {
        let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t VALUES (9, 'old')")));
        let proxy = Proxy::new(db.port, move |statement| {
            if statement.text.starts_with("LOAD DATA") { Fate::Refuse(code, message) } else { Fate::Pass }
        });
        let writer = Database::writer_at(&db.url(proxy.port), "tls = 'off'\npre_sql = 'DELETE FROM t'");
        let outcome = work.run(&(people(&work, 1..4) + &writer)).exits(0, &["by INSERT"]);
        assert_eq!(outcome.counts(["retries"]), [0]);
        assert_eq!(db.rows(ALL_ROWS), ROWS);
    }
}

#[test]
fn a_node_that_is_not_ready_is_waited_for() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let not_ready = Fate::Refuse(1047, "WSREP has not yet prepared node for application use");
    for cue in
        [|one: Statement<'_>| one.text.starts_with("SHOW INDEX"), |one: Statement<'_>| one.text.contains("`t` (")]
    {
        db.execute("DELETE FROM t");
        let proxy = Proxy::once(db.port, cue, not_ready.clone());
        work.run(&(people(&work, 1..4) + &Database::writer_at(&db.url(proxy.port), "tls = 'off'\nload_data = false")))
            .exits(0, &["WSREP"]);
        assert_eq!(db.rows(ALL_ROWS), ROWS);
    }
}

#[test]
fn a_snapshot_is_not_spread_over_the_servers_behind_one_address() {
    let (work, db, turn) = (Workspace::new(), with_source(), AtomicUsize::new(0));
    let balancer = Proxy::new(db.port, move |statement| match statement.text.contains(", @rowferry_server") {
        true => Fate::Replace(format!("SELECT {0}, {0}", turn.fetch_add(1, Ordering::Relaxed))),
        false => Fate::Pass,
    });
    let outcome = work.run(&(reader_at(&db.url(balancer.port), IN_SPLITS) + &db.writer(""))).succeeds();
    let would_share =
        Profile::current() != Profile::RowGrants && std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(outcome.stderr.contains("over 1 connection, so as to see one snapshot: it may lead to"), would_share);
    assert_eq!(db.rows(ALL_ROWS), ROWS);
}

#[test]
fn selects_that_leave_their_transaction_are_no_snapshot() {
    let (work, db) = (Workspace::new(), with_source());
    let splitter = Proxy::new(db.port, |statement| match statement.text.contains(", @rowferry_server") {
        true => Fate::Replace("SELECT '2 replica 3306', NULL".to_owned()),
        false => Fate::Pass,
    });
    let job = |keys| reader_at(&db.url(splitter.port), &format!("{IN_SPLITS}\n{keys}")) + &db.writer("");
    work.run(&job("")).fails(&["out of its transaction", "connect to the server itself"]);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "0");
    work.run(&job("consistent = false")).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ROWS);
}

#[test]
fn look_alikes_get_neither_load_data_nor_table_locks() {
    let own_variables = |text: &str| match text.starts_with("SET tidb_") || text.starts_with("SET transaction_mode") {
        true => Fate::Replace("DO 0".to_owned()),
        false => Fate::Pass,
    };
    for (version, name, needed) in [
        (TIDB, "on TiDB", "tidb_enable_shared_lock_promotion = 1"),
        ("'8.0.30-Vitess', ''", "on Vitess", "transaction_mode = 'single'"),
        ("'5.7.25-OceanBase_CE-v4.2.1.0', ''", "on OceanBase", "INSERT INTO"),
    ] {
        let (work, db) = (Workspace::new(), with_source());
        let (proxy, heard) = look_alike(&db, version, own_variables);
        let url = db.url(proxy.port);
        work.run(&(reader_at(&url, IN_SPLITS) + &Database::writer_at(&url, "tls = 'off'"))).exits(0, &[name]);
        assert_eq!(db.rows(ALL_ROWS), ROWS);
        let heard = heard.lock().unwrap();
        assert!(heard.contains(needed) && !heard.contains("LOAD DATA") && !heard.contains("\nLOCK TABLES"), "{heard}");
        assert_eq!(heard.contains("READ ONLY"), version != TIDB);
    }
}

#[test]
fn a_tidb_with_no_shared_locks_cannot_keep_progress() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let (proxy, _) = look_alike(&db, TIDB, |text| match text.starts_with("SET tidb_txn_mode") {
        true => Fate::Replace("DO 0".to_owned()),
        false => Fate::Pass,
    });
    let job = people(&work, 1..4) + &Database::writer_at(&db.url(proxy.port), "tls = 'off'\nmode = 'replace'");
    work.run(&job).refuses(&["job.toml:7", "the server is TiDB", "8.3", "state_table"]);
    work.run(&(job + "[settings]\nstate_table = ''")).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ROWS);
}

#[test]
fn a_database_without_whole_transactions_is_refused_by_name() {
    let (work, db) = (Workspace::new(), with_source());
    for (version, name) in
        [("'5.7.99', 'Doris version doris-2.1'", "Doris"), ("'5.1.0', 'StarRocks version 2.1.2'", "StarRocks")]
    {
        let (proxy, _) = look_alike(&db, version, |_| Fate::Pass);
        let (url, name) = (db.url(proxy.port), format!("the server is {name}"));
        work.run(&(people(&work, 1..4) + &Database::writer_at(&url, "tls = 'off'"))).refuses(&["job.toml:7", &name]);
        work.preview(&reader_at(&url, IN_SPLITS)).refuses(&[&name, "consistent = false"]);
        assert_eq!(work.preview(&reader_at(&url, "table = 's'\ntls = 'off'")).succeeds().rows().len(), 3);
    }
}
