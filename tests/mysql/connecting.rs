use std::net::TcpListener;

use super::{TABLE, people};
use crate::support::{Database, Workspace, environment};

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
        assert!(!is_secure(""));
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
fn a_server_that_is_silent_or_gone_is_refused() {
    let (work, silent) = (Workspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = silent.local_addr().unwrap().to_string();
    let job =
        people(&work, [1]) + &Database::writer_at(&format!("mysql://etl@{address}/crm"), "connect_timeout = '1s'");
    work.run(&job).refuses(&[&address, "did not answer within 1s"]);

    std::thread::spawn(move || silent.incoming().for_each(drop));
    work.run(&job).refuses(&[&format!("cannot connect to MySQL at {address}")]);
}

#[test]
fn a_limit_on_connections_means_fewer_channels() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    db.execute(&format!("ALTER USER {} WITH MAX_USER_CONNECTIONS 3", db.name));
    work.run(&(people(&work, 0..1000) + &db.writer("[settings]\ntransaction_rows = 10")))
        .exits(0, &["going on with 2 channels: "]);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "1000");
}
