//! MySQL and MariaDB as a source.
//!
//! Planning reads the [`settings`], visits each [`endpoint`], and makes a [`part`] of each table or query.
//! A table is cut by [`splitting`], and all parts share one [`schema`].
//!
//! The first read takes each endpoint's [`snapshot`], whose connections wait in a [`pool`]. A [`scan`] borrows
//! one, to [`decode`] a split's rows.

mod clock;
mod decode;
mod endpoint;
mod part;
mod pool;
mod scan;
mod schema;
mod settings;
mod snapshot;
mod splitting;
mod types;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rowferry_columns::Schema;
use rowferry_core::checkpoint::fingerprint;
use rowferry_core::connector::clock::ServerClock;
use rowferry_core::connector::{Source, SplitReader, SplitSize};
use rowferry_core::rows::{Origin, Place};
use rowferry_core::tasks::cores;
use rowferry_core::{CancelToken, Error, Job, Result, counted, error, lock};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Family, Protocol};
use crate::network::wait_out;
use decode::Decoder;
use endpoint::{Endpoint, Planner, Planners};
use part::{Cuts, Part};
use pool::Pool;
use scan::{Scan, failed};
use settings::Settings;
pub use settings::{Config, ShardConfig};
use snapshot::Method;

/// A batch as it grows, the one before it, and the client's buffers.
const BYTES_TO_READ_A_SPLIT: usize = 12 << 20;
/// Unless the job says otherwise: for one endpoint, and for all of them, though each has at least one.
const CONNECTIONS_PER_ENDPOINT: usize = 16;
const CONNECTIONS: usize = 256;

/// `earlier` is the snapshot of a run that is to be resumed.
pub fn plan(job: &Job, earlier: Option<&Value>, cancel: &CancelToken) -> Result<Box<dyn Source>> {
    let settings = Settings::read(job)?;
    let earlier = earlier.map(Vec::<Cuts>::deserialize).transpose().map_err(Error::new)?.unwrap_or_default();
    let (planners, mut parts) =
        wait_out(settings.reconnect_timeout(), cancel, || plan_parts(&settings, &earlier, cancel))?;
    name_apart(&mut parts, &planners.all);

    let usual = (CONNECTIONS / planners.all.len()).clamp(1, CONNECTIONS_PER_ENDPOINT);
    let most = settings.connections.unwrap_or(usual).min(cores());
    let reading = |Planner { number, endpoint, spans_databases, .. }| {
        let own = Vec::from_iter(parts.iter().filter(|part| part.endpoint == number));
        let product = &endpoint.connector.product;
        let method = Method::new(&own, most, settings.is_consistent, product);
        if method.needs_snapshot && product.family == Family::Analytic {
            return Err(own[0].locate(error!(
                "the server is {}, which would read each split at another moment; if nothing writes to the source \
                 meanwhile, or that does no harm, set consistent = false",
                product.name
            )));
        }
        Ok(Reading { endpoint, spans_databases, method, pool: Arc::default() })
    };
    let splits = parts.iter().enumerate().flat_map(|(at, part)| (0..part.splits()).map(move |split| (at, split)));
    Ok(Box::new(MySqlSource {
        schema: schema::unite(&parts)?,
        splits: splits.collect(),
        endpoints: planners.all.into_iter().map(reading).collect::<Result<_>>()?,
        parts,
        settings,
        hides_values: !job.settings.sensitive.is_empty(),
        opened: Mutex::default(),
        warned: Arc::default(),
        cancel: cancel.clone(),
    }))
}

