use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use rowferry_metastore::{Client, Error, Kerberos, Options, ReadLease};

use crate::hive::variable;

const NO_TICKETS: &str = "MEMORY:empty";

/// Runs the calling test again in a process of its own, since Kerberos takes its settings from the environment.
fn with_tickets(cache: &str, test: impl FnOnce()) {
    let settings = [("KRB5_CONFIG", variable("KERBEROS_CONFIG")), ("KRB5CCNAME", cache.into())];
    if settings.iter().all(|(name, value)| env::var(name).as_ref() == Ok(value)) {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args(["--exact", thread::current().name().unwrap()]).envs(settings).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

fn secured(principal: Option<&str>, keytab: Option<&str>) -> Options {
    let service_principal = variable("KERBEROS_METASTORE_PRINCIPAL").replace("localhost", "_HOST");
    let kerberos = Kerberos { service_principal, principal: principal.map(Into::into), keytab: keytab.map(Into::into) };
    Options { kerberos: Some(kerberos), ..Options::new([variable("KERBEROS_METASTORE").to_uppercase()], "etl") }
}

fn read(options: &Options) {
    let table = Client::connect(options).unwrap().table("default", "people").unwrap();
    let lease = ReadLease::acquire(options, &table, |_| true).unwrap();
    assert_eq!(lease.snapshot().writes().aborted.len(), 1);
    lease.release().unwrap();
}

fn refusal(options: &Options) -> String {
    match Client::connect(options).err().unwrap() {
        Error::Kerberos { cause, .. } => cause,
        other => panic!("{other}"),
    }
}

#[test]
fn by_keytab() {
    with_tickets(NO_TICKETS, || {
        let keytab = variable("KERBEROS_KEYTAB");
        read(&secured(Some(&variable("KERBEROS_PRINCIPAL")), Some(&keytab)));
        read(&secured(None, Some(&keytab)));
        // Those tickets did not go to the user's cache.
        assert!(refusal(&secured(None, None)).contains("run kinit"));
    });
}

#[test]
fn by_ticket_cache() {
    with_tickets(&variable("KERBEROS_CACHE"), || read(&secured(None, None)));
}

#[test]
fn without_encryption() {
    let uris = vec![variable("KERBEROS_METASTORE_AUTH")];
    with_tickets(&variable("KERBEROS_CACHE"), || read(&Options { uris, ..secured(None, None) }));
}

#[test]
fn a_message_may_be_larger_than_the_agreed_frame() {
    with_tickets(&variable("KERBEROS_CACHE"), || {
        let name = "x".repeat(100_000);
        let error = Client::connect(&secured(None, None)).unwrap().table("default", &name).unwrap_err();
        assert!(matches!(error, Error::NoSuchTable { .. }), "{error:.300}");
    });
}

#[test]
fn wrong_credentials_are_named() {
    with_tickets(NO_TICKETS, || {
        let keytab = variable("KERBEROS_KEYTAB");
        let missing = format!("{keytab}.missing");
        assert!(refusal(&secured(None, Some(&missing))).contains(&format!("cannot read the keytab {missing}")));
        let stranger = refusal(&secured(Some("nobody"), Some(&keytab)));
        assert!(stranger.contains("nobody"), "{stranger}");
        // The KDC does not know the first service, and the metastore is not the second.
        for service in ["nothing/localhost", "hdfs/localhost"] {
            let mut options = secured(None, Some(&keytab));
            options.kerberos.as_mut().unwrap().service_principal = service.into();
            assert!(refusal(&options).contains(service));
        }
    });
}

#[test]
fn a_secured_metastore_says_that_it_needs_kerberos() {
    let error = Client::connect(&Options { kerberos: None, ..secured(None, None) }).err().unwrap();
    assert!(matches!(error, Error::KerberosRequired { .. }), "{error}");
}

#[test]
fn an_unsecured_metastore_says_that_it_has_none() {
    with_tickets(&variable("KERBEROS_CACHE"), || {
        let uris = vec![variable("METASTORE_2_3").replace("127.0.0.1", "localhost")];
        let options = Options { uris, timeout: Duration::from_secs(5), ..secured(None, None) };
        let error = Client::connect(&options).err().unwrap();
        assert!(matches!(error, Error::KerberosNotOffered { .. }), "{error}");
    });
}
