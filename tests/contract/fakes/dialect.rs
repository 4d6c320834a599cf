//! The in-memory server's [`Dialect`]. Its one statement of `pre_sql` deletes every row.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use rowferry_connectors::sql::bisect;
use rowferry_connectors::sql::dialect::{
    Connection as _, Control, Dialect, Lock, ProgressRow, ProgressTable, Relation, RowWriter, Select, TableOptions,
};
use rowferry_connectors::sql::fault::{Class, Fault};
use rowferry_connectors::sql::progress::{FINISHED, WRITING};
use rowferry_core::checkpoint::{Acknowledgement, RejectedRow, VERSION, fingerprint};
use rowferry_core::connector::{
    Action, CommitResult, Form, KeyLookup, MODES, MatchingRows, Mode, Shard, SinkInfo, TargetColumn, TargetTable,
    Tolerance,
};
use rowferry_core::error::{Result, error};
use rowferry_core::job::Section;
use rowferry_core::rows::{Origin, Record, RecordStream, Records, Rows, SHARD_PREFIX_BYTES};
use rowferry_core::tasks::{CancelToken, lock};
use rowferry_core::units::{Allowance, Timeout, choice};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::server::{Connection, Process, Server, refusal};
use crate::model::{Row, is_bad, rows_of};

const NOWHERE: Origin = Origin { split: 0, ordinal: 0 };

pub fn columns(table: &str) -> TargetTable {
    let column = |(name, sql_type): (&str, &str)| TargetColumn {
        name: name.to_owned(),
        sql_type: sql_type.to_owned(),
        nullable: false,
        properties: Vec::new(),
    };
    TargetTable {
        name: table.to_owned(),
        database: "memory",
        columns: [("id", "bigint"), ("name", "text")].map(column).into(),
    }
}

pub struct MemoryTable {
    process: Arc<Process>,
    section: Section,
    name: String,
    shard: Option<usize>,
    mode: Mode,
    has_key: bool,
    crashes_before: u32,
    cancel: CancelToken,
}

fn line((id, name): &Row) -> Vec<u8> {
    format!("{id}\t{name}").into_bytes()
}

fn parse(line: &[u8]) -> Row {
    let (id, name) = str::from_utf8(line).unwrap().split_once('\t').unwrap();
    (id.parse().unwrap(), name.to_owned())
}

fn key(id: i64) -> Vec<u8> {
    [&(id ^ i64::MIN).to_be_bytes()[..], &[0]].concat()
}

impl MemoryTable {
    /// `t0`, and with `shards` also `t1`.
    pub fn of(process: &Arc<Process>, section: &Section, cancel: &CancelToken) -> Vec<Self> {
        let (server, is_sharded) = (lock(&process.server), section.get("shards").is_some());
        let table = |shard| Self {
            process: process.clone(),
            section: section.clone(),
            name: format!("t{shard}"),
            shard: is_sharded.then_some(shard),
            mode: choice("mode", section.get("mode").unwrap().as_str().unwrap(), &MODES).unwrap(),
            has_key: server.has_key,
            crashes_before: server.crashes,
            cancel: cancel.clone(),
        };
        (0..=usize::from(is_sharded)).map(table).collect()
    }

    fn with_rows<T>(
        &self,
        connection: &Connection,
        relation: Relation<'_>,
        work: impl FnOnce(&mut Vec<Row>) -> T,
    ) -> Result<T, Fault> {
        connection.call(|server| {
            let rows = server.view(connection.id).tables.get_mut(&self.name(relation));
            rows.map(work).ok_or_else(|| refusal(Class::Other, "there is no such table"))
        })
    }

    /// On a connection of its own.
    fn stored(&self) -> Result<Vec<Row>> {
        Ok(self.with_rows(&self.process.connect()?, Relation::Target, |rows| rows.clone())?)
    }

    fn comparable(&self, rows: impl Iterator<Item = (Origin, Row)>) -> Records {
        let mut records = Records::default();
        for (origin, row) in rows {
            let digest = xxh3_128(&line(&row)).to_be_bytes();
            let key = if self.has_key { key(row.0) } else { [&digest[..], &[1]].concat() };
            records.push_parts(&key, origin, &[&digest, &line(&row)]);
        }
        records
    }

