//! A session of real Hive, in a database of the test's own.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::{Outcome, environment};

pub const VERSIONS: [&str; 2] = ["1_2", "2_3"];

pub struct Session {
    pub database: String,
    pub metastore: String,
    connection: BufReader<TcpStream>,
    /// Compacting and cleaning act on all tables of a metastore, and any open transaction holds them back.
    _lock: File,
}

impl Session {
    pub fn new(version: &str) -> Self {
        let lock = File::create(format!("{}/hive-{version}.lock", env!("CARGO_TARGET_TMPDIR"))).unwrap();
        lock.lock().unwrap();
        let connection = TcpStream::connect(environment(&format!("ROWFERRY_TEST_HIVE_{version}"))).unwrap();
        let mut session = Self {
            database: format!("rowferry_{:08x}", fastrand::u32(..)),
            metastore: environment(&format!("ROWFERRY_TEST_METASTORE_{version}")),
            connection: BufReader::new(connection),
            _lock: lock,
        };
        session.run(&format!("CREATE DATABASE {0}\nUSE {0}", session.database));
        session
    }

    /// Runs a statement or directive on each line, and gives the rows of all.
    #[track_caller]
    pub fn run(&mut self, lines: &str) -> Vec<String> {
        let mut rows = Vec::new();
        for statement in lines.lines().map(str::trim) {
            writeln!(self.connection.get_mut(), "{statement}").unwrap();
            loop {
                let answer = (&mut self.connection).lines().next().unwrap().unwrap();
                match answer.strip_prefix("row ") {
                    Some(row) => rows.push(row.to_owned()),
                    None if answer == "ok" => break,
                    None => panic!("{statement}: {answer}"),
                }
            }
        }
        rows
    }

    /// The four lines of a `[reader]`, and `more`.
    pub fn reader(&self, table: &str, more: &str) -> String {
        format!(
            "[reader]\nplugin = 'hive'\nmetastore = '{}'\ntable = '{}.{table}'\n{more}\n",
            self.metastore, self.database
        )
    }

    /// Checks that a preview gave the rows of `SELECT * FROM what`, and that they are so many.
    #[track_caller]
    pub fn agrees(&mut self, what: &str, preview: Outcome, count: usize) {
        let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string().replace("null", "NULL"), str::to_owned);
        let line = |row: &Value| Vec::from_iter(row.as_object().unwrap().values().map(text)).join("\t");
        let mut ours = Vec::from_iter(preview.succeeds().rows().iter().map(line));
        let hives = self.run(&format!("SELECT * FROM {what}"));
        let mut hives = Vec::from_iter(hives.iter().map(|row| row.replace("__HIVE_DEFAULT_PARTITION__", "NULL")));
        ours.sort();
        hives.sort();
        assert_eq!(ours, hives, "{what} at {}", self.metastore);
        assert_eq!(ours.len(), count, "{what} at {}", self.metastore);
    }
}
