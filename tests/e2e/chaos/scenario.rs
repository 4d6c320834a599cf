//! A random job, and a model of the table that it must leave.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Database, Outcome, Workspace};

const MODES: [&str; 6] = ["insert", "ignore", "upsert", "replace", "overwrite", "mirror"];
const OLD: i32 = -1;
/// The server refuses these, by a CHECK; and the writer plugin those beyond a SMALLINT.
const UNLUCKY: i32 = 13;
const TOO_LARGE: i32 = 70_000;

pub struct Scenario {
    rng: Rng,
    mode: &'static str,
    has_key: bool,
    sorts: bool,
    /// `pre_sql` deletes the ids below this, which need not be all that the job writes.
    deletes_below: Option<i32>,
    /// Changes the job's identity, and not its rows.
    lists_columns: bool,
    has_check: bool,
    /// With the odd ids in a second table.
    is_sharded: bool,
    /// Ids and versions, in source order.
    source: Vec<(i32, i32)>,
    old_ids: Vec<i32>,
}

impl Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mode, has_key, sorts, deletes_below, is_sharded, .. } = self;
        write!(f, "{mode}, key: {has_key}, sort: {sorts}, pre_sql: {deletes_below:?}, shards: {is_sharded}")
    }
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mode, sorts) = (MODES[seed as usize % 6], rng.u8(..4) > 0);
        let has_key = (seed / 6).is_multiple_of(2) || mode == "mirror";
        let deletes_below = match rng.u8(..6) {
            // With no key to meet by, these modes are refused unless pre_sql makes room.
            _ if !has_key && ["ignore", "upsert", "replace"].contains(&mode) => Some(610),
            0 => Some(610),
            1 => Some(300),
            _ => None,
        };
        let (is_sharded, old_ids) = (rng.u8(..3) == 0, (590..620).chain([3, 7]).collect());
        let (lists_columns, has_check, source) = (false, true, Vec::new());
        Self { rng, mode, has_key, sorts, deletes_below, lists_columns, has_check, is_sharded, source, old_ids }
    }

    pub fn is_keyless_insert(&self) -> bool {
        self.mode == "insert" && !self.has_key
    }

    pub fn schema(&self) -> String {
        let key = if self.has_key { ", n BIGINT AUTO_INCREMENT PRIMARY KEY, UNIQUE (id)" } else { "" };
        let table = |name| {
            format!(
                "CREATE TABLE {name} (id INT NOT NULL, version SMALLINT{key},
                 CONSTRAINT {name}_luck CHECK (version <> {UNLUCKY}))"
            )
        };
        format!("{}; {}", table("t"), table("odd"))
    }

    /// The SQL that leaves only the old rows.
    pub fn restore(&self) -> String {
        let table = |id: i32| if self.is_sharded && id % 2 == 1 { "odd" } else { "t" };
        let old =
            self.old_ids.iter().map(|&id| format!("; INSERT INTO {} (id, version) VALUES ({id}, {OLD})", table(id)));
        format!("DELETE FROM t; DELETE FROM odd{}", String::from_iter(old))
    }

    /// Makes up the source anew: the same ids, with other versions and in other files.
    pub fn reader(&mut self, work: &Workspace) -> String {
        let rng = &mut self.rng;
        // Which of a key's rows wins is specified only when they are sorted.
        let mut ids = Vec::from_iter((0..600).chain((0..100).map(|_| rng.i32(0..50)).filter(|_| self.sorts)));
        rng.shuffle(&mut ids);
        let version = |(place, id): (i32, i32)| match id {
            50.. if id % 97 == 0 => (id, UNLUCKY),
            50.. if id % 89 == 0 => (id, TOO_LARGE),
            _ => (id, 100 + place),
        };
        self.source = (0..).zip(ids).map(version).collect();
        drop(std::fs::remove_dir_all(work.path("rows")));
        for (file, rows) in self.source.chunks(rng.usize(20..400)).enumerate() {
            work.write(
                &format!("rows/{file:03}"),
                String::from_iter(rows.iter().map(|row| format!("{}\n", json!(row)))),
            );
        }
        work.rows(&["id int", "version int"], [])
    }

    /// What an operator does after a failed attempt, if anything: its name and its SQL. The bad rows of a run that
    /// `has_closed` stay bad, so then nothing is mended.
    pub fn meddle(&mut self, work: &Workspace, has_closed: bool) -> Option<(&'static str, String)> {
        let nothing = "DO 0".to_owned();
        Some(match self.rng.u8(..8) {
            0 => {
                self.lists_columns ^= true;
                ("the job is edited", nothing)
            }
            1 => {
                self.reader(work);
                ("the source is rewritten", nothing)
            }
            2 => {
                self.old_ids.clear();
                ("the target is emptied", self.restore())
            }
            3 if !has_closed && std::mem::take(&mut self.has_check) => {
                ("the target is mended", "ALTER TABLE t DROP CHECK t_luck; ALTER TABLE odd DROP CHECK odd_luck".into())
            }
            4 if !has_closed && self.mode == "insert" => {
                self.old_ids.clear();
                (
                    "the target is mended",
                    format!("DELETE FROM t WHERE version = {OLD}; DELETE FROM odd WHERE version = {OLD}"),
                )
            }
            _ => return None,
        })
    }

    /// Tuned anew for each process.
    pub fn writer(&mut self, url: &str) -> String {
        let (mode, sort, channels, rows) = (self.mode, self.sorts, self.rng.u8(1..6), self.rng.u8(10..60));
        let pre_sql =
            |table| self.deletes_below.map(|id| format!("DELETE FROM {table} WHERE id < {id}")).unwrap_or_default();
        let shards =
            format!("shard_by = 'id % 2'\nshards = [{{}}, {{ table = 'odd', pre_sql = '{}' }}]\n", pre_sql("odd"));
        let (pre_sql, shards) = (pre_sql("t"), if self.is_sharded { &shards[..] } else { "" });
        let limit = if mode == "mirror" { "max_deletes = 20\n" } else { "" };
        let columns = if self.lists_columns { "columns = ['id', 'version']\n" } else { "" };
        let keys = format!(
            "{columns}{limit}{shards}mode = '{mode}'\npre_sql = '{pre_sql}'\ntls = 'off'\ntimeout = '1s'\nsql_timeout = '1s'\nload_data = {}\n\
             [settings]\nsort = {sort}\nchannels = {channels}\ntransaction_rows = {rows}\n\
             max_rejects = '50%'\nreject_file = 'rejects'",
            self.rng.bool()
        );
        Database::writer_at(url, &keys)
    }

    /// The table's rows, and the number of rejects and of ignored rows.
    fn model(&self) -> (Vec<(i32, i32)>, [u64; 2]) {
        let is_refused = |version| version == TOO_LARGE || version == UNLUCKY && self.has_check;
        let is_bad = |id| self.source.iter().any(|row| row.0 == id && is_refused(row.1));
        let is_kept = |&&id: &&i32| match self.mode {
            _ if self.deletes_below.is_some_and(|least| id < least) => false,
            "mirror" => is_bad(id),
            other => other != "overwrite",
        };
        let mut rows = Vec::from_iter(self.old_ids.iter().filter(is_kept).map(|&id| (id, OLD)));
        let (mut rejected, mut ignored) = (0, 0);
        for &(id, version) in &self.source {
            match (rows.iter_mut().find(|row| self.has_key && row.0 == id), self.mode) {
                _ if is_refused(version) => rejected += 1,
                (None, _) => rows.push((id, version)),
                (Some(_), "insert" | "overwrite" | "mirror") => rejected += 1,
                (Some(_), "ignore") => ignored += 1,
                (Some(row), _) => row.1 = version,
            }
        }
        (rows, [rejected, ignored])
    }

    pub fn judge(&self, db: &Database, work: &Workspace, outcome: &Outcome) -> Result<(), String> {
        let (rows, [rejected, ignored]) = self.model();
        let mut surplus = BTreeMap::<String, i32>::new();
        let stored = "SELECT id, version FROM t UNION ALL SELECT id, version FROM odd WHERE id % 2 = 1";
        db.rows(stored).into_iter().for_each(|row| *surplus.entry(row).or_default() += 1);
        rows.iter().for_each(|(id, version)| *surplus.entry(format!("{id}|{version}")).or_default() -= 1);
        if let Some((row, count)) = surplus.iter().find(|(_, count)| **count != 0) {
            return Err(format!("the row {row} is {}", if *count > 0 { "doubled or stale" } else { "lost" }));
        }

        let listed = std::fs::read_to_string(work.path("rejects")).unwrap();
        let place =
            |line| serde_json::from_str::<Value>(line).map(|bad| format!("{}{}", bad["source"], bad["row"])).unwrap();
        let places = std::collections::BTreeSet::from_iter(listed.lines().map(place));
        let [counted, written, unchanged] = outcome.counts(["rows_rejected", "rows_written", "rows_unchanged"]);
        let written = written + unchanged;
        let found =
            (listed.lines().count() as u64, places.len() as u64, counted, written, db.rows("SHOW TABLES").len());
        let expected = (rejected, rejected, rejected, self.source.len() as u64 - rejected - ignored, 3);
        if found == expected {
            Ok(())
        } else {
            Err(format!("rejects, rows written and tables are {found:?}, not {expected:?}"))
        }
    }
}
