//! What a cluster, or a folder, says about new files and replaced ones: the umask, ACLs, groups and the trash.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::xml;
use crate::support::{Workspace, environment};

struct Cluster {
    work: Workspace,
    /// The variable with its `hadoop fs`.
    shell: &'static str,
    url: String,
    conf_dir: String,
    folder: String,
    _turn: Option<File>,
}

impl Cluster {
    /// Its NameNode has no trash and no ACLs. The `properties` are in its clients' configuration.
    fn plain(properties: &[(&str, &str)]) -> Self {
        let (work, folder) = (Workspace::new(), format!("/rowferry-{:08x}", fastrand::u32(..)));
        work.write("conf/core-site.xml", xml(properties));
        let (shell, url) = ("ROWFERRY_TEST_HDFS_SHELL", environment("ROWFERRY_TEST_HDFS"));
        Self { work, shell, url, conf_dir: "conf".into(), folder, _turn: None }
    }

    /// Its NameNodes have both.
    fn with_trash_and_acls() -> Self {
        let conf_dir = environment("ROWFERRY_TEST_HA_CONF_DIR");
        // Another test kills its nodes.
        let turn = File::open(&conf_dir).unwrap();
        turn.lock().unwrap();
        let (shell, url) = ("ROWFERRY_TEST_HA_SHELL", environment("ROWFERRY_TEST_HA_HDFS"));
        Self { shell, url, conf_dir, _turn: Some(turn), ..Self::plain(&[]) }
    }

