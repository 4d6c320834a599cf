//! The files of Iceberg, Delta Lake, Hudi and Paimon tables hold deleted rows too.

use super::hive;
use super::orc::orc;
use crate::support::Workspace;
use crate::support::session::Session;

const MARKS: [(&str, &str); 5] = [
    ("metadata/00001-5c0e9b1c.metadata.json", "an Iceberg"),
    ("metadata/v2.gz.metadata.json", "an Iceberg"),
    ("_delta_log/00000000000000000000.json", "a Delta Lake"),
    (".hoodie/hoodie.properties", "a Hudi"),
    ("schema/schema-0", "a Paimon"),
];

#[test]
fn no_folder_inside_one_is_read_or_written() {
    for (mark, format) in MARKS {
        let (work, cause) = (Workspace::new(), format!("lake/t is {format} table"));
        work.write("lake/t/data/2024/dt=1/a.orc", orc(&[vec![1, 1]], false, 1, None));
        work.write(&format!("lake/t/{mark}"), "{}");
        std::os::unix::fs::symlink("lake/t/data/2024", work.path("link")).unwrap();
        for path in ["lake", "lake/t", "lake/t/data", "lake/t/data/2024/dt=1", "lake/t/data/*/*/*.orc", "link"] {
            let files = format!("[reader]\nplugin = 'orc'\npath = '{path}'\n");
            work.preview(&files).refuses(&[&cause]);
            work.preview(&(files + "as_table = true")).refuses(&[&cause]);
        }
        work.preview(&hive("lake/t/data/2024", "")).refuses(&[&cause]);
        let writer = "[writer]\nplugin = 'orc'\npath = 'lake/t/data/2024/dt=1'\nmode = 'overwrite'";
        work.run(&(work.rows(&["id int"], [serde_json::json!([2])]) + writer)).refuses(&[&cause]);
    }
}

#[test]
fn folders_that_only_share_their_names_are_read() {
    let work = Workspace::new();
    for name in ["t/metadata/notes.json", "t/schema/schema-0.json", "t/beside/_delta_log/0.json"] {
        work.write(name, "{}");
    }
    work.write("t/data/a.orc", orc(&[vec![1, 1]], false, 1, None));
    for path in ["t/data", "t/beside/../data"] {
        assert_eq!(work.preview(&format!("[reader]\nplugin = 'orc'\npath = '{path}'")).succeeds().rows().len(), 1);
    }
}

#[test]
fn nor_is_a_hive_table_that_points_into_one() {
    let (mut session, work) = (Session::new("2_3"), Workspace::new());
    work.write("t/data/a.orc", orc(&[vec![1, 1]], false, 1, None));
    work.write(&format!("t/{}", MARKS[0].0), "{}");
    session.run(&format!(
        "CREATE EXTERNAL TABLE flat (id bigint) STORED AS ORC LOCATION 'file://{0}'
         CREATE EXTERNAL TABLE parted (id bigint) PARTITIONED BY (dt int) STORED AS ORC
         ALTER TABLE parted ADD PARTITION (dt=1) LOCATION 'file://{0}'",
        work.path("t/data").display()
    ));
    for table in ["flat", "parted"] {
        work.preview(&session.reader(table, "")).refuses(&["t is an Iceberg table"]);
    }
}
