//! One job has one clock. The odd server is on +08:00, and has no zone tables.

use serde_json::json;

use super::ODD;
use crate::mysql::reading::{datax_copy, reader};
use crate::mysql::{TABLE, people};
use crate::support::{Database, Workspace};

const REFUSAL: [&str; 2] = ["is on +08:00", "set time_zone in [settings]"];
const DERIVE_DAY: &str = "[[transformer]]\nplugin = 'map'\nset = { dt = 'to_date(at)' }\n";

/// A row for each hour of five days.
fn hourly(target: &str) -> Database {
    let rows = (0..120).map(|id| format!("({id}, TIMESTAMP '2024-01-01 00:00:00' + INTERVAL {id} HOUR)"));
    let rows = Vec::from_iter(rows).join(",");
    Database::on(
        ODD,
        &format!("CREATE TABLE s (id INT PRIMARY KEY, at TIMESTAMP NULL); INSERT INTO s VALUES {rows}; {target}"),
    )
}

fn of_day(db: &Database, day: &str) -> String {
    reader(db, &format!("table = 's'\nwhere = \"at >= '{day}' AND at < '{day}' + INTERVAL 1 DAY\""))
}

#[test]
fn daily_runs_that_derive_their_day_keep_every_row() {
    let (work, db) = (Workspace::new(), hourly("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, dt DATE)"));
    let job = |day: &str| {
        of_day(&db, day)
            + DERIVE_DAY
            + &db.administrators_writer(&format!("pre_sql = \"DELETE FROM t WHERE dt = '{day}'\""))
    };
    work.run(&job("2024-01-02")).refuses(&REFUSAL).refuses(&["job.toml:3", "the transformer map"]);
    work.preview(&job("2024-01-02")).refuses(&REFUSAL);
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "0");

    for (zone, first) in [("Asia/Shanghai", 16), ("GMT+8", 16), ("UTC", 24), ("-05:00", 29)] {
        db.execute("DELETE FROM t");
        for day in ["2024-01-02", "2024-01-03", "2024-01-04"] {
            work.run(&format!("{}[settings]\ntime_zone = '{zone}'", job(day))).succeeds();
        }
        let days = [2, 3, 4].map(|day| format!("2024-01-0{day}|24|{}", first + 24 * (day - 2)));
        assert_eq!(db.rows("SELECT dt, COUNT(*), MIN(id) FROM t GROUP BY dt"), days, "{zone}");
        assert_eq!(db.value("SELECT COUNT(*) FROM t JOIN s USING (id, at)"), "72");
    }
}

#[test]
fn scripts_defaults_and_map_tell_the_same_time() {
    let schema = "CREATE TABLE t (id INT PRIMARY KEY, name TEXT, mapped DATETIME(6), usual DATETIME DEFAULT NOW());
                  CREATE TABLE log (at DATETIME)";
    let (work, db) = (Workspace::new(), Database::on(ODD, schema));
    let scripts = "pre_sql = 'INSERT INTO log VALUES (NOW())'\npost_sql = 'INSERT INTO log VALUES (NOW())'";
    let job =
        people(&work, [1]) + "[[transformer]]\nplugin = 'map'\nset = { mapped = 'now()' }\n" + &db.writer(scripts);
    work.run(&job).refuses(&REFUSAL);
    work.run(&(job + "[settings]\ntime_zone = '-03:00'")).succeeds();
    let all = "SELECT mapped AS at FROM t UNION ALL SELECT usual FROM t UNION ALL SELECT at FROM log";
    assert_eq!(db.rows(&format!("SELECT ROUND(TIMESTAMPDIFF(MINUTE, NOW(), at) / 60) FROM ({all}) x")), ["-3"; 4]);
}