fn plan_parts(settings: &Settings, earlier: &[Cuts], cancel: &CancelToken) -> Result<(Planners, Vec<Part>)> {
    let (mut planners, mut parts) = (Planners::default(), Vec::new());
    let mut listed = HashSet::new();
    for shard in &settings.shards {
        let planner = planners.reach(shard, cancel).map_err(|cause| shard.section.locate(cause))?;
        for index in 0..shard.tables.len() + shard.queries.len() {
            let mut part = Part::plan(planner, shard, index, settings)?;
            if part.table().is_some()
                && !listed.insert((part.endpoint, part.name.clone(), &shard.columns, &shard.condition))
            {
                return Err(
                    part.locate(error!("{} is listed twice, which would double its rows; list it once", part.name))
                );
            }
            part.cut(planner, earlier.get(parts.len()), settings.split_rows)?;
            parts.push(part);
        }
    }
    Ok((planners, parts))
}

/// The `[reader]`, without what only says how to reach the rows.
pub fn identity(job: &Job) -> Result<Value> {
    Ok(Settings::read(job)?.identity())
}

fn name_apart(parts: &mut [Part], planners: &[Planner]) {
    let is_alone = parts.len() == 1;
    for (part, number) in parts.iter_mut().zip(1..) {
        if part.table().is_none() {
            part.name = if is_alone { "the query".to_owned() } else { format!("query {number}") };
        }
        if planners.len() > 1 {
            part.name += &format!(" at {}", planners[part.endpoint].endpoint.server.address);
        }
    }
}

struct MySqlSource {
    schema: Schema,
    parts: Vec<Part>,
    /// For each, its part and its number within that.
    splits: Vec<(usize, usize)>,
    endpoints: Vec<Reading>,
    settings: Settings,
    hides_values: bool,
    /// How taking the snapshots went, from the first read on.
    opened: Mutex<Option<Result<()>>>,
    /// The codes of the server's warnings that have been passed on.
    warned: Arc<Mutex<HashSet<String>>>,
    cancel: CancelToken,
}

struct Reading {
    endpoint: Endpoint,
    /// Whether its parts are in several databases.
    spans_databases: bool,
    method: Method,
    pool: Arc<Pool>,
}

impl MySqlSource {
    /// All at the start, so that they are close in time, and come before anything that the writer does.
    fn take_snapshots(&self) -> Result<()> {
        let open = |Reading { endpoint, method, pool, .. }: &Reading| {
            let connections = endpoint.connector.persist(|| method.open(endpoint));
            let refused =
                |cause: Error| cause.within(format_args!("cannot take a snapshot at {}", endpoint.server.address));
            connections.map(|connections| pool.fill(connections)).map_err(refused)
        };
        lock(&self.opened).get_or_insert_with(|| self.endpoints.iter().try_for_each(open)).clone()
    }

    /// Why the rows may be from different moments, if they may.
    fn inconsistency(&self) -> Option<String> {
        match self.parts.iter().find(|part| part.has_transactions == Some(false)) {
            _ if self.splits.len() == 1 => None,
            Some(part) => Some(format!("{} has no transactions", part.name)),
            None if !self.settings.is_consistent => Some("consistent is false".to_owned()),
            None => (self.endpoints.len() > 1).then(|| "each server and account has its own".to_owned()),
        }
    }

    /// Passes on each kind of the server's warnings once. They tell of values that the job's SQL could not convert.
    fn warner(&self, part: &Part) -> impl Fn(&str, &str) + Send + 'static {
        let (warned, name, hides_values) = (self.warned.clone(), part.name.clone(), self.hides_values);
        move |code, text| {
            if lock(&warned).insert(code.to_owned()) {
                let text = if hides_values { String::new() } else { format!(" ({text})") };
                tracing::warn!("{name}: MySQL gave warning {code}{text}; check what the job's SQL makes of the values");
            }
        }
    }
}

impl Source for MySqlSource {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(&self) -> Vec<SplitSize> {
        vec![SplitSize { rows: None, is_exact: false, memory: BYTES_TO_READ_A_SPLIT }; self.splits.len()]
    }

    fn read(&self, split: u32, columns: &[usize]) -> Result<Box<dyn SplitReader + '_>> {
        let (part, within) = self.splits[split as usize];
        let part = &self.parts[part];
        let Reading { endpoint, spans_databases, pool, .. } = &self.endpoints[part.endpoint];
        self.take_snapshots()?;
        let (mut connection, checkout) = pool.borrow(&self.cancel)?;
        endpoint::enter(&mut connection, part.database.as_deref().filter(|_| *spans_databases)).map_err(failed)?;