    /// `@` stands for the test's folder, here and in the keys below.
    #[track_caller]
    fn shell(&self, command: &str) -> String {
        let arguments = command.replace('@', &self.folder);
        let mut shell = Command::new(environment(self.shell));
        let output = shell.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// One row for each of the `days`.
    #[track_caller]
    fn write(&self, version: u32, days: &[u32], keys: &str) -> String {
        let keys = keys.replace('@', &format!("{}{}", self.url, self.folder));
        let job = job(&self.work, version, days, &format!("hadoop_conf_dir = '{}'\n{keys}", self.conf_dir));
        self.work.run(&job).succeeds().stderr
    }

    /// The permissions and the group of all that is below a path, in the order of the names.
    fn modes(&self, path: &str) -> Vec<String> {
        let listing = self.shell(&format!("-ls -R {path}"));
        let fields = listing.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        fields.map(|fields| format!("{} {}", fields[0], fields[3])).collect()
    }
}

fn job(work: &Workspace, version: u32, days: &[u32], keys: &str) -> String {
    work.write("rows.jsonl", String::from_iter(days.iter().map(|day| format!("{{\"v\":{version},\"day\":{day}}}\n"))));
    format!("[reader]\nplugin = 'jsonl'\npath = 'rows.jsonl'\n[writer]\nplugin = 'jsonl'\nmode = 'overwrite'\n{keys}")
}

const BY_DAY: &str = "path = '@/t'\npartition_by = ['day']";

fn assert_replaced_files_go_to_the_trash(cluster: &Cluster) {
    cluster.write(1, &[1, 2], BY_DAY);
    cluster.write(2, &[1], BY_DAY);
    (1..=3).for_each(|version| drop(cluster.write(version, &[3], "file = '@/one.jsonl'")));
    assert_eq!(cluster.shell("-cat @/t/*/* @/one*"), "{\"v\":2}\n{\"v\":1}\n{\"v\":3,\"day\":3}\n");
    let trashed = cluster.shell("-cat .Trash/Current@/t/*/part__* .Trash/Current@/one.jsonl*");
    assert_eq!(trashed, "{\"v\":1}\n{\"v\":1,\"day\":3}\n{\"v\":2,\"day\":3}\n");
    assert!(cluster.modes(".Trash/Current@")[2].starts_with("drwx------"));
    assert!(!cluster.shell("-ls -R @").contains(".rowferry"));
}

#[test]
fn replaced_files_go_to_the_trash_that_the_namenode_turns_on() {
    assert_replaced_files_go_to_the_trash(&Cluster::with_trash_and_acls());
}

#[test]
fn replaced_files_go_to_the_trash_that_the_client_turns_on() {
    assert_replaced_files_go_to_the_trash(&Cluster::plain(&[("fs.trash.interval", "60")]));
}

#[test]
fn replaced_files_that_the_trash_cannot_take_wait_for_the_next_run() {
    let cluster = Cluster::plain(&[("fs.trash.interval", "60")]);
    let keys = format!("{BY_DAY}\nhadoop.dfs.user.home.dir.prefix = '{}/homes'\nuser = 'etl'", cluster.folder);
    cluster.write(1, &[1], &keys);
    cluster.shell("-touchz @/homes");
    assert!(cluster.write(2, &[1], &keys).contains("replaced cannot go to the trash"));
    cluster.shell("-rm @/homes");
    cluster.write(3, &[1], &keys);
    let mut trashed =
        Vec::from_iter(cluster.shell("-cat @/homes/etl/.Trash/Current@/t/day=1/*").lines().map(str::to_owned));
    trashed.sort();
    assert_eq!(trashed, ["{\"v\":1}", "{\"v\":2}"]);

    cluster.write(4, &[1], &format!("{keys}\nhadoop.fs.trash.interval = 0"));
    let listing = cluster.shell("-ls -R @");
    assert!(listing.matches("part__").count() == 3 && !listing.contains(".rowferry"), "{listing}");
}

#[test]
fn new_files_take_the_clusters_umask_and_their_folders_group() {
    let cluster = Cluster::plain(&[("fs.permissions.umask-mode", "u=rwx,g=rwx,o=")]);
    cluster.write(1, &[1], BY_DAY);
    cluster.shell("-chgrp sales @/t/day=1");
    cluster.write(2, &[1, 2], BY_DAY);
    let [usual, file] = ["drwxrwx--- supergroup", "-rw-rw---- supergroup"];
    assert_eq!(cluster.modes("@"), [usual, "drwxrwx--- sales", "-rw-rw---- sales", usual, file]);
}

#[test]
fn new_files_and_folders_take_their_folders_default_acl() {
    let cluster = Cluster::with_trash_and_acls();
    cluster.shell("-mkdir -p @/t/day=1");
    cluster.shell("-setfacl -m default:group:all:rwx @/t");
    cluster.shell("-setfacl -m default:group:few:rwx,default:other::--- @/t/day=1");
    cluster.write(1, &[1, 2], BY_DAY);
    let acls = cluster.shell("-getfacl -R @/t/day=*");
    let rights = |acl: &str| {
        let entries = acl.lines().filter(|line| !line.starts_with(['#', 'u', 'd']) && !line.starts_with("group::"));
        Vec::from_iter(entries.filter_map(|line| line.split('\t').next())).join(" ")
    };
    let expected = [
        "other::r-x",
        "group:few:rwx mask::rw- other::---",
        "group:all:rwx mask::rwx other::r-x",
        "group:all:rwx mask::rw- other::r--",
    ];
    assert_eq!(Vec::from_iter(acls.trim().split("\n\n").map(rights)), expected, "{acls}");
}

#[test]
fn a_local_file_takes_its_folders_default_acl() {
    let work = Workspace::new();
    std::fs::create_dir_all(work.path("t/day=1")).unwrap();
    // Linux's version 2, then `user::rwx`, `group::rwx` and `other::---`.
    let entries = [(0x01, 7), (0x04, 7), (0x20, 0)].map(|(tag, rights)| [tag, 0, rights, 0, 255, 255, 255, 255]);
    let acl = [&[2, 0, 0, 0][..], entries.as_flattened()].concat();
    rustix::fs::setxattr(work.path("t/day=1"), "system.posix_acl_default", &acl, rustix::fs::XattrFlags::empty())
        .unwrap();
    work.run(&job(&work, 1, &[1], "path = 't'\npartition_by = ['day']")).succeeds();
    let inside = std::fs::read_dir(work.path("t/day=1")).unwrap();
    let modes = inside.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o660]);
}
