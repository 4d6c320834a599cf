//! The ways to name a cluster, and a NameNode that is down.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::{print, xml};
use crate::support::{Workspace, environment};

const ROW: &str = "{\"id\":1}\n";

fn namenode() -> String {
    environment("ROWFERRY_TEST_HDFS").replace("hdfs://", "")
}

/// Writes one row to the `url`, with these keys.
fn write(work: &Workspace, url: &str, keys: &str) -> String {
    work.write("row.jsonl", ROW);
    format!("[reader]\nplugin = 'jsonl'\npath = 'row.jsonl'\n[writer]\nplugin = 'jsonl'\npath = '{url}'\n{keys}")
}

/// A new folder with one row.
fn filled_folder(work: &Workspace) -> String {
    let folder = format!("/rowferry-{:08x}", fastrand::u32(..));
    work.run(&write(work, &format!("hdfs://{}{folder}/t", namenode()), "")).succeeds();
    folder
}

fn read(url: &str, keys: &str) -> String {
    print("jsonl", url).replace("[writer]", &format!("{keys}\n[writer]"))
}

/// An address on loopback that no other test has.
fn own_host() -> String {
    format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

/// Leads to the NameNode, and keeps what that is sent.
fn relay(listener: TcpListener) -> Arc<Mutex<Vec<u8>>> {
    let sent = Arc::<Mutex<Vec<u8>>>::default();
    let kept = sent.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, kept) = (TcpStream::connect(namenode()).unwrap(), kept.clone());
            let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
            std::thread::spawn(move || {
                let mut bytes = [0; 4096];
                while let Ok(length @ 1..) = (&client).read(&mut bytes) {
                    kept.lock().unwrap().extend(&bytes[..length]);
                    (&server).write_all(&bytes[..length])?;
                }
                server.shutdown(Shutdown::Both)
            });
        }
    });
    sent
}

#[test]
fn a_cluster_goes_by_each_name_that_hadoop_takes() {
    let (work, host) = (Workspace::new(), own_host());
    let folder = filled_folder(&work);
    relay(TcpListener::bind((&*host, 8020)).unwrap());
    let down = TcpListener::bind((own_host(), 0)).unwrap().local_addr().unwrap().to_string();
    let site = [
        ("dfs.ha.namenodes.ns", "\n  nn1, nn2\n"),
        (" dfs.namenode.rpc-address.ns.nn1 ", &down),
        ("dfs.namenode.rpc-address.ns.nn2", "${master}"),
        ("dfs.namenode.rpc-address.lone", "${master}"),
        ("master", &namenode()),
    ];
    work.write("conf/hdfs-site.xml", xml(&site));
    work.write("conf/core-site.xml", xml(&[("fs.defaultFS", "hdfs://ns:8020/")]));
    for authority in [&*host, "ns", "ns:8020", "lone", ""] {
        let job = read(&format!("hdfs://{authority}{folder}/t"), "hadoop_conf_dir = 'conf'");
        assert_eq!(work.run(&job).succeeds().stdout, ROW, "{authority}");
    }

    // Two spellings of one folder do not double its rows.
    let both = format!("'hdfs://ns{folder}/t', 'hdfs://ns:8020{folder}/t'");
    let job = read("", "hadoop_conf_dir = 'conf'").replace("path = ''", &format!("path = [{both}]"));
    assert_eq!(work.run(&job).succeeds().stdout, ROW);

    let job = read("hdfs:///t", "hadoop_conf_dir = '.'");
    work.run(&job).refuses(&["job.toml:3", "names no NameNode"]);
    work.write("conf/core-site.xml", "<configuration>");
    work.run(&read("hdfs://ns/t", "hadoop_conf_dir = 'conf'")).refuses(&["cannot read", "core-site.xml"]);
    work.run(&read("row.jsonl", "hadoop_conf_dir = 'conf'")).succeeds();
}

#[test]
fn viewfs_follows_its_links_and_needs_no_fallback() {
    let work = Workspace::new();
    let (target, keys) = (format!("hdfs://{}{}", namenode(), filled_folder(&work)), "hadoop_conf_dir = 'conf'");
    let include = r#"<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="mounts.xml"/></configuration>"#;
    work.write("conf/core-site.xml", xml(&[("fs.defaultFS", "viewfs://all")]).replace("</configuration>", include));
    work.run(&read("viewfs://all/data/crm/t", keys)).refuses(&["cannot read", "mounts.xml"]);

    work.write("conf/mounts.xml", xml(&[("fs.viewfs.mounttable.all.link./data/crm", &target)]));
    work.run(&write(&work, "viewfs://all/data/crm/u", keys)).succeeds();
    for (url, rows) in [("viewfs://all/data/crm/t", 1), ("viewfs:///data/crm/*", 2), (&format!("{target}/u"), 1)] {
        assert_eq!(work.run(&read(url, keys)).succeeds().stdout, ROW.repeat(rows), "{url}");
    }
    work.run(&read("viewfs://all/data/crm2", keys)).refuses(&["no fs.viewfs.mounttable.all.link leads"]);

    let keys = format!("{keys}\nhadoop.fs.viewfs.mounttable.all.linkFallback = '{target}'");
    assert_eq!(work.run(&read("viewfs://all/t", &keys)).succeeds().stdout, ROW);
    for url in ["viewfs://all/data", "viewfs://all/data/c*/t"] {
        work.run(&read(url, &keys)).refuses(&["spans the mount point /data/crm"]);
    }
}

/// Hadoop 2 has no Observers, so this shows that none is looked for.
#[test]
fn only_the_active_namenode_is_asked() {
    let (work, listener) = (Workspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let keys = format!(
        "hadoop.dfs.ha.namenodes.ns = 'a'\nhadoop.dfs.namenode.rpc-address.ns.a = '{}'\n\
         hadoop.dfs.client.failover.proxy.provider.ns = 'org.apache.hadoop.hdfs.server.namenode.ha.ObserverReadProxyProvider'",
        listener.local_addr().unwrap()
    );
    let (sent, url) = (relay(listener), format!("hdfs://ns/rowferry-{:08x}", fastrand::u32(..)));
    work.run(&write(&work, &url, &keys)).succeeds();
    assert_eq!(work.run(&read(&url, &keys)).succeeds().stdout, ROW);
    let sent = String::from_utf8_lossy(&sent.lock().unwrap()).into_owned();
    assert!(sent.contains("getListing") && !sent.contains("getHAServiceState"));
}

#[test]
fn a_namenode_that_is_down_is_waited_for_and_then_unavailable() {
    let work = Workspace::new();
    let address = TcpListener::bind((own_host(), 0)).unwrap().local_addr().unwrap();
    let url = format!("hdfs://{address}{}/t", filled_folder(&work));
    for job in [read(&url, "timeout = '10s'"), write(&work, &url, "timeout = '10s'")] {
        assert_eq!(work.run(&job).fails(&["cannot reach HDFS"]).report["error_kind"], "unavailable");
    }

    let mut run = work.start(&read(&url, ""));
    let mut log = BufReader::new(run.stderr.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("waiting up to 30s")));
    relay(TcpListener::bind(address).unwrap());
    assert_eq!(work.finish(run).succeeds().stdout, ROW);
}
