//! Ways to log in, and certificates.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{ODD, forward};
use crate::mysql::reading::reader;
use crate::mysql::{TABLE, people};
use crate::support::{Database, Workspace, environment};

const MYSQL: &str = "ROWFERRY_TEST_MYSQL_8_4";

fn odd_file(name: &str) -> PathBuf {
    PathBuf::from(environment("ROWFERRY_TEST_MARIADB_ODD_TLS")).join(name)
}

/// Writes more rows than any buffer holds, over several connections, and reads them back.
#[track_caller]
fn assert_works(db: &Database, url: &str, keys: &str) {
    let work = Workspace::new();
    db.execute("DELETE FROM t");
    let writer = Database::writer_at(url, &format!("{keys}\n[settings]\ntransaction_rows = 8000"));
    work.run(&(people(&work, 0..20_000) + &writer)).exits(0, &["with TLS"]);
    assert_eq!(db.value("SELECT COUNT(*), SUM(name = CONCAT('n', id)) FROM t"), "20000|20000");
    let from = reader(db, &format!("table = 't'\n{keys}")).replace(&db.url(db.port), url);
    assert_eq!(work.preview(&from).succeeds().rows().len(), 20_000);
}

#[test]
fn verify_ca_does_not_look_at_the_hosts_name() {
    let (work, db) = (Workspace::new(), Database::on(MYSQL, TABLE));
    let unnamed = TcpListener::bind("127.0.0.2:0").unwrap();
    let url = db.url(unnamed.local_addr().unwrap().port()).replace("127.0.0.1", "127.0.0.2");
    forward(unnamed, db.port, || true);
    let trusted = format!("tls_ca = {:?}", environment("ROWFERRY_TEST_MYSQL_CA"));
    assert_works(&db, &url, &trusted);

    let check = |keys: &str| work.check(&(people(&work, [1]) + &Database::writer_at(&url, keys)));
    check(&format!("{trusted}\ntls = 'verify_identity'")).refuses(&["not valid for name", "check tls"]);
    check(&format!("tls_ca = {:?}", odd_file("ca.pem"))).refuses(&["invalid peer certificate", "tls_ca"]);
    check("tls_ca = 'job.toml'").refuses(&["job.toml:9", "holds no certificate"]);
}

#[test]
fn a_certificate_of_version_1_gets_tls_but_cannot_be_verified() {
    let (work, db) = (Workspace::new(), Database::on(ODD, TABLE));
    db.execute(&format!("ALTER USER {} REQUIRE SSL", db.name));
    assert_works(&db, &db.url(db.port), "");
    let check = |keys: &str| work.check(&(people(&work, [1]) + &db.writer(keys)));
    check("tls = 'required'").succeeds();
    // The relay's socket cannot have so long a path.
    let deep = work.path(&"d".repeat(120));
    std::fs::create_dir(&deep).unwrap();
    work.execute(work.job_command("check", &(people(&work, [1]) + &db.writer(""))).env("TMPDIR", deep)).succeeds();
    check(&format!("tls_ca = {:?}", odd_file("ca.pem"))).refuses(&["version 1", "required"]);
}

#[test]
fn a_client_certificate_is_presented() {
    let (work, db) = (Workspace::new(), Database::on(ODD, TABLE));
    db.execute(&format!("ALTER USER {} REQUIRE SUBJECT '/CN=client'", db.name));
    let check = |keys: &str| work.check(&(people(&work, [1]) + &db.writer(keys)));
    let keys = |cert, key| format!("tls_cert = {:?}\ntls_key = {:?}", odd_file(cert), odd_file(key));
    assert_works(&db, &db.url(db.port), &keys("client.pem", "client.key"));
    check(&keys("client-v1.pem", "client.key")).succeeds();
    work.write("both.pem", ["client.pem", "client.key"].map(|name| std::fs::read(odd_file(name)).unwrap()).concat());
    check("tls_cert = 'both.pem'").succeeds();

    check("").refuses(&["Access denied"]);
    check(&keys("client.pem", "ca.pem")).refuses(&["job.toml:9", "tls_key must name"]);
    check(&keys("client.pem", "server.key")).refuses(&["tls_cert"]);
    check("tls_cert = 'both.pem'\ntls = 'preferred'").refuses(&["job.toml:10", "required"]);
    let stranger = Database::on(MYSQL, TABLE);
    work.check(&(people(&work, [1]) + &stranger.writer("tls_cert = 'both.pem'"))).refuses(&["tls_cert"]);
}

#[test]
fn ed25519_logs_in() {
    let (work, db) = (Workspace::new(), Database::on(ODD, TABLE));
    db.execute(&format!("ALTER USER {} IDENTIFIED VIA ed25519 USING PASSWORD('{}')", db.name, Database::PASSWORD));
    for keys in ["", "tls = 'off'"] {
        let job = people(&work, [1]) + &db.writer(keys);
        work.check(&job).succeeds();
        work.check(&job.replace("hunter2", "wrong")).refuses(&["Access denied"]);
    }
}

