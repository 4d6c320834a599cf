//! MySQL and MariaDB as a sink.
//!
//! [`planning`] reads the [`settings`], opens a [`session`], looks at the [`table`] or its [`definition`], and finds the
//! [`mapping`], which must pass the [`safeguards`]. Rows become lines of one [`encoding`] by the [`encoder`], and
//! are ordered by [`sort_key`], unless their [`order`] matters or they have [`collisions`].
//!
//! A run first takes the job's [`lease`]: its [`owner_lock`] on the server, and its [`progress`]. A
//! [`channel`] owns the transactions, in which it sends lines by one of the [`methods`], to the table or
//! to its [`staging`] copy. All of that goes over a [`retrying`], which retries where the [`fault`] allows.
//!
//! `verify`, [`mirroring`] and the [`sieve`] share one [`comparison`]. [`shards`] makes one sink of several.

mod encode;
mod lookup;
mod planning;
mod protocol;
mod replicas;
mod schema;
mod session;
pub mod settings;
mod shards;
mod write;

use std::sync::{Arc, Once};

use rowferry_columns::{Field, Schema};
use rowferry_core::checkpoint::{PreviousRun, RunStatus, WorkerSlice, fingerprint};
use rowferry_core::connector::clock::ServerClock;
use rowferry_core::connector::sink::{Form, KeyLookup, Lease, MatchingRows, OnRepeat, Placement, Purpose, Sink};
use rowferry_core::connector::table::TargetTable;
use rowferry_core::error::{Result, error};
use rowferry_core::metrics::Metrics;
use rowferry_core::rows::Rows;
use rowferry_core::rows::records::{Origin, Record, RecordStream, Records};
use rowferry_core::tasks::CancelToken;
use rowferry_core::units::{Allowance, counted};
use serde_json::{Value, json};

use super::client::connection::Connection;
use super::client::connector::Connector;
use super::client::fault::Fault;
use super::client::table::Table;
use encode::encoder::Encoder;
use encode::encoding::{self, Encoding};
use encode::sort_key::{self, SortKey};
use encode::spelling::Spelling;
use lookup::collisions::{self, Collisions};
use lookup::comparison::Comparison;
use lookup::{mirroring, misplaced};
use protocol::advisory_lock;
use protocol::lease::MySqlLease;
use protocol::progress::Progress;
use replicas::Replicas;
use schema::keys::IdLimit;
use session::Session;
use settings::{Mode, Settings};
use shards::Shards;
use write::identity::Identity;
use write::methods::Method;

/// Maps the `input` columns onto the target. `fit` gives the schema that its plugin makes of them.
pub fn sink(
    mut shards: Vec<Settings>,
    purpose: Purpose,
    input: &[Field],
    fit: impl FnMut(&TargetTable) -> Result<Schema>,
    cancel: &CancelToken,
) -> Result<Arc<dyn Sink>> {
    Ok(match shards.pop_if(|only| only.shard.is_none()) {
        Some(only) => Arc::new(MySqlSink::plan(only, purpose, input, fit, cancel)?),
        None => Arc::new(Shards::plan(shards, purpose, input, fit, cancel)?),
    })
}

fn key_of_table(table: &crate::mysql::client::sql::TableName) -> String {
    fingerprint(table.quoted())
}

struct MySqlSink {
    settings: Settings,
    connector: Connector,
    session: Session,
    table: Table,
    /// If the table has yet to be created.
    ddl: Option<String>,
    mapped: TargetTable,
    encodings: Vec<Encoding>,
    spellings: Vec<Spelling>,
    key: Option<SortKey>,
    identity: Identity,
    collisions: Collisions,
    nullable_keys: Vec<Vec<usize>>,
    /// Whether the table has a foreign key to itself.
    has_parents: bool,
    /// For `replace`: the foreign key by which replacing a row would delete or change others.
    cascade: Option<String>,
    /// Why rows go in source order, if they do.
    ordered_because: Option<&'static str>,
    /// The mapped column in which NULL takes a new id.
    generated_id: Option<usize>,
    id_limit: Option<IdLimit>,
    method: Method,
    /// For the rows that a mirror changes.
    update_method: Method,
    replicas: Replicas,
    /// Why the method is not the fastest, and the way out.
    slower_because: Option<String>,
    said_slower: Once,
    /// For a check: where progress would be kept, and that table's definition.
    progress_plan: Option<(String, Option<String>)>,
    cancel: CancelToken,
}