        let (sql, places) = part.select(within, columns);
        let found = connection.start(&sql, Protocol::Binary).map_err(failed)?;
        if !part.still_has(columns, &places, &found) {
            return Err(error!("its columns have changed since the run was planned; run again"));
        }
        let zero_dates = self.settings.zero_dates;
        let field = |(&column, place): (&usize, usize)| {
            let (clock, computed_bits) = (endpoint.clock.clone(), types::computed_bits(&found[place]));
            (self.schema[column].clone(), place, Decoder { clock, zero_dates, computed_bits })
        };
        let fields = columns.iter().zip(places).map(field).collect();
        let (origin, warn) = (Origin { split, ordinal: 0 }, Box::new(self.warner(part)));
        Scan { fields, origin, warn, nulled: 0 }.start(connection, checkout)
    }

    fn part_of(&self, split: u32) -> usize {
        self.splits[split as usize].0
    }

    fn part_count(&self) -> usize {
        self.parts.len()
    }

    fn locate(&self, origin: Origin) -> Place {
        Place { source: self.locate_split(origin.split), row: origin.ordinal + 1, after_byte: 0 }
    }

    fn locate_split(&self, split: u32) -> String {
        let (part, within) = self.splits[split as usize];
        let part = &self.parts[part];
        match part.start_of(within) {
            Some(_) if self.hides_values => format!("{}, split {}", part.name, within + 1),
            Some(key) => format!("{} after {key}", part.name),
            None => part.name.clone(),
        }
    }

    fn fingerprint(&self) -> String {
        fingerprint(json!(self.snapshot()).to_string())
    }

    /// Only where it was cut. Whether the rows are still the same is for their digests to tell.
    fn snapshot(&self) -> Option<Value> {
        Some(self.parts.iter().map(|part| json!(part.cuts)).collect())
    }

    fn clocks(&self) -> Vec<ServerClock> {
        self.endpoints.iter().map(|reading| reading.endpoint.zone.clone()).collect()
    }

    fn snapshot_columns(&self) -> Vec<&str> {
        self.parts.iter().filter_map(Part::key).flat_map(splitting::key::Key::columns).collect()
    }

    fn check_divisible(&self) -> Result<()> {
        if !self.settings.is_consistent || self.splits.len() <= self.endpoints.len() {
            return Ok(());
        }
        let cause = error!(
            "workers cannot share a snapshot of MySQL, so each would read it at another moment; if nothing writes to \
             the source meanwhile, or that does no harm, set consistent = false"
        );
        Err(cause.at_setting("consistent"))
    }

    fn describe(&self) -> String {
        let tables = self.parts.iter().filter(|part| part.table().is_some()).count();
        let what = match (&self.parts[..], self.parts.len() - tables) {
            ([only], _) => only.name.clone(),
            (_, 0) => counted(tables, "table"),
            (all, _) if tables == 0 => format!("{} queries", all.len()),
            (all, _) => format!("{} tables and queries", all.len()),
        };
        let place = match &self.endpoints[..] {
            [only] => only.endpoint.connector.describe(),
            all => format!("at {}", counted(all.len(), "server")),
        };
        let key = self.parts.iter().find(|part| part.splits() > 1).and_then(Part::key);
        let key = key.map(|key| format!(" by {}", key.names())).unwrap_or_default();
        let moment = self.inconsistency().map_or("one snapshot".to_owned(), |why| format!("not one snapshot: {why}"));
        format!("{what} {place}, in {}{key}; {moment}", counted(self.splits.len(), "split"))
    }

    fn finish(&self) {
        let mut opened = lock(&self.opened);
        self.endpoints.iter().for_each(|reading| reading.pool.fill(Vec::new()));
        *opened = None;
    }
}
