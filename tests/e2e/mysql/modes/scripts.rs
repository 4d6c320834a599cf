use crate::mysql::{ALL_ROWS, TABLE, people};
use crate::support::{Database, Workspace, wait_until};

fn filled() -> Database {
    Database::new(&format!("{TABLE}; INSERT INTO t VALUES (9, 'old'); CREATE TABLE log (line TEXT)"))
}

#[test]
fn session_pre_sql_and_post_sql_run_in_their_places() {
    let (work, db) = (Workspace::new(), filled());
    db.execute("CREATE TRIGGER mark BEFORE INSERT ON t FOR EACH ROW SET NEW.name = CONCAT(NEW.name, @mark)");
    let keys = "session = [\"SET @mark = '!'\", 'SET autocommit = 0']
        pre_sql = ['INSERT INTO log SELECT CONCAT(name, @mark) FROM t', 'DELETE FROM t']
        post_sql = 'SELECT 1; INSERT INTO log SELECT COUNT(*) FROM t'";
    work.run(&(people(&work, 1..3) + &db.writer(keys))).succeeds();
    assert_eq!(db.rows(ALL_ROWS), ["1|n1!", "2|n2!"]);
    assert_eq!(db.rows("SELECT * FROM log"), ["old!", "2"]);
}

#[test]
fn an_empty_source_runs_pre_sql_only_if_allowed() {
    let (work, db) = (Workspace::new(), filled());
    work.write("empty/_SUCCESS", "");
    let run = |keys| work.run(&("[reader]\nplugin = 'orc'\npath = 'empty'\n".to_owned() + &db.writer(keys)));
    assert_eq!(run("").succeeds().counts(["rows_read", "rows_written"]), [0, 0]);
    run("pre_sql = 'DELETE FROM t'").refuses(&["job.toml:8", "allow_empty = true"]);
    assert_eq!(db.rows(ALL_ROWS), ["9|old"]);
    run("pre_sql = 'DELETE FROM t'\nallow_empty = true").succeeds();
    assert_eq!(db.value("SELECT COUNT(*) FROM t"), "0");
}

#[test]
fn a_source_that_is_filtered_to_nothing_counts_as_empty() {
    let (work, db) = (Workspace::new(), filled());
    let filter = format!("[[transformer]]\nplugin = {:?}\nact = 'drop and double'\n", crate::support::plugin("unruly"));
    for sort in [true, false] {
        let writer = db.writer(&format!("pre_sql = 'DELETE FROM t'\n[settings]\nsort = {sort}"));
        work.run(&(people(&work, [1]) + &filter + &writer)).fails(&["allow_empty = true"]);
        assert_eq!(db.rows(ALL_ROWS), ["9|old"]);
    }
}

#[test]
fn a_failed_statement_is_named_by_its_line() {
    let (work, db) = (Workspace::new(), filled());
    let run = |keys| work.run(&(people(&work, [1]) + &db.writer(keys)));
    run("session = [\n'DO 1',\n'nonsense']").refuses(&["job.toml:11: session failed"]);
    run("pre_sql = [\n'DO 1',\n'DO 1; nonsense']").fails(&["job.toml:11: pre_sql failed"]);
    let rival = db.rival();
    rival.execute("BEGIN; UPDATE t SET name = name");
    run("pre_sql = 'DELETE FROM t'\nsql_timeout = '1s'").fails(&["job.toml:9: pre_sql failed", "sql_timeout"]);
    wait_until("the statement has ended", || db.running("DELETE").is_empty());
    rival.execute("COMMIT");
    assert_eq!(db.rows(ALL_ROWS), ["9|old"]);
    run("post_sql = 'nonsense'").fails(&["job.toml:9: post_sql failed", "every row had been written"]);
    assert_eq!(db.rows(ALL_ROWS), ["1|n1", "9|old"]);
}

#[test]
fn pre_sql_may_not_change_a_mapped_column() {
    let (work, db) = (Workspace::new(), filled());
    let writer = db.administrators_writer("pre_sql = 'ALTER TABLE t MODIFY name CHAR(8)'");
    work.run(&(people(&work, [1]) + &writer)).fails(&["the column name was changed by pre_sql"]);
}

#[test]
fn a_variable_in_sql_stays_a_value() {
    let (work, db) = (Workspace::new(), filled());
    let run = |sql: &str, value: &str| {
        let mut command =
            work.job_command("run", &(people(&work, [1]) + &db.writer(&format!("mode = 'upsert'\npre_sql = {sql:?}"))));
        work.execute(command.args(["-D", &format!("v={value}"), "-D", "dya=1"]))
    };
    let tricky = "x' OR '1'='1\\";
    let logged = run("DELETE FROM t WHERE name = '${v}'; INSERT INTO log VALUES ('${v}')", tricky);
    logged.exits(0, &["does not use the variable \"dya\""]);
    assert_eq!(db.value("SELECT * FROM log"), tricky);
    run("DELETE FROM t WHERE id = ${v}", "0 OR 1").refuses(&["job.toml:10", "would become SQL"]);
    assert_eq!(db.rows(ALL_ROWS), ["1|n1", "9|old"]);
}