impl MySqlSink {
    /// A connection as the job's `session` makes it.
    fn connect_as_client(&self) -> Result<Connection, Fault> {
        let mut connection = self.connector.connect()?;
        crate::mysql::client::run_users_statements(&mut connection, &self.settings.server).map(|()| connection)
    }

    /// A connection that is ready for rows.
    fn connect(&self) -> Result<Connection, Fault> {
        let mut connection = self.connect_as_client()?;
        self.session.apply(&mut connection).map(|()| connection)
    }

    /// The same, waiting for a server that is down.
    fn connect_patiently(&self) -> Result<Connection, Fault> {
        self.connector.persist(|| self.connect()).map_err(Fault::Final)
    }

    /// What a job's progress and locks go by. All jobs that overwrite or mirror one table share it.
    fn key_of(&self, job: &str, share: Option<(&str, usize)>) -> String {
        let key = match self.settings.shard {
            _ if self.settings.mode.owns_table() => key_of_table(&self.settings.table),
            Some(shard) => fingerprint(format!("{job} {shard}")),
            None => job.to_owned(),
        };
        share.map(|(run, index)| fingerprint(format!("{key} {run} {index}"))).unwrap_or(key)
    }

    /// Where a mirror's slice keeps its finished run, since the next slice's takes over the table's progress.
    fn progress_of_slice(&self, job: &str) -> Option<Progress> {
        let name = self.settings.state_table.as_ref().filter(|_| self.settings.condition.is_some())?;
        Some(Progress::new(name, &self.key_of(job, Some((job, 0))), &self.settings.table))
    }

    fn skips_unchanged(&self) -> bool {
        let is_told_to_keep_order = self.keeps_order() && self.settings.keep_order.is_some();
        self.settings.mode == Mode::Upsert
            && self.settings.skip_unchanged
            && self.key.is_some()
            && !is_told_to_keep_order
    }

    fn unreadable(&self, fault: Fault) -> rowferry_core::error::Error {
        match fault {
            Fault::Final(cause) => cause,
            fault => {
                rowferry_core::error::Error::from(fault).within(format_args!("cannot read {}", self.settings.table))
            }
        }
    }

    fn say_slower(&self, why: &str) {
        self.said_slower.call_once(|| log::info!("{why}"));
    }
}

impl Sink for MySqlSink {
    fn table(&self) -> &TargetTable {
        &self.mapped
    }

    fn key_columns(&self) -> Vec<usize> {
        self.key.iter().flat_map(SortKey::columns).collect()
    }

    fn keeps_order(&self) -> bool {
        self.ordered_because.is_some()
    }

    fn has_second_key(&self) -> bool {
        self.table.has_second_key(&self.mapped)
    }

    fn has_parents(&self) -> bool {
        self.has_parents
    }

    fn may_collide(&self, allows_bad_rows: bool) -> bool {
        self.collisions.are_possible(self.on_repeat() == OnRepeat::BadRow && !allows_bad_rows)
    }

    fn unique_values(
        &self,
        _: usize,
        rows: &mut dyn RecordStream,
        deliver: &dyn Fn(Records) -> Result<()>,
    ) -> Result<()> {
        collisions::unique_values(self, rows, deliver).map_err(|fault| self.unreadable(fault))
    }