    /// Like DDL, it commits by itself, and for good.
    fn alter(connection: &Connection, change: impl FnOnce(&mut Server)) -> Result<(), Fault> {
        connection.call(|server| {
            change(server);
            server.sync();
            Ok(())
        })
    }
}

fn with_origins(split: u32, rows: &Rows) -> impl Iterator<Item = (Origin, Row)> {
    rows.ordinals.iter().map(move |&ordinal| Origin { split, ordinal }).zip(rows_of(&rows.batch))
}

impl Shard for MemoryTable {
    fn encode(&self, split: u32, rows: &Rows, with_keys: bool) -> Records {
        let mut records = Records::default();
        for (origin, row) in with_origins(split, rows) {
            records.push(&if with_keys && self.has_key { key(row.0) } else { Vec::new() }, origin, &line(&row));
        }
        records
    }

    fn values_of(&self, payload: &[u8]) -> Vec<Option<String>> {
        let (id, name) = parse(payload);
        vec![Some(id.to_string()), Some(name)]
    }

    fn would_double(&self, _: &Records) -> bool {
        false
    }

    fn encode_comparably(&self, split: u32, rows: &Rows, _: Form) -> Records {
        self.comparable(with_origins(split, rows))
    }

    fn scan(&self, _: Form, deliver: &dyn Fn(Records) -> Result<()>) -> Result<()> {
        deliver(self.comparable((0..).map(|ordinal| Origin { split: 0, ordinal }).zip(self.stored()?)))
    }

    fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows> {
        let ids: Vec<i64> = match keys {
            KeyLookup::Fitted(batch) => batch.columns()[0].iter().filter_map(|id| id.as_int()).collect(),
            KeyLookup::Missing(records) => records.iter().map(|record| parse(record.payload()).0).collect(),
        };
        let mut found = MatchingRows::default();
        self.stored()?
            .iter()
            .filter(|row| ids.contains(&row.0))
            .for_each(|row| found.rows.push(&key(row.0), NOWHERE, &[]));
        Ok(found)
    }

    /// It has one key at most, and that is compared exactly.
    fn may_collide(&self, _: bool) -> bool {
        false
    }

    fn unique_values(&self, _: &mut dyn RecordStream, _: &dyn Fn(Records) -> Result<()>) -> Result<()> {
        Ok(())
    }

    fn dependencies(&self, _: &[Record<'_>]) -> Result<Vec<(usize, usize)>> {
        Ok(Vec::new())
    }

    fn addresses(&self, records: &Records) -> Records {
        let mut addresses = Records::default();
        for record in records.iter() {
            let payload = [&record.key()[..SHARD_PREFIX_BYTES], record.payload()];
            addresses.push_parts(&key(parse(record.payload()).0), record.origin(), &payload);
        }
        addresses
    }

    fn look_up(&self, addresses: &mut dyn RecordStream, found: &mut dyn FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let stored = Vec::from_iter(self.stored()?.iter().map(|row| key(row.0)));
        while let Some(address) = addresses.next()? {
            if stored.iter().any(|key| key == address.key()) {
                found(address)?;
            }
        }
        Ok(())
    }

    fn place(&self) -> Result<String> {
        Ok(self.name.clone())
    }

    fn obstacle_to_moving(&self) -> Result<Option<String>> {
        Ok(None)
    }
}

struct JobLocks(Arc<Process>, Vec<String>);

impl Drop for JobLocks {
    fn drop(&mut self) {
        lock(&self.0.server).locked_jobs.retain(|job| !self.1.contains(job));
    }
}

impl Dialect for MemoryTable {
    type Connection = Connection;
    type Progress = Self;

