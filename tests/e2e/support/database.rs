//! A database and an account of a test's own, on the server in `ROWFERRY_TEST_MYSQL`.

use std::cell::RefCell;
use std::sync::LazyLock;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Row};
use tokio::runtime::Runtime;

use super::environment;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// What jobs are allowed, from `ROWFERRY_TEST_PROFILE`. Every test must pass under each.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Profile {
    AllGrants,
    /// Only SELECT, INSERT, UPDATE and DELETE.
    RowGrants,
    NoLocalInfile,
}

impl Profile {
    pub fn current() -> Self {
        match std::env::var("ROWFERRY_TEST_PROFILE").as_deref() {
            Ok("all-grants") | Err(_) => Self::AllGrants,
            Ok("row-grants") => Self::RowGrants,
            Ok("no-local-infile") => Self::NoLocalInfile,
            Ok(other) => panic!("there is no profile {other}"),
        }
    }
}

pub struct Database {
    /// Also the account's.
    pub name: String,
    pub port: u16,
    /// The variable that names its server.
    server: &'static str,
    /// An administrator's connection.
    conn: RefCell<Conn>,
    is_owner: bool,
}

impl Database {
    /// It needs escaping in a URL.
    pub const PASSWORD: &str = "hunter2@/#%41";

    /// Makes it, and runs `schema` in it.
    pub fn new(schema: &str) -> Self {
        Self::on("ROWFERRY_TEST_MYSQL", schema)
    }

    pub fn on(server: &'static str, schema: &str) -> Self {
        let name = format!("rowferry_{:08x}", fastrand::u32(..));
        let mut database = Self::connect(server, name.clone());
        database.is_owner = true;
        let profile = Profile::current();
        let grants = if profile == Profile::RowGrants { "SELECT, INSERT, UPDATE, DELETE" } else { "ALL" };
        database.execute(&format!(
            "SET GLOBAL local_infile = {}; CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name};
             CREATE USER {name} IDENTIFIED BY '{}'; GRANT {grants} ON {name}.* TO {name}; {schema}",
            u8::from(profile != Profile::NoLocalInfile),
            Self::PASSWORD,
        ));
        database
    }

    fn connect(server: &'static str, name: String) -> Self {
        let options = Opts::from_url(&environment(server)).unwrap();
        let port = options.tcp_port();
        let conn = RUNTIME.block_on(async { Conn::new(OptsBuilder::from_opts(options).prefer_socket(false)).await });
        let database = Self { name, port, server, conn: RefCell::new(conn.unwrap()), is_owner: false };
        database.execute("SET NAMES utf8mb4, time_zone = '+00:00'");
        database
    }

    /// A second connection to it.
    pub fn rival(&self) -> Self {
        let rival = Self::connect(self.server, self.name.clone());
        rival.execute(&format!("USE {}", self.name));
        rival
    }

    /// After its server has restarted.
    pub fn reconnect(&self) {
        self.conn.swap(&self.rival().conn);
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        RUNTIME.block_on(self.conn.borrow_mut().query_drop(sql)).unwrap();
    }

    /// It may have ended already.
    pub fn end_connection(&self, id: &str) {
        drop(RUNTIME.block_on(self.conn.borrow_mut().query_drop(format!("KILL {id}"))));
    }

    /// False if it met a deadlock.
    pub fn succeeds(&self, sql: &str) -> bool {
        match RUNTIME.block_on(self.conn.borrow_mut().query_drop(sql)) {
            Err(mysql_async::Error::Server(refusal)) if refusal.code == 1213 => false,
            answer => answer.map(|()| true).unwrap(),
        }
    }

    /// Each row as its values between `|`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let rows: Vec<Row> = RUNTIME.block_on(self.conn.borrow_mut().query(sql)).unwrap();
        let text = |row: &Row, index| row.get::<Option<String>, _>(index).unwrap().unwrap_or_else(|| "NULL".to_owned());
        rows.iter().map(|row| (0..row.len()).map(|index| text(row, index)).collect::<Vec<_>>().join("|")).collect()
    }

    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        self.rows(sql).concat()
    }

    /// The ids of the job's connections whose statement starts so.
    pub fn running(&self, start: &str) -> Vec<String> {
        let name = &self.name;
        self.rows(&format!(
            "SELECT id FROM information_schema.processlist WHERE user = '{name}' AND info LIKE '{start}%'"
        ))
    }

    pub fn url(&self, port: u16) -> String {
        format!("mysql://{0}:hunter2%40%2F%23%2541@127.0.0.1:{port}/{0}", self.name)
    }

    /// The four lines of a `[writer]` for the table `t`, and `more`.
    pub fn writer(&self, more: &str) -> String {
        Self::writer_at(&self.url(self.port), more)
    }

    /// For what the test's account may not do.
    pub fn administrators_writer(&self, more: &str) -> String {
        Self::writer_at(&format!("{}/{}", environment(self.server), self.name), more)
    }

    pub fn writer_at(url: &str, more: &str) -> String {
        format!("[writer]\nplugin = 'mysql'\nurl = '{url}'\ntable = 't'\n{more}\n")
    }
}

impl Drop for Database {
    /// A failed test leaves its tables to be looked at.
    fn drop(&mut self) {
        if self.is_owner && !std::thread::panicking() {
            self.execute(&format!("DROP DATABASE {0}; DROP USER {0}", self.name));
        }
    }
}
