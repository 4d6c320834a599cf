//! Clusters as they are in production: with Kerberos, two NameNodes, and machines that die.

use std::process::Command;

use serde_json::json;

use super::hive;
use super::orc::orc;
use crate::support::{Outcome, Workspace, environment};

fn kerberos(name: &str) -> String {
    environment(&format!("ROWFERRY_TEST_KERBEROS_{name}"))
}

/// With the ticket cache and Hadoop's configuration only if it `has_environment`.
fn secured(metastore: &str, keys: &str, has_environment: bool) -> Outcome {
    let job = format!("[reader]\nplugin = 'hive'\nmetastore = '{}'\ntable = 'people'\n{keys}", kerberos(metastore));
    let work = Workspace::new();
    let mut command = work.job_command("preview", &job);
    command.env("KRB5_CONFIG", kerberos("CONFIG")).env("KRB5CCNAME", work.path("no tickets"));
    if has_environment {
        command.env("KRB5CCNAME", kerberos("CACHE")).env("HADOOP_CONF_DIR", kerberos("CONF_DIR"));
    }
    work.execute(&mut command)
}

#[test]
fn kerberos_works_by_ticket_cache_and_by_keytab() {
    let service = "metastore_principal = 'hive/_HOST@ROWFERRY.TEST'\n";
    let (principal, keytab, folder) = (kerberos("PRINCIPAL"), kerberos("KEYTAB"), kerberos("CONF_DIR"));
    let own = format!(
        "{service}kerberos_principal = '{principal}'\nkerberos_keytab = '{keytab}'\nhadoop_conf_dir = '{folder}'"
    );
    for outcome in [secured("METASTORE", service, true), secured("METASTORE_AUTH", &own, false)] {
        let mut rows = outcome.succeeds().rows();
        rows.sort_by_key(|row| row["id"].as_i64());
        assert_eq!(rows, [(1, "Ada"), (2, "Bea"), (3, "Cy")].map(|(id, name)| json!({"id": id, "name": name})));
    }
    secured("METASTORE", "", true).refuses(&["job.toml:3", "metastore_principal"]);
    secured("METASTORE", service, false).refuses(&["job.toml:3", "Kerberos", "kinit"]);
}

#[test]
fn hdfs_without_credentials_says_that_it_wants_kerberos() {
    let work = Workspace::new();
    for keys in [String::new(), format!("hadoop_conf_dir = '{}'", kerberos("CONF_DIR"))] {
        let mut command = work.job_command("preview", &hive(kerberos("HDFS") + "/", &keys));
        command.env("KRB5_CONFIG", kerberos("CONFIG")).env("KRB5CCNAME", work.path("no tickets"));
        work.execute(&mut command).refuses(&["job.toml:3", "kerberos_keytab"]);
    }
}

pub fn call(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(environment(program)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn a_read_outlives_a_namenode_and_each_datanode() {
    const ROWS: i64 = 40_000;
    // Other tests write to this cluster.
    let alone = std::fs::File::open(environment("ROWFERRY_TEST_HA_CONF_DIR")).unwrap();
    alone.lock().unwrap();
    let control = |arguments: &[&str]| call("ROWFERRY_TEST_HA_CONTROL", arguments);
    let (work, folder) = (Workspace::new(), format!("/rowferry-{:08x}", fastrand::u32(..)));
    for part in 0..2 {
        let rows = Vec::from_iter((0..ROWS / 2).map(|id| vec![part * ROWS / 2 + id, 1]));
        work.write(&format!("t/00000{part}_0"), orc(&rows, false, 1000, None));
    }
    control(&["revive"]);
    call("ROWFERRY_TEST_HA_SHELL", &["-D", "dfs.blocksize=32768", "-put", work.path("t").to_str().unwrap(), &folder]);
    let conf_dir = environment("ROWFERRY_TEST_HA_CONF_DIR");

    // One job has the cluster from its folder, and the other from its own keys.
    let site = std::fs::read_to_string(format!("{conf_dir}/hdfs-site.xml")).unwrap();
    let address = |node: &str| {
        let (_, after) = site.split_once(&format!("rpc-address.rowferry-ha.{node}")).unwrap();
        after.split("CDATA[").nth(1).unwrap().split(']').next().unwrap().to_owned()
    };
    let own = format!(
        "[reader.hadoop]\ndfs.ha.namenodes.mine = ['a', 'b']\n\
         dfs.namenode.rpc-address.mine.a = '{}'\n'dfs.namenode.rpc-address.mine.b' = '{}'",
        address("nn1"),
        address("nn2")
    );
    let jobs = [
        ("dn1", hive(environment("ROWFERRY_TEST_HA_HDFS") + &folder, &format!("hadoop_conf_dir = '{conf_dir}'"))),
        ("dn2", hive(format!("hdfs://mine{folder}"), &own)),
    ];
    for (datanode, job) in jobs {
        // It stalls on the full pipe, within the first file.
        let reading = work.stalled_preview(&job);
        control(&["kill", &control(&["active"])]);
        control(&["kill", datanode]);
        control(&["failover"]);
        let expected: String = (0..ROWS).map(|id| format!("{{\"id\":{id},\"version\":1}}\n")).collect();
        assert!(work.finish(reading).succeeds().stdout == expected[1..], "without {datanode}");
        control(&["revive"]);
    }
}

#[test]
fn a_namenode_that_is_silent_is_passed_over() {
    let (work, silent) = (Workspace::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (hdfs, file) = (environment("ROWFERRY_TEST_HDFS"), format!("/rowferry-{:08x}", fastrand::u32(..)));
    work.write("t/000000_0", orc(&[vec![1, 1]], false, 1, None));
    call("ROWFERRY_TEST_HDFS_SHELL", &["-put", work.path("t").to_str().unwrap(), &file]);
    let keys = format!(
        "timeout = '9s'\n[reader.hadoop]\ndfs.ha.namenodes.mine = 'a,b'\n\
         dfs.namenode.rpc-address.mine = {{ a = '{}', b = '{}' }}",
        silent.local_addr().unwrap(),
        hdfs.trim_start_matches("hdfs://")
    );
    assert_eq!(work.preview(&hive(format!("hdfs://mine{file}"), &keys)).succeeds().rows().len(), 1);
}
