//! Plays Hive: keeps a table's rows in a map, and writes the files that Hive would.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;

use super::orc::orc;
use crate::support::Workspace;

const INSERT: i64 = 0;
const UPDATE: i64 = 1;
const DELETE: i64 = 2;

/// The write that inserted a row, its bucket field, and its number.
type Key = [i64; 3];

#[derive(Clone, Copy)]
struct Event {
    operation: i64,
    key: Key,
    write: i64,
    /// Its id, and the write that last changed it.
    row: [i64; 2],
}

pub struct Simulation<'a> {
    work: &'a Workspace,
    pub rng: Rng,
    /// Hive 3's layout, or Hive 1's.
    is_split: bool,
    buckets: i64,
    /// The last event of each committed row.
    live: BTreeMap<Key, Event>,
    /// The committed events since the last base, and the first write after it.
    since_base: (Vec<Event>, i64),
    next_id: i64,
    pub write: i64,
    pub open: Vec<i64>,
    pub aborted: Vec<i64>,
}

impl<'a> Simulation<'a> {
    pub fn new(work: &'a Workspace, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        std::fs::create_dir(work.path("t")).unwrap();
        let (is_split, buckets, live, since_base) = (rng.bool(), rng.i64(1..4), BTreeMap::new(), (Vec::new(), 1));
        Self { work, rng, is_split, buckets, live, since_base, next_id: 0, write: 0, open: vec![], aborted: vec![] }
    }

    pub fn rows(&self) -> Vec<[i64; 2]> {
        let mut rows = Vec::from_iter(self.live.values().map(|event| event.row));
        rows.sort_unstable();
        rows
    }

    fn bucket_of(&self, key: Key) -> i64 {
        if self.is_split { key[1] >> 16 & 0xfff } else { key[1] }
    }

    /// Inserts of these ids by the present write.
    fn inserts(&self, ids: impl IntoIterator<Item = i64>, statement: i64) -> Vec<Event> {
        let (write, mut counts) = (self.write, vec![0; self.buckets as usize]);
        let insert = |id: i64| {
            let bucket = id % self.buckets;
            let field = if self.is_split { 1 << 29 | bucket << 16 | statement } else { bucket };
            counts[bucket as usize] += 1;
            Event { operation: INSERT, key: [write, field, counts[bucket as usize] - 1], write, row: [id, write] }
        };
        ids.into_iter().map(insert).collect()
    }

    fn new_rows(&mut self, statement: i64) -> Vec<Event> {
        let first = self.next_id;
        self.next_id += self.rng.i64(1..40);
        self.inserts(first..self.next_id, statement)
    }

    fn changes(&mut self, operation: i64, spared: &[Event]) -> Vec<Event> {
        let (write, share) = (self.write, self.rng.f32() / 2.0);
        let free = self.live.values().filter(|old| spared.iter().all(|event| event.key != old.key));
        let chosen = free.filter(|_| self.rng.f32() < share);
        chosen.map(|old| Event { operation, key: old.key, write, row: [old.row[0], write] }).collect()
    }

    fn by_bucket(&self, mut events: Vec<Event>) -> BTreeMap<i64, Vec<Event>> {
        events.sort_by_key(|event| (event.key, Reverse(event.write)));
        let mut buckets = BTreeMap::<_, Vec<_>>::new();
        events.into_iter().for_each(|event| buckets.entry(self.bucket_of(event.key)).or_default().push(event));
        buckets
    }

    fn store(&mut self, folder: &str, events: Vec<Event>) {
        std::fs::create_dir_all(self.work.path(&format!("t/{folder}"))).unwrap();
        if self.is_split {
            self.work.write(&format!("t/{folder}/_orc_acid_version"), "2");
        }
        for (bucket, events) in self.by_bucket(events) {
            let count = |operation| events.iter().filter(|event| event.operation == operation).count().to_string();
            let counts = self.rng.bool().then(|| [INSERT, UPDATE, DELETE].map(count).join(","));
            let rows = Vec::from_iter(events.iter().map(|e| [&[e.operation][..], &e.key, &[e.write], &e.row].concat()));
            self.work.write(&format!("t/{folder}/bucket_{bucket:05}"), orc(&rows, true, self.rng.usize(1..30), counts));
        }
    }