#[test]
fn sha256_password_logs_in_over_tls() {
    let (work, db) = (Workspace::new(), Database::on(MYSQL, TABLE));
    db.execute(&format!("ALTER USER {} IDENTIFIED WITH sha256_password BY '{}'", db.name, Database::PASSWORD));
    assert_works(&db, &db.url(db.port), "");
    let job = |keys| people(&work, [1]) + &db.writer(keys);
    work.check(&job("").replace("hunter2", "wrong")).refuses(&["Access denied"]);
    work.check(&job("tls = 'off'")).refuses(&["sha256_password", "only over TLS"]);
}

fn receive(from: &mut dyn Read) -> std::io::Result<(u8, Vec<u8>)> {
    let mut header = [0; 4];
    from.read_exact(&mut header)?;
    let mut packet = vec![0; u32::from_le_bytes(header) as usize & 0xff_ffff];
    from.read_exact(&mut packet).map(|()| (header[3], packet))
}

fn send(to: &mut dyn Write, number: u8, packet: &[u8]) -> std::io::Result<()> {
    to.write_all(&[&(packet.len() as u32 | (u32::from(number) << 24)).to_le_bytes()[..], packet].concat())?;
    to.flush()
}

/// Stands in for a server with a plugin that cannot be had. It sends each of the `requests`, passes on the
/// answers, and then denies access.
fn asking(offers_tls: bool, requests: Vec<Vec<u8>>) -> (u16, mpsc::Receiver<Vec<u8>>) {
    const SSL: u8 = 0x08;
    let chain = vec![CertificateDer::from_pem_file(odd_file("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(odd_file("server.key")).unwrap();
    #[allow(deprecated)]
    let tls = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let greeting = [
        &b"\x0a8.4.0\0\x01\0\0\0abcdefgh\0\xff"[..],
        &[if offers_tls { 0xff } else { !SSL }],
        b"\x2d\x02\0\x0f\0\x15\0\0\0\0\0\0\0\0\0\0ijklmnopqrst\0mysql_native_password\0",
    ]
    .concat();
    let (listener, (heard, answers)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    fn ask(
        mut client: impl Read + Write,
        mut number: u8,
        requests: &[Vec<u8>],
        heard: &mpsc::Sender<Vec<u8>>,
    ) -> std::io::Result<()> {
        for request in requests {
            send(&mut client, number + 1, request)?;
            let answer;
            (number, answer) = receive(&mut client)?;
            drop(heard.send(answer));
        }
        send(&mut client, number + 1, b"\xff\x15\x04#28000Access denied")
    }
    let serve = move |mut client: std::net::TcpStream| {
        send(&mut client, 0, &greeting)?;
        let (number, first) = receive(&mut client)?;
        if first[1] & SSL == 0 {
            return ask(client, number, &requests, &heard);
        }
        let mut client = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), client);
        let (number, _) = receive(&mut client)?;
        ask(client, number, &requests, &heard)
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client))));
    (port, answers)
}

#[test]
fn a_password_goes_as_it_is_only_over_tls() {
    let work = Workspace::new();
    for request in [&b"\xfemysql_clear_password\0"[..], b"\xfedialog\0\x04Password: "] {
        for (offers_tls, keys, is_sent) in [(true, "", true), (true, "tls = 'off'", false), (false, "", false)] {
            let (port, answers) = asking(offers_tls, vec![request.to_vec()]);
            let writer = Database::writer_at(&format!("mysql://etl:hunter2@127.0.0.1:{port}/crm"), keys);
            work.check(&(people(&work, [1]) + &writer)).refuses(&[if is_sent {
                "Access denied"
            } else {
                "only over TLS"
            }]);
            assert_eq!(answers.try_iter().any(|answer| answer == b"hunter2\0"), is_sent, "{offers_tls} {keys}");
        }
    }
}

#[test]
fn parsec_is_answered_and_a_missing_password_is_no_panic() {
    let work = Workspace::new();
    let requests = vec![[&b"\xfeparsec\0"[..], &[7; 32]].concat(), [&b"\x01P\0"[..], &[9; 18]].concat()];
    let (port, answers) = asking(true, requests);
    let check = |account: &str| {
        work.check(&(people(&work, [1]) + &Database::writer_at(&format!("mysql://{account}@127.0.0.1:{port}/crm"), "")))
    };
    check("etl:hunter2").refuses(&["Access denied"]);
    // A nonce and a signature.
    assert_eq!(Vec::from_iter(answers.try_iter().map(|answer| answer.len())), [0, 32 + 64]);
    check("etl").refuses(&["job.toml:7", "needs a password"]);
}