    fn describe(&self) -> (SinkInfo, TableOptions) {
        let pre_sql = Vec::from_iter(self.section.get("pre_sql").map(ToString::to_string));
        let is_destructive = self.mode.owns_table() || !pre_sql.is_empty();
        let info = SinkInfo {
            table: columns(&self.name),
            mode: self.mode,
            shards: None,
            key_columns: Vec::from_iter(self.has_key.then_some(0)),
            ordered_because: None,
            has_second_key: false,
            has_parents: false,
            has_pre_sql: !pre_sql.is_empty(),
            nullable_keys: Vec::new(),
            max_deletes: (self.mode == Mode::Mirror).then_some(Allowance::Rows(u64::MAX)),
            allow_empty: if is_destructive { Err(error!("there are no rows to write")) } else { Ok(()) },
            identity: json!([self.name, self.mode.to_string(), pre_sql]),
            clocks: Vec::new(),
            definitions: Vec::new(),
            description: Vec::new(),
        };
        let options = TableOptions {
            section: self.section.clone(),
            product: "the server",
            address: "memory".to_owned(),
            key: fingerprint(&self.name),
            shard: self.shard,
            has_slice: false,
            has_transactions: true,
            takes_one_channel: false,
            has_several_unique_keys: false,
            needs_key: self.mode.meets_old_rows() && pre_sql.is_empty(),
            has_secrets: false,
            deleted_by_pre_sql: pre_sql.iter().map(|_| "TRUE".to_owned()).collect(),
            pre_sql,
            post_sql: Vec::new(),
            max_body_bytes: usize::MAX,
            reconnect_timeout: Timeout::seconds(60),
            cancel: self.cancel.clone(),
        };
        (info, options)
    }

    fn progress_table(&self) -> Option<&Self> {
        Some(self)
    }

    fn connect(&self, _: bool) -> Result<Connection, Fault> {
        self.process.connect()
    }

    /// No other process runs, so there is nobody to wait for.
    fn lock_jobs(&self, jobs: Vec<String>, _: &str) -> Result<Box<dyn Send + Sync>> {
        lock(&self.process.server).locked_jobs.extend(jobs.clone());
        Ok(Box::new(JobLocks(self.process.clone(), jobs)))
    }

    fn may_have_lost_commits(&self, connection: &mut Connection) -> Result<bool, Fault> {
        connection.call(|server| Ok(server.crashes > self.crashes_before))
    }

    fn wait_for_replicas(&self) -> Result<()> {
        Ok(())
    }

    fn back_off(&self, _: u32) -> Duration {
        Duration::ZERO
    }