    fn store_deltas(&mut self, range: &str, events: Vec<Event>) {
        let (deletes, rest): (Vec<_>, Vec<_>) =
            events.into_iter().partition(|event| self.is_split && event.operation == DELETE);
        for (kind, events) in [("delete_delta", deletes), ("delta", rest)] {
            if !events.is_empty() {
                self.store(&format!("{kind}_{range}"), events);
            }
        }
    }

    /// As files without event columns, a few to a bucket.
    fn store_plain(&mut self, folder: &str, events: Vec<Event>) {
        for (bucket, events) in self.by_bucket(events) {
            let files = Vec::from_iter(events.chunks(self.rng.usize(1..20)));
            let copy = |number| if number == 0 { String::new() } else { format!("_copy_{number}") };
            let mut names = Vec::from_iter((0..files.len()).map(|number| format!("{bucket:06}_0{}", copy(number))));
            names.sort();
            for (name, events) in names.iter().zip(files) {
                let rows = Vec::from_iter(events.iter().map(|event| event.row.to_vec()));
                self.work.write(&format!("t/{folder}/{name}"), orc(&rows, false, 4, None));
            }
        }
    }

    fn commit(&mut self, events: Vec<Event>) {
        for event in &events {
            match event.operation {
                DELETE => self.live.remove(&event.key),
                _ => self.live.insert(event.key, *event),
            };
        }
        self.since_base.0.extend(events);
    }

    /// Rows from before the table was transactional.
    pub fn originals(&mut self) {
        let events = self.new_rows(0);
        self.store_plain("", events.clone());
        self.live.extend(events.into_iter().map(|event| (event.key, event)));
    }

    /// A write of a few statements, which commits, aborts or stays open.
    pub fn transaction(&mut self) {
        self.write += 1;
        let (write, fate) = (self.write, self.rng.u8(..10));
        if self.is_split && self.rng.u8(..8) == 0 && self.open.is_empty() {
            let events = self.new_rows(0);
            self.store(&format!("base_{write:07}"), events.clone());
            if fate > 1 {
                self.live = events.into_iter().map(|event| (event.key, event)).collect();
                self.since_base = (Vec::new(), write + 1);
            }
        } else {
            let events = self.statements();
            if fate > 1 {
                self.commit(events);
            }
        }
        match fate {
            0 => self.open.push(write),
            1 => self.aborted.push(write),
            _ => {}
        }
    }

    fn statements(&mut self) -> Vec<Event> {
        let (mut all, count) = (Vec::new(), if self.is_split { self.rng.i64(1..4) } else { 1 });
        for statement in 0..count {
            let suffix = if self.is_split { format!("_{statement:04}") } else { String::new() };
            let (range, kind) = (format!("{0:07}_{0:07}{suffix}", self.write), self.rng.i64(0..4));
            let events = match kind {
                UPDATE if self.is_split => {
                    let deletes = self.changes(DELETE, &all);
                    [self.inserts(deletes.iter().map(|event| event.row[0]), statement), deletes].concat()
                }
                UPDATE | DELETE => self.changes(kind, &all),
                _ => self.new_rows(statement),
            };
            match kind {
                3 if self.is_split => self.store_plain(&format!("delta_{range}"), events.clone()),
                _ => self.store_deltas(&range, events.clone()),
            }
            all.extend(events);
        }
        all
    }

    /// Compacts, if no open write is in the way, and leaves the old folders or cleans them.
    pub fn compact(&mut self) {
        let (low, high) = (self.since_base.1, self.write);
        if !self.open.is_empty() || low >= high {
            return;
        }
        let suffix = if self.is_split { format!("_v{:07}", 1000 + self.rng.u32(..1000)) } else { String::new() };
        let old = Vec::from_iter(self.work.path("t").read_dir().unwrap().map(|entry| entry.unwrap().path()));
        let base = format!("base_{high:07}{suffix}");
        // Such a base looks the same as an overwrite that failed, and is refused.
        let is_ambiguous = self.live.is_empty() && suffix.is_empty() && self.aborted.contains(&high);
        if self.rng.bool() || is_ambiguous {
            return self.store_deltas(&format!("{low:07}_{high:07}{suffix}"), self.since_base.0.clone());
        }
        self.store(&base, self.live.values().copied().collect());
        self.since_base = (Vec::new(), high + 1);
        if self.rng.bool() {
            for path in old {
                std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path)).unwrap();
            }
        }
    }
}
