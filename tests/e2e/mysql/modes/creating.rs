use serde_json::json;

use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Profile, Workspace, fixture, hive_reader};

#[test]
fn check_prints_the_table_that_a_run_creates() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let reader = work.rows(&["`a``b` string", "n int"], ["a", "A", "é"].map(|key| json!([key, 1])));
    let job = reader + &db.writer("create_table = true\nprimary_key = ['N', 'a`b']\nmode = 'upsert'");
    let plan = work.check(&job).succeeds().stdout;
    let ddl = plan.split("\n\n").find(|part| part.starts_with("CREATE TABLE `")).unwrap();
    assert!(ddl.contains("`a``b` varchar(255) COLLATE") && ddl.contains("PRIMARY KEY (`n`, `a``b`)"), "{ddl}");
    assert!(db.rows("SHOW TABLES").is_empty());

    if Profile::current() == Profile::RowGrants {
        work.run(&job).refuses(&["job.toml:9", "cannot create", "to hand to a DBA"]);
        db.execute(ddl);
    }
    for _ in 0..2 {
        work.run(&job).succeeds();
        assert_eq!(db.rows(ALL_ROWS), ["A|1", "a|1", "é|1"]);
    }
    assert!(!work.check(&job).succeeds().stdout.contains("CREATE TABLE `"));
}

#[test]
fn a_created_table_holds_every_hive_type() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let reader = hive_reader("h23_orc_zlib", fixture("h23_orc_zlib/table").to_str().unwrap());
    work.run(&(reader + &db.administrators_writer("create_table = true\nprimary_key = 'id'\nround = true"))).succeeds();
    let types = db.rows(&format!(
        "SELECT IF(data_type = 'longtext', 'text', data_type) FROM information_schema.columns \
         WHERE table_schema = '{}' AND table_name = 't' ORDER BY ordinal_position",
        db.name
    ));
    let expected = "int tinyint tinyint smallint bigint float double decimal decimal text char varchar longblob date \
                    datetime {nested} {nested} {nested}";
    let nested = if db.value("SELECT VERSION()").contains("MariaDB") { "text" } else { "json" };
    assert_eq!(types.join(" "), expected.replace("{nested}", nested));
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "7");
}

#[test]
fn a_table_that_exists_stays_and_a_wrong_key_is_refused() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let run = |keys: &str| work.run(&(people(&work, [1]) + &db.administrators_writer(keys)));
    run("create_table = true\nprimary_key = ['idd']").refuses(&["job.toml:10", "did you mean \"id\"?"]);
    run("create_table = true\nprimary_key = ['id', 'ID']").refuses(&["listed twice"]);
    for mode in ["upsert", "replace", "ignore", "mirror"] {
        run(&format!("create_table = true\nmode = '{mode}'")).refuses(&["job.toml:9", "set primary_key"]);
    }
    work.verify(&(people(&work, [1]) + &db.writer("create_table = true"))).fails(&["no run has created"]);
    run("primary_key = ['id']").refuses(&["job.toml:9", "only with create_table"]);
    db.execute(&format!("{TABLE}; INSERT INTO t VALUES (0, 'old')"));
    run("create_table = true\nprimary_key = ['name']").succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["0|old", "1|n1"]);
}

#[test]
fn many_short_strings_still_fit_a_page() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let columns = Vec::from_iter((0..120).map(|n| format!("c{n} varchar(50)")));
    let reader = work.rows(&Vec::from_iter(columns.iter().map(String::as_str)), [json!(vec!["😀".repeat(50); 120])]);
    let job = reader + &db.administrators_writer("create_table = true");
    work.run(&job).succeeds();
    work.verify(&job).succeeds();
}
