//! The SQL of `map`, against Hive's own answers. `map`'s crate compares every case with them natively.

#[path = "../../../plugins/transforms/map/src/tests/hive/recorded.rs"]
mod recorded;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Workspace, environment};
use recorded::{Case, Table, VERSIONS};

/// A statement costs far more than an expression in it.
const CASES_PER_STATEMENT: usize = 50;
const TEXT_FORMAT: &str = r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\'
    COLLECTION ITEMS TERMINATED BY ',' MAP KEYS TERMINATED BY ':' NULL DEFINED AS 'NULL'";

fn tables() -> Vec<Table> {
    recorded::tables(concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins/transforms/map/src/tests/hive"))
}

/// Unlike a `Session`, it expects errors, and keeps no test of transactions waiting.
struct Hive {
    connection: BufReader<TcpStream>,
    database: String,
}

impl Hive {
    fn new(version: &str) -> Self {
        let port = environment(&format!("ROWFERRY_TEST_HIVE_{}", version.replace('.', "_")));
        let connection = TcpStream::connect(port).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
        let database = format!("rowferry_{:08x}", fastrand::u32(..));
        let mut hive = Self { connection: BufReader::new(connection), database: database.clone() };
        hive.run(&format!("CREATE DATABASE {database}")).unwrap();
        hive.run(&format!("USE {database}")).unwrap();
        hive
    }

    fn run(&mut self, statement: &str) -> Result<Vec<Vec<String>>, String> {
        writeln!(self.connection.get_mut(), "{}", statement.replace('\n', " ")).unwrap();
        let mut rows = Vec::new();
        loop {
            let answer = (&mut self.connection).lines().next().unwrap().unwrap();
            match answer.strip_prefix("row ") {
                Some(row) => rows.push(row.split('\t').map(str::to_owned).collect()),
                None => return if answer == "ok" { Ok(rows) } else { Err(answer) },
            }
        }
    }

    fn load(&mut self, table: &Table) {
        let (work, name) = (Workspace::new(), &table.name);
        work.write("rows", String::from_iter(table.rows.iter().map(|row| row.join("\t") + "\n")));
        self.run(&format!("CREATE TABLE {name} ({}) {TEXT_FORMAT}", table.columns.join(", "))).unwrap();
        self.run(&format!("LOAD DATA LOCAL INPATH '{}' INTO TABLE {name}", work.path("rows").display())).unwrap();
    }

    /// The cells of each case's line.
    fn answers(&mut self, table: &Table, cases: &[&Case]) -> Vec<Vec<String>> {
        // All of Hive's strings have escapes.
        let column =
            |(at, case): (usize, &&Case)| format!(" {} AS c{at}", case.sql).replace(" e'", " '").replace("(e'", "('");
        let select =
            format!("SELECT {} FROM {}", Vec::from_iter(cases.iter().enumerate().map(column)).join(","), table.name);
        let rows = match self.run(&select) {
            Ok(rows) => rows,
            Err(_) if cases.len() == 1 => return vec![vec!["error".into()]],
            Err(_) => {
                return cases.chunks(cases.len().div_ceil(2)).flat_map(|half| self.answers(table, half)).collect();
            }
        };
        self.run(&format!("CREATE OR REPLACE VIEW typed AS {select}")).unwrap();
        let answer = |(at, described): (usize, Vec<String>)| {
            let shown = if rows.iter().all(|row| row[at] == rows[0][at]) { 1 } else { rows.len() };
            [described[1].trim().to_owned()]
                .into_iter()
                .chain(rows[..shown].iter().map(|row| row[at].clone()))
                .collect()
        };
        self.run("DESCRIBE typed").unwrap().into_iter().enumerate().map(answer).collect()
    }
}

fn assert_answers_are_as_recorded(version: usize) {
    let (mut hive, mut wrong) = (Hive::new(VERSIONS[version]), Vec::new());
    for table in tables() {
        hive.load(&table);
        let (failing, others): (Vec<_>, Vec<_>) =
            table.cases.iter().partition(|case| case.answers[version] == ["error"]);
        for cases in others.chunks(CASES_PER_STATEMENT).chain(failing.chunks(1)) {
            for (case, answer) in cases.iter().zip(hive.answers(&table, cases)) {
                let line = || format!("{}: {}\n\t{}\t{}", table.name, case.sql, VERSIONS[version], answer.join("\t"));
                wrong.extend((answer != case.answers[version]).then(line));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn hive_2_3_gives_the_recorded_answers() {
    assert_answers_are_as_recorded(0);
}

#[test]
fn hive_1_2_gives_the_recorded_answers() {
    assert_answers_are_as_recorded(1);
}

/// WASM has mathematics of its own, and the zones come from the host.
#[test]
fn in_the_sandbox_map_gives_them_for_hives_own_tables() {
    let (work, mut hive, mut compared) = (Workspace::new(), Hive::new(VERSIONS[0]), 0);
    for table in tables() {
        hive.load(&table);
        let agrees = |case: &&Case| case.given().next().is_some() && case.verdict.is_empty() && case.why.is_empty();
        let cases = Vec::from_iter(table.cases.iter().filter(agrees));
        let set = (0..).zip(&cases).map(|(at, case)| format!("set.c{at} = {}\n", json!(case.sql)));
        let job = format!(
            "[reader]\nplugin = 'hive'\nmetastore = '{}'\ntable = '{}.{}'\n[[transformer]]\nplugin = 'map'\n{}",
            environment("ROWFERRY_TEST_METASTORE_2_3"),
            hive.database,
            table.name,
            String::from_iter(set),
        );
        let rows = work.preview(&job).succeeds().rows();
        assert_eq!(rows.len(), table.rows.len());
        for (at, case) in cases.iter().enumerate() {
            let text = |row: &Value| match &row[format!("c{at}")] {
                Value::Null => Some("NULL".to_owned()),
                other => Some(other.as_str().map_or_else(|| other.to_string(), str::to_owned)),
            };
            let values = Vec::from_iter(rows.iter().map(text));
            let is_hives = case.given().any(|(data_type, _)| case.judge(&values, data_type).is_empty());
            assert!(is_hives, "{}: {} gives {values:?}", table.name, case.sql);
            compared += 1;
        }
    }
    assert!(compared > 500, "only {compared} cases were compared");
}
