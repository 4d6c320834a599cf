use serde_json::json;

use crate::mysql::interrupting::with_progress;
use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Workspace};

#[test]
fn columns_meet_by_name_ignoring_case_or_by_position() {
    let schema = "CREATE TABLE t (Name TEXT, other INT DEFAULT 7, ID INT, twice INT AS (ID * 2))";
    let work = Workspace::new();
    let db = with_progress(&work, schema);
    work.run(&(people(&work, [1]) + &db.writer(""))).succeeds();
    work.run(&(people(&work, [2]) + &db.writer("columns = ['OTHER', 'name']"))).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["n1|7|1|2", "n2|2|NULL|NULL"]);
}

#[test]
fn a_mapping_that_cannot_work_is_refused() {
    for (columns, keys, cause) in [
        ("id INT, names TEXT", "", "no column \"name\"; did you mean \"names\"?"),
        ("id INT", "", "leave it out with map's select"),
        ("id INT, name TEXT, city TEXT NOT NULL", "", "city of "),
        ("id INT, name INT AS (id)", "", "the server computes the column name"),
        ("id INT, name TEXT, mail CHAR(9) DEFAULT '' UNIQUE", "mode = 'upsert'", "all rows would share its default"),
        ("id POINT, name TEXT", "", "point"),
        ("id INT, name TEXT", "columns = ['id']", "lists 1 column, but the source gives 2"),
        ("id INT, name TEXT", "columns = ['id', 'ID']", "two columns of the source go to ID"),
    ] {
        let (work, db) = (Workspace::new(), Database::new(&format!("CREATE TABLE t ({columns})")));
        work.run(&(people(&work, [1]) + &db.writer(keys))).refuses(&["job.toml:", cause]);
    }
}

#[test]
fn a_missing_table_or_grant_is_refused() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    work.run(&(people(&work, [1]) + &db.writer(""))).refuses(&["job.toml:8", "create it first"]);
    db.execute(&format!("{TABLE}; REVOKE DELETE ON {0}.* FROM {0}", db.name));
    work.run(&(people(&work, [1]) + &db.writer("mode = 'replace'"))).refuses(&["needs INSERT and DELETE"]);
}

#[test]
fn odd_names_stay_names() {
    let table = "`it's a ``t``.x; --`";
    let schema = format!("CREATE TABLE {table} (`order` INT PRIMARY KEY, `a``b, :c?` TEXT, `城市` BLOB)");
    let (work, db) = (Workspace::new(), Database::new(&schema));
    let reader = work.rows(&["a int", "b string", "c string"], [json!([1, "x", "y"])]);
    for keys in ["mode = 'insert'", "mode = 'upsert'", "mode = 'upsert'\nload_data = false", "mode = 'replace'"] {
        let writer = db.writer(&format!("{keys}\ncolumns = ['order', 'a`b, :c?', '城市']"));
        let outcome = work.run(&(reader.clone() + &writer.replace("'t'", &format!("\"{}.{table}\"", db.name))));
        assert!(!outcome.succeeds().stderr.contains("no transactions"));
        assert_eq!(db.rows(&format!("SELECT * FROM {table}")), ["1|x|y"]);
    }
}

#[test]
fn null_and_zero_take_new_ids_only_if_the_job_says_so() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT)"));
    let reader =
        work.rows(&["a int", "b string"], [json!([null, "x"]), json!([0, "y"]), json!([0, "z"]), json!([70, "own"])]);
    work.run(&(reader.clone() + &db.writer("columns = ['*']"))).fails(&["row 1, column", "NULL"]);
    work.run(&(reader + &db.writer("columns = ['*']\ngenerate_ids = true"))).succeeds();
    assert_eq!(db.rows("SELECT id > 0, id = 70, name FROM t ORDER BY name"), ["1|1|own", "1|0|x", "1|0|y", "1|0|z"]);
}

#[test]
fn a_timestamp_can_take_the_wall_clock_of_the_session() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (at TIMESTAMP(3) NULL)"));
    let keys = "timestamp_as_datetime = true\nsession = \"SET time_zone = '+03:00'\"\n[settings]\ntime_zone = '+08:00'";
    let job = work.rows(&["at timestamp"], [json!(["2024-01-31 08:00:00.5"])]) + &db.writer(keys);
    work.run(&job).succeeds();
    assert_eq!(db.value("SELECT at FROM t"), "2024-01-31 05:00:00.500");
    work.verify(&job).succeeds();
}

#[test]
fn a_star_leaves_out_invisible_columns() {
    let (work, db) = (Workspace::new(), Database::on("ROWFERRY_TEST_MYSQL_8_4", "DO 0"));
    db.execute("SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (a INT, hidden INT INVISIBLE, b TEXT)");
    work.run(&(people(&work, [7]) + &db.writer("columns = ['*']"))).succeeds();
    assert_eq!(db.rows("SELECT my_row_id, a, hidden, b FROM t"), ["1|7|NULL|n7"]);
    work.run(&(people(&work, [8]) + &db.administrators_writer("columns = ['hidden', 'b']"))).succeeds();
    assert_eq!(db.rows("SELECT hidden FROM t WHERE b = 'n8'"), ["8"]);
}

#[test]
fn a_column_that_the_source_has_lost_keeps_its_values() {
    let schema = "CREATE TABLE t (n INT AUTO_INCREMENT PRIMARY KEY, id INT UNIQUE, name TEXT, twice INT AS (2 * id),
        made DATETIME DEFAULT CURRENT_TIMESTAMP, kind VARCHAR(8) DEFAULT 'new', city TEXT);
        INSERT INTO t (id, made) VALUES (1, '2020-01-01')";
    for (keys, culprit) in [
        ("mode = 'overwrite'", "mode overwrite"),
        ("mode = 'replace'", "mode replace"),
        ("pre_sql = 'TRUNCATE TABLE t'", "pre_sql"),
        ("pre_sql = \"DELETE FROM t WHERE id = 1 OR name = 'it''s' -- all\"", "pre_sql"),
    ] {
        let (work, db) = (Workspace::new(), Database::new(schema));
        let job = people(&work, [1]) + &db.administrators_writer(keys);
        work.run(&job).succeeds();
        for column in ["kind", "city"] {
            db.execute(&format!("UPDATE t SET {column} = 'kept'"));
            let cause = format!("the column {column} of {}.t, which has values that {culprit} would destroy", db.name);
            work.run(&job).refuses(&["job.toml:9", &cause, r#"columns = ["id", "name"]"#]);
            assert_eq!(db.rows(&format!("SELECT {column} FROM t")), ["kept"]);
            work.run(&(job.clone() + "columns = ['id', 'name']")).succeeds();
            assert_eq!(db.rows("SELECT id, kind, city FROM t"), ["1|new|NULL"]);
        }
    }
    let (work, db) = (Workspace::new(), Database::new(&format!("{schema}; UPDATE t SET city = 'kept'")));
    work.run(&(people(&work, [2]) + &db.writer("pre_sql = 'DELETE FROM t WHERE id = 2'"))).succeeds();
    assert_eq!(db.rows("SELECT id, city FROM t ORDER BY id"), ["1|kept", "2|NULL"]);
}
