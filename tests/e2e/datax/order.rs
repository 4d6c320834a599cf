//! Jobs whose result in DataX depends on the order of their rows.

use serde_json::json;

use super::*;

fn load(site: &Site, rows: &str, more: Value) -> Outcome {
    site.work.write("in/rows", rows);
    let reader = txtfilereader(&["long", "long"], json!({ "nullFormat": "" }));
    site.launch(&with_no_limit(job(reader, mysqlwriter("t", more)))).succeeds()
}

#[test]
fn rows_meet_on_a_second_unique_key_in_source_order() {
    let site = Site::new("CREATE TABLE t (id INT PRIMARY KEY, n INT UNIQUE)");
    for (mode, kept) in [("replace", "1|7"), ("update", "2|7"), ("insert ignore", "2|7"), ("insert", "2|7")] {
        load(&site, "2,7\n1,7\n", json!({ "writeMode": mode, "preSql": ["DELETE FROM t"] }));
        assert_eq!(site.db.rows("SELECT * FROM t"), [kept], "{mode}");
    }
    site.rowferry(&["plan", "job.json", "--out", "plan"]).refuses(&["keeps its source's order"]);
}

#[test]
fn a_parent_is_written_before_its_child() {
    let site = Site::new("CREATE TABLE t (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES t (id))");
    assert_eq!(totals(&load(&site, "9,\n5,9\n1,5\n", json!({}))), [3, 0]);
    assert_eq!(site.db.rows("SELECT * FROM t ORDER BY id"), ["1|5", "5|9", "9|NULL"]);
}

#[test]
fn generated_ids_follow_the_source_over_files_and_transactions() {
    let site = Site::new("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, code INT UNIQUE, place INT)");
    let rows = |places: std::ops::Range<i32>| String::from_iter(places.map(|place| format!("{},{place}\n", -place)));
    site.work.write("in/earlier", rows(1..10_500));
    load(&site, &rows(10_500..10_600), json!({ "column": ["code", "place"] }));
    assert_eq!(site.db.value("SELECT COUNT(*), SUM(id = place) FROM t"), "10599|10599");
}

#[test]
fn a_generated_id_takes_none_that_the_source_gave_before() {
    let site = Site::new("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT)");
    assert_eq!(totals(&load(&site, "1,1\n,2\n", json!({}))), [2, 0]);
    assert_eq!(site.db.rows("SELECT * FROM t"), ["1|1", "2|2"]);
}

#[test]
fn order_is_kept_only_where_datax_had_one_and_it_matters() {
    let site =
        Site::new("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE u (id INT PRIMARY KEY, n INT UNIQUE)");
    for (table, channels, split_by, order) in [
        ("t", 1, "", "by that key"),
        ("u", 1, "id", "the source's"),
        ("u", 4, "", "the source's"),
        ("u", 4, "id", "by that key"),
    ] {
        let job = job(mysqlreader("t", json!({ "splitPk": split_by })), mysqlwriter(table, json!({})));
        let job = with_setting(job, "speed", json!({ "channel": channels }));
        site.launch(&with_setting(job, "dryRun", true.into())).exits(0, &[&format!("{order}, spilling")]);
    }
}
