use super::{lines, reader};
use crate::support::{Database, Fate, Proxy, Workspace};

const TABLE: &str = "CREATE TABLE s (id INT PRIMARY KEY); INSERT INTO s VALUES (1), (2)";

#[test]
fn mistakes_are_refused_with_their_line() {
    let db = Database::new(TABLE);
    for (keys, line, phrase) in [
        ("", 1, "give table or query"),
        ("table = 's'\nwehre = 'id'", 5, "did you mean \"where\""),
        ("table = 'missing'", 4, "doesn't exist"),
        ("table = 's'\nwhere = 'nope > 1'", 5, "nope"),
        ("table = 's'\ncolumns = ['id', 'nope']", 5, "nope"),
        ("table = 's'\nsplit_by = 'idd'", 5, "did you mean \"id\""),
        ("table = 's'\nzero_dates = 'round'", 5, "reject, null"),
        ("query = 'SELECT 1'\nwhere = 'id'", 5, "does not go with query"),
        ("query = 'DELETE FROM s'", 4, "query"),
        ("query = 'SELECT 1; DELETE FROM s'", 4, "cannot run the query"),
        ("query = 'SELECT id FROM s WHERE id = ?'", 4, "parameter"),
        ("query = 'SELECT id FROM s WHERE id = :id'", 4, "parameter"),
        ("shards = [\n{ table = 's' },\n{ tabel = 's' }]", 6, "did you mean \"table\""),
    ] {
        let outcome = Workspace::new().preview(&reader(&db, keys)).refuses(&[&format!("job.toml:{line}:"), phrase]);
        assert!(!outcome.stderr.contains("hunter2"));
    }
    assert_eq!(db.value("SELECT COUNT(*) FROM s"), "2");
}

#[test]
fn the_first_url_that_connects_is_read() {
    let db = Database::new(TABLE);
    let broken = Proxy::new(db.port, |_| Fate::Cut);
    let job = |ports: [u16; 2]| {
        format!(
            "[reader]\nplugin = 'mysql'\nurl = {:?}\ntable = 's'\ntls = 'off'\nreconnect_timeout = '1s'",
            ports.map(|port| db.url(port))
        )
    };
    let work = Workspace::new();
    assert_eq!(lines(work.preview(&job([broken.port, db.port]))).len(), 2);
    work.preview(&job([broken.port; 2])).fails(&["job.toml:3", "cannot connect", "gave up"]);
}

#[test]
fn select_alone_is_enough_and_nothing_can_be_written() {
    let db = Database::new(&format!(
        "{TABLE}; CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM s; RETURN 1; END"
    ));
    let (work, name) = (Workspace::new(), &db.name);
    db.execute(&format!("GRANT EXECUTE ON {name}.* TO {name}"));
    let outcome = work.preview(&reader(&db, "query = 'SELECT wipe()'"));
    assert!(outcome.code != Some(0) && outcome.stderr.contains("READ ONLY"), "{}", outcome.stderr);
    db.execute(&format!("REVOKE ALL ON {name}.* FROM {name}; GRANT SELECT ON {name}.s TO {name}"));
    let keys = "table = 's'\nsplit_rows = 1\nsession = 'SET sql_select_limit = 0'";
    assert_eq!(lines(work.preview(&reader(&db, keys))).len(), 2);
}