    fn row_writer(&self, relation: Relation<'_>, action: Action) -> Box<dyn RowWriter<Connection> + '_> {
        let run = if let Relation::Staging(run) = relation { Some(run.to_owned()) } else { None };
        Box::new(Writer { table: self, run, action })
    }

    fn name(&self, relation: Relation<'_>) -> String {
        match relation {
            Relation::Target => self.name.clone(),
            Relation::Staging(run) => format!("{}_{run}_new", self.name),
            Relation::Replaced(run) => format!("{}_{run}_old", self.name),
        }
    }

    fn exists(&self, connection: &mut Connection, relation: Relation<'_>) -> Result<bool, Fault> {
        connection.call(|server| Ok(server.data.tables.contains_key(&self.name(relation))))
    }

    fn version(&self, connection: &mut Connection) -> Result<String, Fault> {
        connection.call(|server| Ok(if self.mode == Mode::Overwrite { 0 } else { server.version }.to_string()))
    }

    fn changed_column(&self, connection: &mut Connection) -> Result<Option<String>, Fault> {
        connection.call(|_| Ok(None))
    }

    fn count(&self, connection: &mut Connection, _: &str) -> Result<u64, Fault> {
        self.with_rows(connection, Relation::Target, |rows| rows.len() as u64)
    }

    fn has_at_least(&self, connection: &mut Connection, relation: Relation<'_>, least: u64) -> Result<bool, Fault> {
        self.with_rows(connection, relation, |rows| rows.len() as u64 >= least)
    }

    fn contains(&self, connection: &mut Connection, relation: Relation<'_>, payload: &[u8]) -> Result<bool, Fault> {
        let (id, name) = parse(payload);
        self.with_rows(connection, relation, |rows| {
            rows.iter().any(|row| row.0 == id && (self.has_key || row.1 == name))
        })
    }

    fn sample_of(&self, payload: &[u8]) -> String {
        String::from_utf8_lossy(payload).into_owned()
    }

    fn in_script(
        &self,
        connection: &mut Connection,
        work: impl FnOnce(&mut Connection) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        work(connection).and_then(|()| connection.control(Control::Commit))
    }

    fn run_script(&self, connection: &mut Connection, _: &str, _: &str, statements: &[String]) -> Result<(), Fault> {
        statements.iter().try_for_each(|_| self.with_rows(connection, Relation::Target, Vec::clear))
    }

    fn create_staging(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        Self::alter(connection, |server| {
            server.data.tables.retain(|name, _| !name.starts_with(&format!("{}_", self.name)));
            server.data.tables.insert(self.name(Relation::Staging(run)), Vec::new());
        })
    }

    fn swap(&self, connection: &mut Connection, run: &str, _: &str) -> Result<(), Fault> {
        Self::alter(connection, |server| {
            let new = server.data.tables.remove(&self.name(Relation::Staging(run))).unwrap();
            let old = server.data.tables.insert(self.name.clone(), new).unwrap();
            server.data.tables.insert(self.name(Relation::Replaced(run)), old);
        })
    }

    fn drop_replaced(&self, connection: &mut Connection, run: &str) -> Result<(), Fault> {
        Self::alter(connection, |server| drop(server.data.tables.remove(&self.name(Relation::Replaced(run)))))
    }
}

struct Writer<'a> {
    table: &'a MemoryTable,
    /// If it writes to that run's staging table.
    run: Option<String>,
    action: Action,
}

impl Writer<'_> {
    /// How many were ignored, or the first objection. The caller undoes what came before that.
    fn apply(&self, stored: &mut Vec<Row>, rows: &[Record<'_>]) -> Result<usize, &'static str> {
        let mut ignored = 0;
        for row in rows.iter().map(|row| parse(row.payload())) {
            let met = stored.iter().position(|other| self.table.has_key && other.0 == row.0);
            match (met, self.table.mode.for_action(self.action)) {
                _ if is_bad(&row) => return Err("the row breaks a check"),
                (None, _) => stored.push(row),
                (Some(met), Mode::Upsert | Mode::Replace) => stored[met] = row,
                (Some(_), Mode::Ignore) => ignored += 1,
                (Some(_), _) => return Err("the table has its key"),
            }
        }
        Ok(ignored)
    }
}

impl RowWriter<Connection> for Writer<'_> {
    fn prepare(&mut self, _: &mut Connection, _: bool) -> Result<(), Fault> {
        Ok(())
    }

    fn write(
        &mut self,
        connection: &mut Connection,
        replaced: Option<&[Record<'_>]>,
        rows: &[Record<'_>],
        tolerance: Tolerance<'_>,
    ) -> Result<CommitResult, Fault> {
        let relation = self.run.as_deref().map_or(Relation::Target, Relation::Staging);
        let (deleted, rows) = if self.action == Action::Delete { (Some(rows), &[][..]) } else { (replaced, rows) };
        if let Some(deleted) = deleted {
            let ids = Vec::from_iter(deleted.iter().map(|row| parse(row.payload()).0));
            self.table.with_rows(connection, relation, |stored| stored.retain(|row| !ids.contains(&row.0)))?;
        }
        let send = |connection: &mut Connection, rows: &[Record<'_>]| {
            self.table.with_rows(connection, relation, |stored| self.apply(stored, rows))
        };
        let judge = |row: Record<'_>, reason: &str| {
            Ok((RejectedRow { rank: row.rank().to_vec(), column: None, reason: reason.to_owned() }, false))
        };
        bisect(connection, rows, tolerance, CommitResult::default(), send, judge)
    }
}

impl Display for MemoryTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("progress")
    }
}

fn change_head(
    connection: &Connection,
    job: &str,
    change: impl FnOnce(&mut ProgressRow, Duration),
) -> Result<(), Fault> {
    connection.call(|server| {
        let now = server.now;
        if let Some(head) = server.view(connection.id).progress.get_mut(&(job.to_owned(), 0)) {
            change(&mut Arc::make_mut(head).1, now);
        }
        Ok(())
    })
}

impl ProgressTable for MemoryTable {
    type Connection = Connection;

    const NOT_DURABLE: &str = "commits that are not synced";

    fn open(&self, connection: &mut Connection) -> Result<Option<String>, Fault> {
        connection.call(|_| Ok(None))
    }