    fn dependencies(&self, _: usize, rows: &[Record<'_>]) -> Result<Vec<(usize, usize)>> {
        collisions::dependencies(self, rows).map_err(|fault| self.unreadable(fault))
    }

    fn nullable_keys(&self) -> &[Vec<usize>] {
        &self.nullable_keys
    }

    fn is_unique(&self, key: &[u8]) -> bool {
        sort_key::is_unique(key)
    }

    fn on_repeat(&self) -> OnRepeat {
        match self.settings.mode {
            Mode::Upsert | Mode::Replace => OnRepeat::LastWins,
            Mode::Ignore => OnRepeat::FirstWins,
            Mode::Insert | Mode::Overwrite | Mode::Mirror => OnRepeat::BadRow,
        }
    }

    fn max_deletes(&self) -> Option<Allowance> {
        (self.settings.mode == Mode::Mirror).then_some(self.settings.max_deletes)
    }

    fn encode(&self, Placement { split, .. }: Placement, rows: &Rows, with_keys: bool) -> Records {
        let columns = &*encoding::with_zeros_as_null(rows.batch.columns(), self.generated_id);
        self.collisions.note(columns, self.generated_id);
        let mut records = Records::with_capacity(2 * rows.batch.byte_size());
        let (mut encoder, mut key, mut line) = (Encoder::new(&self.encodings, columns), Vec::new(), Vec::new());
        for (row, &ordinal) in rows.ordinals.iter().enumerate() {
            key.clear();
            line.clear();
            if let Some(sort_key) = self.key.as_ref().filter(|_| with_keys) {
                sort_key.write(sort_key.columns().map(|column| columns[column].get(row)), &mut key);
            }
            encoder.write_line(row, &mut line);
            records.push(&key, Origin { split, ordinal }, &line);
        }
        records
    }

    fn values_of(&self, payload: &[u8]) -> Vec<Option<String>> {
        let fields = encoding::fields(payload).take(self.encodings.len());
        fields.map(|field| field.map(encoding::unescape)).collect()
    }

    fn allow_empty(&self) -> Result<()> {
        let (key, what) = match self.settings.mode {
            _ if self.settings.allow_empty => return Ok(()),
            Mode::Overwrite => ("mode", "the table was not overwritten"),
            Mode::Mirror => ("mode", "the table was left as it is"),
            _ if self.settings.pre_sql.is_empty() => return Ok(()),
            _ => ("pre_sql", "pre_sql was not run"),
        };
        let cause = error!("there are no rows to write, so {what}; if that is fine, set allow_empty = true");
        Err(self.settings.section.locate(cause.at_setting(key)))
    }

    fn deletes_extra_rows(&self) -> bool {
        self.settings.mode.owns_table()
    }

    fn prepares_table(&self) -> bool {
        !self.settings.pre_sql.is_empty()
    }

    /// Not the address, which a fail-over changes: progress is kept on the server itself.
    fn identity(&self) -> Value {
        let Settings { table, mode, columns, pre_sql, server, condition, .. } = &self.settings;
        json!([table.quoted(), mode.to_string(), columns, pre_sql, server.session, condition])
    }

    /// A unique key takes any number of NULLs.
    fn would_double(&self, records: &Records) -> bool {
        let mut nullable = self.key_columns().into_iter().filter(|&column| self.mapped.columns[column].nullable);
        let is_null = |record: Record<'_>, column| encoding::fields(record.payload()).nth(column) == Some(None);
        nullable.any(|column| records.iter().any(|row| is_null(row, column)))
    }

    fn lease<'a>(
        &'a self,
        job: &str,
        share: Option<&WorkerSlice>,
        metrics: &'a Metrics,
    ) -> Result<(Box<dyn Lease + 'a>, Option<PreviousRun>)> {
        let (lease, previous) =
            MySqlLease::take(self, job, share, Some(MySqlLease::appear(&[self], job, share)?), metrics)?;
        Ok((Box::new(lease), previous))
    }

