//! Many tables, queries and shards.

use super::{lines, reader};
use crate::support::{Database, Workspace};

#[test]
fn parts_come_in_order_with_types_that_hold_them_all() {
    let db = Database::new(
        "CREATE TABLE a (id INT UNSIGNED, big BIGINT, v DECIMAL(3,2), s CHAR(1)); INSERT INTO a VALUES (4294967295, -1, 1.25, 'a');
         CREATE TABLE b (ID TINYINT, big BIGINT UNSIGNED, v INT, s TEXT); INSERT INTO b VALUES (-1, 18446744073709551615, 70000, 'bb')",
    );
    let other = Database::new("CREATE TABLE a (id INT); INSERT INTO a VALUES (3)");
    let shards = format!(
        "shards = [{{ table = ['b', 'a'] }}, {{ url = '{}', query = 'SELECT id, NULL, 0.001, NULL FROM a' }}]",
        other.url(other.port)
    );
    assert_eq!(
        lines(Workspace::new().preview(&reader(&db, &shards))),
        [
            r#"{"ID":-1,"big":"18446744073709551615","v":"70000.000","s":"bb"}"#,
            r#"{"ID":4294967295,"big":"-1","v":"1.250","s":"a"}"#,
            r#"{"ID":3,"big":null,"v":"0.001","s":null}"#,
        ]
    );
}

#[test]
fn a_table_that_is_listed_twice_is_refused() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE a (x INT)"));
    work.preview(&reader(&db, "table = ['a', '`a`']")).refuses(&["job.toml:4", ".a is listed twice"]);
    let halves = "table = 'a'\nshards = [{ where = 'x < 0' }, { where = 'x >= 0' }]";
    assert!(!work.preview(&reader(&db, halves)).succeeds().stderr.contains("twice"));
}

#[test]
fn parts_that_disagree_are_refused() {
    let db = Database::new(
        "CREATE TABLE a (x INT, y INT); CREATE TABLE fewer (x INT); CREATE TABLE swapped (y INT, x INT);
         CREATE TABLE dated (x INT, y DATE)",
    );
    for (table, how) in
        [("fewer", "it has 1, not 2"), ("swapped", "column 1 is y, not x"), ("dated", "y is date, not int")]
    {
        let job = reader(&db, &format!("table = [\n'a',\n'{table}']"));
        Workspace::new().preview(&job).refuses(&["job.toml:6", &format!(".{table} do not agree with those of"), how]);
    }
}

#[test]
fn many_tables_in_several_databases_share_a_few_connections() {
    let table = |n| format!("CREATE TABLE s{n} (id INT PRIMARY KEY); INSERT INTO s{n} VALUES ({n});");
    let (db, other) = (Database::new(&String::from_iter((0..30).map(table))), Database::new(&table(99)));
    let target = Database::new("CREATE TABLE t (id INT PRIMARY KEY, place TEXT)");
    db.execute(&format!(
        "GRANT SELECT ON {}.* TO {1}; ALTER USER {1} WITH MAX_USER_CONNECTIONS 2",
        other.name, db.name
    ));
    let elsewhere =
        db.url(db.port).replace(&format!("{}/{}", db.port, db.name), &format!("{}/{}", db.port, other.name));
    let shards = String::from_iter((0..30).map(|n| format!("{{ table = 's{n}' }},")));
    let keys =
        format!("columns = ['id', 'DATABASE() place']\nshards = [{shards} {{ url = '{elsewhere}', table = 's99' }}]");
    Workspace::new().run(&(reader(&db, &keys) + &target.writer(""))).exits(0, &["31 tables", "; one snapshot"]);
    let found = target.rows("SELECT place, COUNT(*) FROM t GROUP BY place ORDER BY 2");
    assert_eq!(found, [format!("{}|1", other.name), format!("{}|30", db.name)]);
}

#[test]
fn only_the_columns_that_a_transformer_reads_are_fetched() {
    let db = Database::new("SET sql_mode = ''; CREATE TABLE s (a INT, d DATE, b INT); INSERT INTO s VALUES (1, 0, 2)");
    for rows in ["table = 's'", "table = 's'\ncolumns = ['a, d', 'b']", "query = 'SELECT * FROM s'"] {
        let job = reader(&db, rows) + "[[transformer]]\nplugin = 'map'\nselect = ['b', 'a']";
        assert_eq!(lines(Workspace::new().preview(&job)), [r#"{"b":2,"a":1}"#], "{rows}");
    }
}