#[test]
fn a_conversion_between_an_instant_and_a_wall_clock_needs_the_zone() {
    let (work, db) = (Workspace::new(), hourly("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)"));
    let first = reader(&db, "table = 's'\nwhere = 'id = 0'");
    work.run(&(first.clone() + &db.writer(""))).refuses(&REFUSAL).refuses(&["the column at datetime"]);
    work.run(&(first.clone() + "[writer]\nplugin = 'text'\npath = 'out'")).refuses(&REFUSAL);
    work.run(&(first + &db.writer("[settings]\ntime_zone = '+08:00'"))).succeeds();
    assert_eq!(db.value("SELECT at FROM t"), "2024-01-01 08:00:00");

    db.execute("DELETE FROM t; ALTER TABLE t MODIFY at TIMESTAMP NULL");
    let job = work.rows(&["id int", "at timestamp"], [json!([1, "2024-01-01 08:00:00"])]) + &db.writer("");
    work.run(&job).refuses(&REFUSAL).refuses(&["job.toml:7"]);
    work.run(&(job + "[settings]\ntime_zone = 'Asia/Shanghai'")).succeeds();
    assert_eq!(db.value("SELECT at FROM t"), "2024-01-01 00:00:00");
}

#[test]
fn a_job_that_goes_by_one_clock_or_none_needs_no_zone() {
    let (work, db) = (Workspace::new(), hourly("CREATE TABLE t LIKE s"));
    let slice = "mode = 'mirror'\nwhere = \"DATE(at) = '2024-01-02'\"";
    work.run(
        &(of_day(&db, "2024-01-02") + "[[transformer]]\nplugin = 'map'\nset = { id = 'id + 0' }\n" + &db.writer(slice)),
    )
    .succeeds();
    assert_eq!(db.value("SELECT COUNT(*), MIN(id) FROM t JOIN s USING (id, at)"), "24|16");

    db.execute(&format!("DROP TABLE t; {TABLE}; ALTER TABLE t ADD usual DATETIME DEFAULT NOW()"));
    work.run(&(people(&work, [1]) + &db.writer("post_sql = 'DO CURDATE()'"))).succeeds();
    assert_eq!(db.value("SELECT ROUND(TIMESTAMPDIFF(MINUTE, NOW(), usual) / 60) FROM t"), "8");
}

#[test]
fn two_servers_on_different_clocks_need_the_zone() {
    let (work, source) = (Workspace::new(), hourly("DO 0"));
    let target = Database::new("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL)");
    let writer = target
        .writer("session = \"SET time_zone = '+00:00'\"\npre_sql = \"DELETE FROM t WHERE DATE(at) = '2024-01-02'\"");
    let query = "query = \"SELECT id FROM s WHERE DATE(at) = '2024-01-02'\"";
    for from in [of_day(&source, "2024-01-02"), reader(&source, query)] {
        work.run(&(from + &writer)).refuses(&REFUSAL).refuses(&["tells times on both"]);
    }
    work.run(&(of_day(&source, "2024-01-02") + &writer + "[settings]\ntime_zone = 'UTC'")).succeeds();
    assert_eq!(target.value("SELECT COUNT(*), MIN(id) FROM t"), "24|24");
}

#[test]
fn summer_time_that_the_session_lacks_is_refused_where_it_would_show() {
    let (work, db) = (Workspace::new(), hourly("CREATE TABLE t LIKE s"));
    let zone = "[settings]\ntime_zone = 'America/New_York'";
    work.run(&(of_day(&db, "2024-01-02") + &db.writer(zone))).refuses(&["America/New_York", "zone tables"]);
    work.run(&(reader(&db, "table = 's'\nwhere = 'YEAR(NOW()) > 2000'") + &db.writer(zone))).succeeds();
    assert_eq!(db.value("SELECT COUNT(*) FROM t JOIN s USING (id, at)"), "120");

    let slice = "mode = 'mirror'\nwhere = \"at < '2024-07-01'\"\nsession = \"SET time_zone = 'SYSTEM'\"";
    work.run(&(reader(&db, "table = 's'") + &db.writer(slice))).refuses(&["job.toml:10", "whose offset changes"]);
}

#[test]
fn a_datax_job_keeps_the_servers_zone() {
    let (work, db) = (Workspace::new(), hourly("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)"));
    work.write("job.json", datax_copy(&db, json!({}), json!({ "where": "DATE(at) = '2024-01-02'" }), json!({})));
    work.write("site.toml", "[settings]\ntime_zone = 'UTC'");
    for site in ["/dev/null", "site.toml"] {
        db.execute("DELETE FROM t");
        work.execute(work.command(&["run", "job.json"]).env("ROWFERRY_CONFIG", site)).succeeds();
        assert_eq!(db.value("SELECT COUNT(*), MIN(id), MIN(at) FROM t"), "24|16|2024-01-02 00:00:00");
    }
}