    fn status(&self, job: &str, share: Option<(&str, usize)>) -> Result<Vec<RunStatus>> {
        let (key, mut connection) = (self.key_of(job, share), self.connect_patiently()?);
        let progress = self.settings.state_table.as_ref().map(|name| Progress::new(name, &key, &self.settings.table));
        let mut previous = None;
        for progress in progress.into_iter().chain(self.progress_of_slice(job)) {
            previous = previous.or(match progress.peek(&mut connection) {
                Err(Fault::Refused(_)) => None,
                found => found?.map(|found| found.into_previous()).filter(|previous| previous.header.job == job),
            });
        }
        Ok(vec![RunStatus { previous, has_owner: advisory_lock::Locks::of(&key).has_owner(&mut connection)? }])
    }

    fn encode_comparably(&self, Placement { split, .. }: Placement, rows: &Rows, form: Form) -> Records {
        let columns = encoding::with_zeros_as_null(rows.batch.columns(), self.generated_id);
        Comparison::new(self).encode(&columns, rows.ordinals.iter().map(|&ordinal| Origin { split, ordinal }), form)
    }

    fn scan(&self, form: Form, deliver: &(dyn Fn(Records) -> Result<()> + Sync)) -> Result<()> {
        Comparison::new(self).scan(form, &mut |records| deliver(records)).map_err(|fault| self.unreadable(fault))
    }

    fn find(&self, keys: KeyLookup<'_>) -> Result<MatchingRows> {
        mirroring::find(self, keys).map_err(|fault| self.unreadable(fault))
    }

    fn addresses(&self, records: &Records) -> Records {
        misplaced::addresses(self, records)
    }

    fn look_up(
        &self,
        _: usize,
        addresses: &mut dyn RecordStream,
        found: &mut dyn FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()> {
        misplaced::look_up(self, addresses, found).map_err(|fault| self.unreadable(fault))
    }

    fn place(&self, _: usize) -> Result<String> {
        misplaced::place(self).map_err(|fault| self.unreadable(fault))
    }

    fn obstacle_to_moving(&self, _: usize) -> Result<Option<String>> {
        misplaced::obstacle_to_moving(self).map_err(|fault| self.unreadable(fault))
    }

    fn clocks(&self) -> Vec<ServerClock> {
        vec![self.session.clock(&self.settings, &self.table)]
    }

    fn definitions(&self) -> Vec<&str> {
        self.ddl.iter().chain(self.progress_plan.iter().flat_map(|(_, sql)| sql)).map(String::as_str).collect()
    }

    fn describe(&self) -> Vec<(&'static str, String)> {
        let Settings { table, mode, pre_sql, post_sql, .. } = &self.settings;
        let mut lines = vec![
            ("target", format!("{table} on {}, {}", self.session.product(), self.connector.describe())),
            ("mode", format!("{mode}, by {}", self.method)),
        ];
        if *mode == Mode::Mirror {
            let slice = self
                .settings
                .condition
                .as_ref()
                .map_or("the whole table".to_owned(), |condition| format!("the rows where {condition}"));
            lines.push(("slice", format!("{slice}, with max_deletes = {}", self.settings.max_deletes)));
        }
        let replicas = Vec::from_iter(self.settings.replicas.iter().map(|replica| replica.address.to_string()));
        let lag = || ("replicas", format!("{}, at most {} behind", replicas.join(", "), self.settings.max_lag));
        lines.extend((!replicas.is_empty()).then(lag));
        lines.extend(self.ordered_because.map(|why| ("keep_order", format!("one channel writes, since {why}"))));
        lines.extend(self.slower_because.clone().map(|why| ("note", why)));
        if self.settings.create_table {
            let outcome =
                if self.ddl.is_some() { "a run creates it as shown below" } else { "it exists, and stays as it is" };
            lines.push(("create_table", outcome.to_owned()));
        }
        for (key, script) in [("pre_sql", pre_sql), ("post_sql", post_sql)] {
            lines.extend((!script.is_empty()).then(|| (key, counted(script.len(), "statement"))));
        }
        lines.extend(self.progress_plan.iter().map(|(place, _)| ("progress", place.clone())));
        lines.push(("key", self.key.as_ref().map_or("none that the source fills".to_owned(), ToString::to_string)));
        lines
    }
}