    fn read(
        &self,
        connection: &mut Connection,
        job: &str,
        rows: Select,
        lock: Lock,
    ) -> Result<Vec<ProgressRow>, Fault> {
        connection.call(|server| {
            if lock != Lock::None && matches!(rows, Select::All | Select::Entry(0) | Select::HeadWithoutBody) {
                server.lock_head(job);
            }
            let is_other_head =
                |target: &str, row: &ProgressRow| row.job != job && row.entry == 0 && target == self.name;
            let is_open = |row: &ProgressRow| {
                row.status == WRITING || row.status == FINISHED && row.body.contains("\"unreported\":")
            };
            let is_selected = |(target, row): &&(String, ProgressRow)| match rows {
                Select::All => row.job == job,
                Select::Entry(entry) => row.job == job && row.entry == entry,
                Select::HeadWithoutBody => row.job == job && row.entry == 0,
                Select::OpenHeads => is_other_head(target, row) && is_open(row),
                Select::HeadsSince(time) => is_other_head(target, row) && row.updated_at > time,
            };
            // Time stands still within a process, so that no outcome hangs on this machine's speed.
            let aged = |(_, row): &(String, ProgressRow)| ProgressRow {
                idle: self.process.started_at.saturating_sub(row.updated_at),
                ..row.clone()
            };
            Ok(server.view(connection.id).progress.values().map(|row| &**row).filter(is_selected).map(aged).collect())
        })
    }

    fn count_entries(&self, connection: &mut Connection, job: &str) -> Result<u64, Fault> {
        Ok(self.read(connection, job, Select::All, Lock::Exclusive)?.iter().filter(|row| row.entry > 0).count() as u64)
    }

    fn insert(
        &self,
        connection: &mut Connection,
        job: &str,
        entry: u64,
        epoch: u64,
        body: &str,
        if_absent: bool,
    ) -> Result<(), Fault> {
        connection.call(|server| {
            if entry > 0 {
                server.check_head_is_locked(job);
            }
            let (job, body, updated_at) = (job.to_owned(), body.to_owned(), server.now);
            let progress = &mut server.view(connection.id).progress;
            if !if_absent && progress.contains_key(&(job.clone(), entry)) {
                return Err(refusal(Class::Other, "the progress table has this entry"));
            }
            let row = ProgressRow {
                job: job.clone(),
                entry,
                version: VERSION,
                epoch,
                updated_at,
                body,
                ..Default::default()
            };
            progress.entry((job, entry)).or_insert_with(|| Arc::new((self.name.clone(), row)));
            Ok(())
        })
    }

    fn raise_epoch(&self, connection: &mut Connection, job: &str) -> Result<(), Fault> {
        change_head(connection, job, |head, now| head.epoch = (head.epoch + 1).max(now.as_micros() as u64))
    }

    fn update_head(
        &self,
        connection: &mut Connection,
        job: &str,
        status: &str,
        run_and_body: Option<(&str, &str)>,
    ) -> Result<(), Fault> {
        change_head(connection, job, |head, now| {
            head.status = status.to_owned();
            if let Some((run, body)) = run_and_body {
                (head.run, head.body, head.updated_at) = (run.to_owned(), body.to_owned(), now);
            }
        })?;
        // No client could notice a loss that comes after its last check.
        if status == FINISHED {
            lock(&self.process.server).sync_at_commit();
        }
        Ok(())
    }

    fn delete_entries(&self, connection: &mut Connection, job: &str) -> Result<(), Fault> {
        connection.call(|server| {
            server.check_head_is_locked(job);
            server.view(connection.id).progress.retain(|(own, entry), _| own != job || *entry == 0);
            Ok(())
        })
    }

    /// No schedule lasts for so many days.
    fn delete_old_jobs(&self, _: &mut Connection) -> Result<(), Fault> {
        Ok(())
    }

    fn acknowledgement(
        &self,
        connection: Connection,
        job: &str,
        epoch: u64,
        body: &str,
    ) -> Result<Acknowledgement, Fault> {
        let (job, body) = (job.to_owned(), body.to_owned());
        let acknowledge = move |head: &mut ProgressRow, _| {
            if head.epoch == epoch {
                head.body = body;
            }
        };
        Ok(Some(Box::new(move || drop(change_head(&connection, &job, acknowledge)))))
    }
}
