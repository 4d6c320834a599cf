//! Reaching a server, and the state of its sessions.

mod clocks;
mod logins;
mod outages;
mod proxies;

use std::net::{Shutdown, TcpListener, TcpStream};

use super::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Workspace, environment};

/// `scripts/servers` tells what is odd about it.
const ODD: &str = "ROWFERRY_TEST_MARIADB_ODD";

/// Passes on every byte that comes to the `listener`, TLS too. `admits` may turn a connection away.
fn forward(listener: TcpListener, server_port: u16, mut admits: impl FnMut() -> bool + Send + 'static) {
    let pipe = |mut from: TcpStream, mut to: TcpStream| {
        to.set_nodelay(true).unwrap();
        std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten().filter(|_| admits()) {
            let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
            pipe(client.try_clone().unwrap(), server.try_clone().unwrap());
            pipe(server, client);
        }
    });
}

#[test]
fn the_password_comes_from_a_variable_a_key_or_a_file() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    work.write("secret", format!("{}\r\n", Database::PASSWORD));
    let check = |account: &str, keys, password| {
        let url = format!("mysql://{0}{account}@127.0.0.1:{1}/{0}", db.name, db.port);
        let mut command = work.job_command("check", &(people(&work, [1]) + &Database::writer_at(&url, keys)));
        work.execute(command.env("SECRET", password))
    };
    check(":${SECRET}", "", Database::PASSWORD).succeeds();
    check("", "password = '${SECRET}'", Database::PASSWORD).succeeds();
    check("", "password_file = 'secret'", "").succeeds();
    let denied = check(":${SECRET}", "", "hunter3").refuses(&["job.toml:7", "Access denied"]);
    assert!(!denied.stderr.contains("hunter3"));
}

#[test]
fn tls_is_used_and_verified_as_asked() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let check = |keys: &str| work.check(&(people(&work, [1]) + &db.writer(keys)));
    let is_secure = |keys: &str| check(keys).succeeds().stdout.contains("with TLS");
    let trusted = format!("tls_ca = {:?}", environment("ROWFERRY_TEST_MYSQL_CA"));
    assert!(!is_secure("tls = 'off'"));

    // This server stops at TLS 1.1.
    if db.value("SELECT @@version").starts_with("5.7") {
        assert!(check("").exits(0, &["going on without TLS"]).stdout.contains("without TLS"));
        check("tls = 'required'").refuses(&["job.toml:7", "tls"]);
        return;
    }
    db.execute(&format!("ALTER USER {} REQUIRE SSL", db.name));
    for keys in ["", "tls = 'REQUIRED'", &trusted, &format!("tls = 'verify_identity'\n{trusted}")] {
        assert!(is_secure(keys), "{keys}");
    }
    check("tls = 'off'").refuses(&["Access denied"]);
    check("tls = 'verify_ca'").refuses(&["certificate", "tls_ca"]);
}

#[test]
fn the_servers_limits_on_its_clients_hide_no_row_and_stop_no_statement() {
    let schema = format!(
        "{TABLE}; CREATE TABLE s LIKE t; INSERT INTO s VALUES (1, 'a'), (2, 'b'), (3, 'c');
         INSERT INTO t VALUES (1, 'a'), (2, 'old'), (3, 'c'), (4, 'extra')"
    );
    let (work, db) = (Workspace::new(), Database::on(ODD, &schema));
    let from = |rows: &str| format!("[reader]\nplugin = 'mysql'\nurl = '{}'\n{rows}\n", db.url(db.port));
    let job = from("table = 's'\nsplit_rows = 1") + &db.writer("mode = 'mirror'\npost_sql = 'DO SLEEP(2.2)'");
    work.verify(&job).fails(&[]);
    work.run(&job).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["1|a", "2|b", "3|c"]);
    work.verify(&job).succeeds();
    let joined = work.preview(&from("query = 'SELECT GROUP_CONCAT(name ORDER BY id) g, SLEEP(2.2) s FROM s'"));
    assert_eq!(joined.succeeds().rows(), [serde_json::json!({ "g": "a,b,c", "s": 0 })]);
}

#[test]
fn the_jobs_session_hides_no_row_from_the_writer() {
    let db = Database::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 'n1'), (2, 'n2'), (3, 'old'), (4, 'n4')"));
    let work = Workspace::new();
    let limits = "session = 'SET sql_select_limit = 1, max_join_size = 1, sql_safe_updates = 1, completion_type = 2'";
    let job = people(&work, 1..4) + &db.writer(&format!("mode = 'mirror'\n{limits}"));
    assert_eq!(work.run(&job).succeeds().counts(["rows_deleted", "retries"]), [1, 0]);
    assert_eq!(db.rows(ALL_ROWS), ["1|n1", "2|n2", "3|n3"]);
}

#[test]
fn a_limit_on_connections_means_fewer_channels() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    db.execute(&format!("ALTER USER {} WITH MAX_USER_CONNECTIONS 3", db.name));
    work.run(&(people(&work, 0..1000) + &db.writer("[settings]\ntransaction_rows = 10")))
        .exits(0, &["going on with 2 channels: "]);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "1000");
}
