//! Pausing for a real replica.

use std::net::TcpListener;

use serde_json::json;

use crate::support::{Database, Workspace, environment, wait_until};

const PRIMARY: &str = "ROWFERRY_TEST_MYSQL_8_4";
const REPLICA: &str = "ROWFERRY_TEST_MYSQL_REPLICA";
const COUNT: &str = "SELECT COUNT(*) FROM t";

/// Of this database alone, from now on.
fn replicate(primary: &Database, replica: &Database) {
    let (status, account) = (primary.value("SHOW BINARY LOG STATUS"), url::Url::parse(&environment(PRIMARY)).unwrap());
    let [file, position, ..] = Vec::from_iter(status.split('|'))[..] else { panic!("{status}") };
    let (from, to, password) = (&primary.name, &replica.name, account.password().unwrap());
    replica.execute(&format!(
        "STOP REPLICA; RESET REPLICA ALL;
         CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = 'root', SOURCE_SSL = 1,
           SOURCE_PASSWORD = '{password}', SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {position};
         CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = (({from}, {to})), REPLICATE_DO_TABLE = ({to}.t),
           REPLICATE_DO_DB = ({to});
         START REPLICA",
        primary.port
    ));
}

#[test]
fn a_run_pauses_while_a_replica_is_behind_or_stopped() {
    let schema = "CREATE TABLE t (id INT PRIMARY KEY)";
    let (work, primary, replica) = (Workspace::new(), Database::on(PRIMARY, schema), Database::on(REPLICA, schema));
    let job = |keys: &str| {
        let keys = format!(
            "replicas = '{}'\nmax_lag = '1s'\n{keys}\n[settings]\nrows_per_second = 10",
            replica.url(replica.port)
        );
        work.rows(&["id int"], (0..80).map(|id| json!([id]))) + &primary.writer(&keys)
    };
    work.check(&job("")).refuses(&["cannot tell the lag", "REPLICATION CLIENT"]);
    replica.execute(&format!("STOP REPLICA; RESET REPLICA ALL; GRANT REPLICATION CLIENT ON *.* TO {}", replica.name));
    work.check(&job("")).refuses(&["it is no replica"]);

    replicate(&primary, &replica);
    let holder = replica.rival();
    holder.execute("LOCK TABLES t WRITE");
    work.run(&job("lag_timeout = '2s'")).fails(&["pausing, since the replica", "s behind", "raise lag_timeout"]);
    let written = primary.value(COUNT);
    assert!((1..80).contains(&written.parse().unwrap()), "{written}");

    holder.execute("UNLOCK TABLES; STOP REPLICA");
    let child = work.start(&job(""));
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(primary.value(COUNT), written);
    replica.execute("START REPLICA");
    work.finish(child).exits(0, &["is not replicating"]);
    wait_until("the replica has every row", || replica.value(COUNT) == "80");
    replica.execute("STOP REPLICA; RESET REPLICA ALL");
}

#[test]
fn a_replica_that_is_out_of_reach_holds_up_only_writing() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)"));
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    let keys = format!("replicas = '{}'\nlag_timeout = '1s'\n", db.url(dead.local_addr().unwrap().port()));
    std::thread::spawn(move || dead.incoming().for_each(drop));
    let job = |more: &str| work.rows(&["id int"], [json!([1])]) + &db.writer(&(keys.clone() + more));
    work.check(&job("")).fails(&["cannot tell the lag"]);
    for more in ["mode = 'replace'", "pre_sql = 'DELETE FROM t'"] {
        work.run(&job(more)).fails(&["pausing, since the replica", "raise lag_timeout"]);
    }
    work.verify(&job("")).succeeds();
    work.execute(&mut work.job_command("status", &job(""))).succeeds();
}
