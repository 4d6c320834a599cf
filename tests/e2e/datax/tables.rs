//! `mysqlreader` and `mysqlwriter`.

use serde_json::json;

use super::*;

const SHARDS: &str = "CREATE TABLE src_08 (id INT PRIMARY KEY); CREATE TABLE src_09 LIKE src_08;
    CREATE TABLE src_10 LIKE src_08; CREATE TABLE dst_0 LIKE src_08; CREATE TABLE dst_1 LIKE src_08;
    CREATE TABLE other LIKE src_08; CREATE TABLE done (name TEXT);
    INSERT INTO src_08 VALUES (1), (2); INSERT INTO src_10 VALUES (3); INSERT INTO dst_1 VALUES (99)";

#[test]
fn tables_pair_in_the_order_written() {
    let site = Site::new(SHARDS);
    let more = json!({
        "connection": [{ "jdbcUrl": URL, "table": ["dst_[0-1]"] }, { "jdbcUrl": URL, "table": ["`other`"] }],
        "preSql": ["DELETE FROM @table"],
        "postSql": ["INSERT INTO done VALUES ('@table')"],
    });
    let job = |tables| job(mysqlreader(tables, json!({})), mysqlwriter("", more.clone()));
    let rows = || ["dst_0", "dst_1", "other"].map(|table| site.db.rows(&format!("SELECT * FROM {table}")).join(","));

    site.launch(&job("src_08, src_10")).fails(&["the writer has 3 tables, and the reader 2"]);
    assert_eq!(rows(), ["", "99", ""]);
    assert_eq!(totals(&site.launch(&job("src_[08-10]")).succeeds()), [3, 0]);
    assert_eq!(rows(), ["1,2", "", "3"]);
    assert_eq!(sorted(site.db.rows("SELECT * FROM done")), ["`other`", "dst_0", "dst_1"]);
}

#[test]
fn an_account_with_the_four_row_grants_is_enough() {
    let site = Site::new(SHARDS);
    let name = &site.db.name;
    site.db.execute(&format!(
        "REVOKE ALL ON {name}.* FROM {name}; GRANT SELECT, INSERT, UPDATE, DELETE ON {name}.* TO {name}"
    ));
    for (mode, dirty) in [("insert", 1), ("insert ignore", 0), ("REPLACE", 0), ("update", 0)] {
        let writer = mysqlwriter(
            "dst_0",
            json!({ "writeMode": mode, "preSql": ["DELETE FROM dst_0", "INSERT INTO dst_0 VALUES (2)"] }),
        );
        let job = with_no_limit(job(mysqlreader("src_[08-10]", json!({ "splitPk": "`id`" })), writer));
        assert_eq!(
            totals(&site.launch(&with_setting(job, "speed", json!({ "channel": 4 }))).succeeds()),
            [3, dirty],
            "{mode}"
        );
        assert_eq!(site.db.rows("SELECT * FROM dst_0"), ["1", "2", "3"]);
    }
}

#[test]
fn a_query_with_no_rows_succeeds_as_in_datax() {
    let site = Site::new(SHARDS);
    let job = job(mysqlreader("src_09", json!({})), mysqlwriter("dst_1", json!({ "preSql": ["DELETE FROM @table"] })));
    assert_eq!(totals(&site.launch(&job).succeeds()), [0, 0]);
    assert_eq!(site.db.value("SELECT COUNT(*) FROM dst_1"), "0");
}

#[test]
fn sql_is_pasted_as_datax_pastes_it() {
    let site = Site::new(SHARDS);
    let urls = [format!("{URL}&sessionVariables=@step=10&connectTimeout=5000&serverTimezone=Asia/Shanghai")];
    let connection = json!([{ "jdbcUrl": urls, "table": ["src_08 a JOIN src_10 b"] }]);
    let more = json!({
        "connection": connection, "column": ["a.id * @step, b.id", "b.id", "@word"], "where": "a.id > 1 OR a.id < 0;",
        "session": ["SET @word = 'hi'"],
    });
    let outcome = site.launch(&job(mysqlreader("", more), txtfilewriter(json!({})))).succeeds();
    assert!(!outcome.stdout.contains("warning"), "{}", outcome.stdout);
    assert_eq!(site.lines_written(), ["20|3|3|hi"]);
}

#[test]
fn values_arrive_as_they_did() {
    let site = Site::new(
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n DECIMAL(4,1), i INT, at TIMESTAMP NULL, day DATE);
         CREATE TABLE zeros (day DATE); SET sql_mode = ''; INSERT INTO zeros VALUES ('0000-00-00')",
    );
    site.work.write("in/rows", "0,1.25,,2024-03-01 08:00:00,20240301\n,1.24,7,2024-03-01,2024-03-01 23:59:59\n");
    let job_of = |reader| job(reader, mysqlwriter("t", json!({})));
    site.launch(&job_of(txtfilereader(&[], json!({ "column": ["*"] })))).succeeds();
    site.db.execute("SET time_zone = @@GLOBAL.time_zone");
    let expected = ["1|1.3|NULL|2024-03-01 08:00:00|2024-03-01", "1|1.2|7|2024-03-01 00:00:00|2024-03-01"];
    assert_eq!(site.db.rows("SELECT id > 0, n, i, at, day FROM t ORDER BY n DESC"), expected);
    site.launch(&job(mysqlreader("zeros", json!({})), txtfilewriter(json!({})))).succeeds();
    assert_eq!(site.lines_written(), ["null"]);
}

#[test]
fn what_needs_a_lenient_server_is_named() {
    let site = Site::new(
        "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(2), n INT NOT NULL DEFAULT 5); INSERT INTO t VALUES (1, 'a', 7);
         CREATE TABLE u (id INT PRIMARY KEY, name VARCHAR(2), n INT NOT NULL)",
    );
    site.work.write("in/rows", "1,b\n2,long\n");
    let launch = |table, mut more: Value| {
        more["column"] = json!(["id", "name"]);
        site.launch(&with_no_limit(job(txtfilereader(&["long", "string"], json!({})), mysqlwriter(table, more))))
    };
    let lenient = json!({ "writeMode": "update", "session": ["set session sql_mode=''"] });
    launch("t", json!({ "writeMode": "insert ignore" })).exits(0, &["insert ignore passes over repeated keys only"]);
    assert_eq!(totals(&launch("t", lenient.clone()).exits(0, &["strict mode whatever sql_mode says"])), [2, 1]);
    assert_eq!(site.db.rows("SELECT * FROM t"), ["1|b|7"]);
    launch("u", lenient).fails(&["the column n of", "even an update needs it"]);
}

#[test]
fn a_pre_sql_that_may_change_the_source_is_refused() {
    let site = Site::new(SHARDS);
    let launch = |sql: &str| {
        site.launch(&job(mysqlreader("src_09", json!({})), mysqlwriter("dst_0", json!({ "preSql": [sql] }))))
    };
    for sql in ["INSERT INTO `src_09` VALUES (1)", "CALL fill()"] {
        launch(sql).fails(&["preSql may change", "src_09, which the reader would read as it was"]);
    }
    assert_eq!(site.db.value("SELECT COUNT(*) FROM src_09"), "0");
    launch("INSERT INTO other SELECT * FROM src_09").succeeds();
}
