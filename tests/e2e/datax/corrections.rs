//! Where DataX gives a wrong result. Those about being stopped are in `stopping`.

use serde_json::{Value, json};

use super::*;
use crate::support::{fixture as hive_fixture, wait_until};

fn hive_table(name: &str) -> PathBuf {
    hive_fixture(name).join("table")
}

/// Hive's answer, as `txtfilewriter` writes it.
fn hives_lines(table: &str, columns: usize) -> Vec<String> {
    let line = |line: &str| {
        let cells: Vec<Option<String>> = serde_json::from_str(line).unwrap();
        let cells = cells.into_iter().map(|cell| cell.filter(|text| text != "__HIVE_DEFAULT_PARTITION__"));
        Vec::from_iter(cells.take(columns).map(|cell| cell.unwrap_or("null".into()))).join("|")
    };
    sorted(std::fs::read_to_string(hive_fixture(table).join("expected.jsonl")).unwrap().lines().map(line))
}

#[test]
fn replace_on_sixteen_channels_leaves_no_row_stale() {
    let site = Site::new("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, cid VARCHAR(20) UNIQUE, version INT)");
    let writer = mysqlwriter("t", json!({ "writeMode": "replace", "column": ["cid", "version"] }));
    let job =
        with_setting(job(txtfilereader(&["string", "long"], json!({})), writer), "speed", json!({ "channel": 16 }));
    for version in [1, 2] {
        let rows = (0..36_000u64).map(|row| format!("c{:016x},{version}\n", row.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
        site.work.write("in/rows", String::from_iter(rows));
        assert_eq!(totals(&site.launch(&job).succeeds()), [36_000, 0]);
    }
    assert_eq!(site.db.rows("SELECT version, COUNT(*) FROM t GROUP BY version"), ["2|36000"]);
}

#[test]
fn a_deadlock_makes_no_dirty_row() {
    let site = Site::new("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8)); CREATE TABLE ballast (n INT)");
    let (db, watcher) = (&site.db, site.db.rival());
    site.work.write("in/rows", "1,new\n2,new\n");
    db.execute("INSERT INTO t VALUES (1, 'old'), (2, 'old'); BEGIN; UPDATE t SET name = 'held' WHERE id = 2");
    let writer = mysqlwriter("t", json!({ "writeMode": "replace" }));
    let child = site.start(&job(txtfilereader(&["long", "string"], json!({})), writer));
    watcher.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
    wait_until("the job is blocked", || watcher.value("SELECT name FROM t WHERE id = 1") == "new");
    // The server ends the lighter transaction.
    db.execute(&format!("INSERT INTO ballast VALUES {}", ["(0)"; 100].join(",")));
    db.execute("UPDATE t SET name = 'held' WHERE id = 1; COMMIT");
    assert_eq!(totals(&finish(&site.work, child).exits(0, &["deadlocks: 1"])), [2, 0]);
    assert_eq!(db.rows("SELECT * FROM t"), ["1|new", "2|new"]);
}

#[test]
fn a_transactional_table_gives_hives_rows() {
    let site = Site::new("");
    for (table, glob) in [
        ("h12_update_delete", ""),
        ("h12_base_and_deltas", "*"),
        ("split_update_delete", "*/bucket_*"),
        ("h12_partitioned", "region=*/*"),
    ] {
        let mut reader =
            hdfsreader("orc", hive_table(table).join(glob), json!({ "column": typed(&["long", "string"]) }));
        site.launch(&job(reader.clone(), txtfilewriter(json!({})))).fails(&["snapshot = \"all\""]);
        reader["parameter"]["snapshot"] = "all".into();
        site.launch(&job(reader, txtfilewriter(json!({})))).succeeds();
        assert_eq!(site.lines_written(), hives_lines(table, 2), "{table}");
    }
}

#[test]
fn the_type_decimal_is_exact_and_an_unknown_type_is_refused() {
    let site = Site::new("CREATE TABLE t (n DECIMAL(38,10)); INSERT INTO t VALUES (0)");
    site.work.write("in/rows", "1234567890123456789012345678.0123456789\n");
    let job = |name| job(txtfilereader(&[name], json!({})), mysqlwriter("t", json!({ "preSql": ["DELETE FROM t"] })));
    site.launch(&job("money")).fails(&["type \"money\" is not supported"]);
    assert_eq!(site.db.value("SELECT * FROM t"), "0.0000000000");
    assert_eq!(totals(&site.launch(&job("decimal")).succeeds()), [1, 0]);
    assert_eq!(site.db.value("SELECT * FROM t"), "1234567890123456789012345678.0123456789");
}

#[test]
fn fractions_of_a_second_are_kept() {
    let site = Site::new("CREATE TABLE t (a DATETIME(6), b TIMESTAMP(6) NULL, c TIME(6)); CREATE TABLE u LIKE t");
    site.work.write("in/rows", "2024-03-01 08:00:00.123456,2024-03-01 08:00:00.000001,08:00:00.5\n");
    site.launch(&job(txtfilereader(&["date", "date", "date"], json!({})), mysqlwriter("t", json!({})))).succeeds();
    site.launch(&job(mysqlreader("t", json!({})), mysqlwriter("u", json!({})))).succeeds();
    site.db.execute("SET time_zone = @@GLOBAL.time_zone");
    assert_eq!(
        site.db.rows("SELECT * FROM u"),
        ["2024-03-01 08:00:00.123456|2024-03-01 08:00:00.000001|08:00:00.500000"]
    );
}

#[test]
fn nested_values_are_json_and_binary_is_its_bytes() {
    let site = Site::new("CREATE TABLE t (id INT, bytes BLOB, list TEXT, map TEXT)");
    let columns = Value::from_iter([0, 12, 15, 16].map(|index| json!({ "index": index, "type": "string" })));
    let reader = hdfsreader("orc", hive_table("h23_orc_zlib"), json!({ "column": columns }));
    assert_eq!(totals(&site.launch(&job(reader, mysqlwriter("t", json!({})))).succeeds()), [7, 0]);
    let expected = [r#"616263|[1,2,3]|{"k":"v","x":"y"}"#, r#"00FF80FE|[7,null]|{"键":"值"}"#];
    assert_eq!(site.db.rows("SELECT HEX(bytes), list, map FROM t WHERE id <= 2 ORDER BY id"), expected);
}

#[test]
fn partition_columns_are_offered() {
    let site = Site::new("CREATE TABLE t (id INT, city TEXT)");
    let reader = |more| hdfsreader("orc", hive_table("h12_orc_partitioned"), more);
    let (id, city) = (json!({ "index": 0, "type": "long" }), json!([{ "value": "city", "type": "string" }]));
    let writer = mysqlwriter("t", json!({ "column": ["id", "city"], "preSql": ["DELETE FROM t"] }));
    let cities = || site.db.rows("SELECT city, COUNT(*) FROM t GROUP BY city ORDER BY city");
    for more in [
        json!({ "column": [id, { "name": "city", "type": "string" }] }),
        json!({ "column": [id], "hivePartitionColumn": city }),
    ] {
        site.launch(&job(reader(more), writer.clone())).succeeds();
        assert_eq!(cities(), ["NULL|2", "x+y z|2", "北京|2"]);
    }
    // A job that has made up for DataX with a constant goes on working.
    let more = json!({ "column": [id, { "value": "any", "type": "string" }], "hivePartitionColumn": city });
    site.launch(&job(reader(more), writer)).exits(0, &["hivePartitionColumn adds nothing"]);
    assert_eq!(cities(), ["any|6"]);
}

#[test]
fn an_empty_source_fails_and_leaves_the_target_alone() {
    let site = Site::new("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
    site.work.write("in/_SUCCESS", "");
    site.work.write("in/000000_0", "");
    site.work.write("none/_SUCCESS", "");
    site.work.write("out/part__old", "1\n");
    for reader in [
        hdfsreader("orc", "${dir}/in", json!({})),
        hdfsreader("text", "${dir}/in/*", json!({})),
        txtfilereader(&["long"], json!({ "path": "${dir}/none" })),
    ] {
        for writer in [mysqlwriter("t", json!({ "preSql": ["DELETE FROM @table"] })), txtfilewriter(json!({}))] {
            site.launch(&job(reader.clone(), writer)).fails(&["no data file"]);
        }
    }
    assert_eq!((site.db.rows("SELECT * FROM t"), site.lines_written()), (vec!["1".into()], vec!["1".into()]));
}

#[test]
fn files_with_no_rows_fail_only_a_job_that_deletes() {
    let site = Site::new("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
    site.work.write("in/zero_bytes", "");
    site.work.write("titled/rows", "id\n");
    site.work.write("out/part__old", "1\n");
    for reader in [
        hdfsreader("orc", fixture("no_rows.orc"), json!({})),
        txtfilereader(&["long"], json!({})),
        txtfilereader(&["long"], json!({ "path": "${dir}/titled", "skipHeader": true })),
    ] {
        let [before, after] = ["preSql", "postSql"].map(|key| mysqlwriter("t", json!({ key: ["DELETE FROM t"] })));
        for writer in [before, after, txtfilewriter(json!({}))] {
            site.launch(&job(reader.clone(), writer)).fails(&["the source holds 0 rows"]);
        }
        for writer in [mysqlwriter("t", json!({})), txtfilewriter(json!({ "writeMode": "append" }))] {
            assert_eq!(totals(&site.launch(&job(reader.clone(), writer)).succeeds()), [0, 0]);
        }
    }
    assert_eq!((site.db.rows("SELECT * FROM t"), site.lines_written()), (vec!["1".into()], vec!["1".into()]));
}

#[test]
fn hives_null_needs_no_null_format() {
    let site = Site::new("CREATE TABLE t (n INT, tiny TINYINT, day DATE, name TEXT)");
    site.work.write("in/rows", "\\N,\\N,\\N,\\N\n");
    let output = [("n", "int"), ("tiny", "tinyint"), ("day", "date"), ("name", "string")];
    for column in [typed(&["double", "long", "date", "string"]), json!(["*"])] {
        let reader = hdfsreader("text", "${dir}/in", json!({ "column": column }));
        let outcome = site.launch(&job(reader.clone(), mysqlwriter("t", json!({}))));
        assert_eq!(totals(&outcome.succeeds()), [1, 0]);
        site.launch(&job(reader, hdfswriter("text", &output, json!({ "nullFormat": "-" })))).succeeds();
        assert_eq!(site.lines_written(), ["-|-|-|-"]);
    }
    assert_eq!(site.db.rows("SELECT * FROM t"), ["NULL|NULL|NULL|NULL"; 2]);

    // Outside Hive's text it may be meant, in a string.
    let reader = txtfilereader(&["double", "long", "date", "string"], json!({}));
    site.launch(&job(reader, txtfilewriter(json!({})))).succeeds();
    assert_eq!(site.lines_written(), ["null|null|null|\\N"]);
}

#[test]
fn one_large_orc_file_is_split() {
    let site = Site::new("");
    let reader = hdfsreader("orc", fixture("stripes.orc"), json!({ "column": typed(&["long"]) }));
    let job = job(reader, json!({ "name": "streamwriter", "parameter": { "print": false } }));
    site.launch(&with_setting(job.clone(), "dryRun", true.into())).exits(0, &["1 file", "3 splits"]);
    assert_eq!(totals(&site.launch(&job).succeeds()), [300_000, 0]);
}

#[test]
fn hive_text_keeps_its_quotes_and_spaces() {
    let site = Site::new("");
    site.work.write("in/000000_0", "1\x01\"big\" deal\n2\x01\"open\n3\x01  edge  \n");
    let reader =
        hdfsreader("text", "${dir}/in", json!({ "fieldDelimiter": "\x01", "column": typed(&["long", "string"]) }));
    site.launch(&job(reader, txtfilewriter(json!({})))).succeeds();
    assert_eq!(site.lines_written(), ["1|\"big\" deal", "2|\"open", "3|  edge  "]);
}

#[test]
fn a_day_that_does_not_exist_is_dirty() {
    let site = Site::new("CREATE TABLE t (day DATE)");
    site.work.write("in/rows", "2024-02-29\n2024-02-31\n");
    for name in ["string", "date"] {
        let outcome = site.launch(&with_no_limit(job(txtfilereader(&[name], json!({})), mysqlwriter("t", json!({})))));
        assert_eq!(totals(&outcome.exits(0, &["dirty: ", "row 2"])), [2, 1]);
    }
    assert_eq!(site.db.rows("SELECT * FROM t"), ["2024-02-29"; 2]);
}

#[test]
fn bits_and_a_null_year_keep_their_values() {
    let site = Site::new("CREATE TABLE t (b BIT(8), y YEAR); CREATE TABLE u LIKE t; INSERT INTO t VALUES (6, NULL)");
    site.launch(&job(mysqlreader("t", json!({})), mysqlwriter("u", json!({})))).succeeds();
    assert_eq!(site.db.rows("SELECT b + 0, y FROM u"), ["6|NULL"]);
    site.launch(&job(mysqlreader("t", json!({})), txtfilewriter(json!({})))).succeeds();
    assert_eq!(site.lines_written(), ["6|null"]);
}

#[test]
fn null_and_empty_text_stay_apart_in_hive_text() {
    let site = Site::new("CREATE TABLE t (id INT, name TEXT); INSERT INTO t VALUES (1, NULL), (2, '')");
    let writer = hdfswriter("text", &[("id", "INT"), ("name", "STRING")], json!({}));
    site.launch(&job(mysqlreader("t", json!({})), writer)).succeeds();
    assert_eq!(site.lines_written(), ["1|\\N", "2|"]);
}

#[test]
fn a_filter_for_null_drops_only_nulls() {
    let site = Site::new("");
    site.work.write("in/rows", "2024-03-01,1,1.5\n\\N,\\N,\\N\n");
    let job = job(txtfilereader(&["date", "long", "double"], json!({ "nullFormat": "\\N" })), txtfilewriter(json!({})));
    for column in 0..3 {
        assert_eq!(
            totals(&site.launch(&with_step(job.clone(), "dx_filter", column, &["=", "null"])).succeeds()),
            [1, 0]
        );
        assert_eq!(site.lines_written(), ["2024-03-01 00:00:00|1|1.5"]);
    }
}

#[test]
fn a_second_content_entry_is_refused() {
    let site = Site::new("");
    site.work.write("in/rows", "1\n");
    let mut job = job(txtfilereader(&["long"], json!({})), txtfilewriter(json!({})));
    job["job"]["content"] = json!([job["job"]["content"][0], job["job"]["content"][0]]);
    site.launch(&job).fails(&["content has a second entry"]);
    assert!(!site.work.path("out").exists());
}

#[test]
fn md5_in_capitals_is_md5() {
    let site = Site::new("");
    site.work.write("in/rows", "a\n");
    let job = job(txtfilereader(&["string"], json!({})), txtfilewriter(json!({})));
    site.launch(&with_step(job, "dx_digest", 0, &["MD5", "toLowerCase"])).succeeds();
    assert_eq!(site.lines_written(), ["0cc175b9c0f1b6a831c399e269772661"]);
}

#[test]
fn what_hive_left_unfinished_is_skipped() {
    let site = Site::new("");
    site.work.write("in/000000_0", "done\n");
    site.work.write("in/.hive-staging_hive_1/-ext-10000/000000_0", "staged\n");
    site.work.write("in/_temporary/0/part", "temporary\n");
    for path in ["${dir}/in", "${dir}/in/*"] {
        site.launch(&job(hdfsreader("text", path, json!({})), txtfilewriter(json!({})))).succeeds();
        assert_eq!(site.lines_written(), ["done"]);
    }
}

#[test]
fn a_variable_that_is_not_set_reaches_no_row_and_no_statement() {
    let site = Site::new(
        "CREATE TABLE t (`$os` TEXT); CREATE TABLE u LIKE t; INSERT INTO t VALUES ('$x'); INSERT INTO u VALUES ('old')",
    );
    site.work.write("in/rows", "1\n");
    let writer = |condition: &str| mysqlwriter("u", json!({ "preSql": [format!("DELETE FROM u WHERE {condition}")] }));
    let reader = |condition: &str| mysqlreader("t", json!({ "where": condition }));
    let constant = txtfilereader(&[], json!({ "column": [{ "value": "${dt}", "type": "string" }] }));
    for job in [
        job(reader("`$os` = '${dt}'"), writer("TRUE")),
        job(reader("TRUE"), writer("`$os` = '$dt'")),
        job(constant, writer("TRUE")),
        job(reader("TRUE"), txtfilewriter(json!({ "path": "${out}/dt=$dt" }))),
    ] {
        site.launch(&job).fails(&["the variable \"dt\" is not set", "-Ddt=VALUE"]);
    }
    assert_eq!((site.db.value("SELECT * FROM u"), site.work.path("out").exists()), ("old".into(), false));

    let text = job(reader("`$os` = '$x'"), writer("TRUE")).to_string().replace("$x", "\\u0024x");
    site.work.write("job.json", format!("// for ${{dt}}\n{text}"));
    site.rowferry(&["run", "job.json"]).succeeds();
    assert_eq!(site.db.value("SELECT * FROM u"), "$x");
}

#[test]
fn a_time_of_day_is_kept_however_it_is_spelled() {
    let site = Site::new("CREATE TABLE t (at DATETIME)");
    site.work.write("in/rows", "2024-03-01T08:30:00\n2024-03-01 08:30\n2024-03-01T00:30:00Z\n");
    for name in ["string", "date"] {
        site.launch(&job(txtfilereader(&[name], json!({})), mysqlwriter("t", json!({})))).succeeds();
    }
    assert_eq!(site.db.rows("SELECT * FROM t"), ["2024-03-01 08:30:00"; 6]);
}

#[test]
fn variables_match_by_their_whole_names() {
    let mut site = Site::new("");
    site.set(&[("dt", "one"), ("dt2", "two")]);
    let reader = json!({ "sliceRecordCount": 1, "column": [{ "value": "$dt $dt2 $dt3 ${dt}2" }] });
    site.launch(&job(plugin("streamreader", reader, json!({})), txtfilewriter(json!({})))).succeeds();
    assert_eq!(site.lines_written(), ["one two $dt3 one2"]);
}
