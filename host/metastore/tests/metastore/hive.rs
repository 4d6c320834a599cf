//! A real Hive, with a database of its own for each test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rowferry_metastore::thrift::{Message, Struct};
use rowferry_metastore::{Client, Options, Table};

const TRANSACTIONAL: &str = "CLUSTERED BY (id) INTO 1 BUCKETS STORED AS ORC TBLPROPERTIES ('transactional'='true')";

pub fn variable(name: &str) -> String {
    let name = format!("ROWFERRY_TEST_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set: see `scripts/servers --help`"))
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// One row of SHOW LOCKS.
#[derive(Debug)]
pub struct Lock {
    pub id: i64,
    pub partition: Option<String>,
    pub is_shared_read: bool,
    pub is_acquired: bool,
    pub last_heartbeat: i64,
    pub user: String,
}

pub struct Hive {
    /// The metastore's `host:port`.
    pub address: String,
    pub database: String,
    sql: BufReader<TcpStream>,
}

impl Hive {
    pub fn new(version: &str) -> Self {
        let address = variable(&format!("METASTORE_{version}")).replace("thrift://", "");
        let sql = BufReader::new(TcpStream::connect(variable(&format!("HIVE_{version}"))).unwrap());
        let mut hive = Self { address, database: format!("test_{}", fastrand::u64(..)), sql };
        hive.sql(&format!("CREATE DATABASE {}", hive.database));
        hive.sql(&format!("USE {}", hive.database));
        hive
    }

    pub fn options(&self) -> Options {
        Options::new([format!("thrift://{}", self.address)], "etl")
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.options()).unwrap()
    }

    pub fn table(&self, name: &str) -> Table {
        self.client().table(&self.database, name).unwrap()
    }

    /// Makes the transactional table `t`, with these cities as partitions, if any.
    pub fn transactional(&mut self, cities: &[&str]) -> Table {
        let partitioned = if cities.is_empty() { "" } else { "PARTITIONED BY (city string)" };
        self.sql(&format!("CREATE TABLE t (id int) {partitioned} {TRANSACTIONAL}"));
        for city in cities {
            self.sql(&format!("ALTER TABLE t ADD PARTITION (city='{city}')"));
        }
        self.table("t")
    }

    pub fn sql(&mut self, statement: &str) -> Vec<String> {
        writeln!(self.sql.get_mut(), "{statement}").unwrap();
        let mut rows = Vec::new();
        loop {
            let line = self.sql.by_ref().lines().next().expect("Hive hung up").unwrap();
            match line.strip_prefix("row ") {
                Some(row) => rows.push(row.to_owned()),
                None if line == "ok" => return rows,
                None => panic!("{statement}: {line}"),
            }
        }
    }

    /// Makes a call that the client does not offer.
    pub fn call(&self, name: &str, body: Struct) -> Struct {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(&Message { name: name.into(), kind: Message::CALL, sequence: 1, body }.encode()).unwrap();
        let reply = Message::decode(BufReader::new(stream)).unwrap();
        let failed = reply.body.0.iter().any(|field| field.0 != 0);
        assert!(reply.kind == Message::REPLY && !failed, "{name}: {reply:?}");
        reply.body
    }

    pub fn request(&self, name: &str, request: Struct) -> Struct {
        self.call(name, Struct::new().with(1, request))
    }

    /// The locks in this test's database, by partition.
    pub fn locks(&self) -> Vec<Lock> {
        let result = self.request("show_locks", Struct::new());
        let all: Vec<&Struct> = result.get::<&Struct>(0, "response").unwrap().get(1, "locks").unwrap();
        let ours = all.into_iter().filter(|lock| lock.get::<&str>(2, "dbname").unwrap() == self.database);
        let read = |lock: &Struct| Lock {
            id: lock.get(1, "lockid").unwrap(),
            partition: lock.optional(4, "partname").unwrap(),
            is_acquired: lock.get::<i32>(5, "state").unwrap() == 1,
            is_shared_read: lock.get::<i32>(6, "type").unwrap() == 1,
            last_heartbeat: lock.get(8, "lastheartbeat").unwrap(),
            user: lock.get(10, "user").unwrap(),
        };
        let mut locks: Vec<_> = ours.map(read).collect();
        locks.sort_by_key(|lock| lock.partition.clone());
        locks
    }

    pub fn unlock(&self, id: i64) {
        self.request("unlock", Struct::new().with(1, id));
    }
}
