//! What every sink must do. A database joins with a [`Table`] and a line at the end.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rowferry_core::checkpoint::{CommitRecord, PreviousRun, RunDigest, RunHeader};
use rowferry_core::connector::{
    Action, CommitResult, Form, KeyLookup, Lease, MODES, Mode, Placement, Purpose, Registry, Sink, Start, Target,
    Tolerance,
};
use rowferry_core::error::{Error, ErrorKind, Recovery, Result};
use rowferry_core::job::Job;
use rowferry_core::metrics::{LiveMetrics, Metrics};
use rowferry_core::rows::{DIGEST_BYTES, Records, is_unique};
use rowferry_core::tasks::{CancelToken, lock};
use rowferry_core::units::Allowance;
use rowferry_engine::{Part, TablePlan};
use serde_json::{Value, json};

use crate::database::Database;
use crate::fakes::server::{Process, Script, Server};
use crate::fakes::source::MemorySource;
use crate::fakes::{self, Connectors, OpenTarget};
use crate::model::{self, Row, expected, sorted};

const START: Start = Start { is_forced: false, has_keyless_rows: false };

/// One for each test, since a server's named locks are shared by all its databases.
fn identity() -> String {
    thread_local!(static IDENTITY: u128 = fastrand::u128(..));
    IDENTITY.with(|number| format!("{number:032x}"))
}

/// An empty table of [rows](Row), and what its administrator can do behind a job's back.
trait Table: Sized {
    fn create(has_key: bool) -> Self;

    /// The keys of a `[writer]` that lead to it.
    fn writer(&self) -> Value;

    fn connector(&self) -> OpenTarget;

    /// In order.
    fn rows(&self) -> Vec<Row>;

    fn set_rows(&self, rows: &[Row]);

    /// As a successor does.
    fn raise_epochs(&self);

    fn job(&self, mode: Mode) -> Job {
        let mut writer = self.writer();
        writer["mode"] = mode.to_string().into();
        let mut job = fakes::job(json!({}), writer);
        (job.settings.transaction_rows, job.settings.channels) = (4, 2);
        job
    }

    fn registry(&self, source: &MemorySource) -> impl Fn(&Job, &CancelToken) -> Result<Arc<dyn Registry>> {
        move |_, _| Connectors::open(source, self.connector())
    }

    fn run(&self, job: &Job, source: &MemorySource) -> Result<Arc<Metrics>> {
        let (live, cancel) = (LiveMetrics::default(), CancelToken::default());
        rowferry_engine::run(job, &self.registry(source), &Part::Whole, false, &live, &cancel).map(|()| live.metrics())
    }

    fn sink(&self, mode: Mode) -> Arc<dyn Sink> {
        let Target::Table(target) = self.connector()(&self.job(mode)).unwrap() else { panic!("it is no table") };
        let schema = model::schema();
        let mut fit = |table: &_| Ok(target.writer.open(0, &schema, Some(table))?.closed()?.output);
        (target.plan)(Purpose::Run, &schema, &mut fit, &CancelToken::default()).unwrap()
    }
}

fn rows(ids: impl IntoIterator<Item = i64>, name: &str) -> Vec<Row> {
    ids.into_iter().map(|id| (id, name.to_owned())).collect()
}

fn encode(sink: &dyn Sink, rows: &[Row]) -> Records {
    sink.encode(Placement { split: 0, shard: 0 }, &model::numbered(rows), true)
}

fn begin<'a>(sink: &'a dyn Sink, metrics: &'a Metrics) -> Box<dyn Lease + 'a> {
    let header = json!({"id": "run", "job": identity(), "chance": {"started_at": 1, "seed": 2}, "is_sorted": true, "splits": ""});
    let (lease, previous) = sink.lease(&identity(), None, metrics).unwrap();
    assert!(previous.is_none() && lease.is_resumable());
    lease.begin(&serde_json::from_value::<RunHeader>(header).unwrap(), START).map(|()| lease).unwrap()
}

fn commit(lease: &dyn Lease, records: &Records, bad_rows: u64) -> Result<CommitResult> {
    let account = |result: &CommitResult| vec![result.counts(records.count(), 0)];
    lease.open_channel(0, 0, Action::Write)?.unwrap().commit(records, Tolerance::of(bad_rows), &account)
}

fn latest_run(sink: &dyn Sink) -> PreviousRun {
    sink.status(&identity(), None).unwrap().remove(0).previous.unwrap()
}

fn written(commits: &[CommitRecord]) -> Vec<u64> {
    commits.iter().map(|commit| commit.written).collect()
}

fn each_mode_gives_the_models_rows<T: Table>() {
    let (old, source) =
        (rows(0..12, "old"), [rows(3..20, "first"), rows([5, 15], "again"), rows([11], "old")].concat());
    for (mode, has_key) in
        MODES.map(|(_, mode)| (mode, true)).into_iter().chain([(Mode::Insert, false), (Mode::Overwrite, false)])
    {
        let (table, folder) = (T::create(has_key), tempfile::tempdir().unwrap());
        table.set_rows(&old);
        let mut job = table.job(mode);
        (job.settings.max_rejects, job.settings.reject_file) = (Allowance::Rows(100), Some(folder.path().join("bad")));
        let metrics = table.run(&job, &MemorySource::new(&source, 7)).unwrap();
        assert_eq!(table.rows(), expected(mode, has_key, &old, &source), "{mode}");
        assert_eq!(metrics.rows_settled(), source.len() as u64, "{mode}");
    }
}

fn no_rows_destroy_nothing<T: Table>() {
    let table = T::create(true);
    table.set_rows(&rows(0..3, "old"));
    for mode in [Mode::Overwrite, Mode::Mirror] {
        let refusal = table.run(&table.job(mode), &MemorySource::new(&[], 1)).unwrap_err();
        assert!(refusal.to_string().contains("no rows to write"), "{refusal}");
    }
    assert_eq!(table.rows(), rows(0..3, "old"));
}

fn records_keep_their_values_and_sort_by_their_keys<T: Table>() {
    let table = T::create(true);
    let (sink, rows) = (table.sink(Mode::Insert), rows([i64::MIN, -1, 0, 255, 256, i64::MAX], "a\t'\\N\n€"));
    let records = encode(&*sink, &rows);
    assert!(records.iter().map(|record| record.key()).is_sorted_by(|one, other| one < other));
    for (record, (id, name)) in records.iter().zip(&rows) {
        assert!(is_unique(record.key()));
        assert_eq!(sink.values_of(record.payload()), [Some(id.to_string()), Some(name.clone())]);
    }
    commit(&*begin(&*sink, &Metrics::default()), &records, 0).unwrap();
    assert_eq!(table.rows(), rows);
}

fn a_stored_row_compares_equal_to_its_source_and_is_found_by_its_key<T: Table>() {
    let table = T::create(true);
    table.set_rows(&rows(0..5, "same"));
    let (sink, scanned) = (table.sink(Mode::Mirror), Mutex::new(Vec::new()));
    let compared = |records: &Records| {
        sorted(records.iter().map(|record| (record.key().to_vec(), record.payload()[..DIGEST_BYTES].to_vec())))
    };
    let source =
        |name| compared(&sink.shard(0).encode_comparably(0, &model::numbered(&rows(0..5, name)), Form::Actionable));
    let keep = |records| {
        lock(&scanned).extend(compared(&records));
        Ok(())
    };
    sink.scan(Form::Actionable, keep, &CancelToken::default()).unwrap();
    let scanned = sorted(scanned.into_inner().unwrap());
    assert_eq!(scanned, source("same"));
    assert!(scanned.iter().zip(source("SAME")).all(|(stored, other)| stored.0 == other.0 && stored.1 != other.1));

    let ids = model::batch(&rows([3, 9], "")).into_columns().swap_remove(0);
    let found = sink.find(KeyLookup::Fitted(&rowferry_columns::Batch::new(2, vec![ids]).unwrap())).unwrap();
    assert_eq!(Vec::from_iter(found.rows.iter().map(|row| row.key())), [&scanned[3].0]);
}

fn verify_finds_each_kind_of_difference<T: Table>() {
    let (table, source) = (T::create(true), MemorySource::new(&rows(0..10, "same"), 4));
    table.set_rows(&[rows(1..5, "same"), rows(5..7, "other"), rows(7..13, "same")].concat());
    let plan = TablePlan::to_verify(&table.job(Mode::Upsert), &table.registry(&source), &CancelToken::default());
    let found = plan.unwrap().verify(0, &Metrics::default()).unwrap();
    assert_eq!([found.equal, found.missing.rows, found.different.rows, found.extra.rows], [7, 1, 2, 3]);
}

fn a_transaction_commits_with_its_record_or_not_at_all<T: Table>() {
    let (table, metrics) = (T::create(true), Metrics::default());
    let sink = table.sink(Mode::Insert);
    let lease = begin(&*sink, &metrics);
    commit(&*lease, &encode(&*sink, &rows(0..3, "a")), 0).unwrap();
    let repeating = encode(&*sink, &rows(1..8, "b"));
    assert!(commit(&*lease, &repeating, 1).unwrap().rejections.len() > 1);
    assert_eq!((table.rows(), written(&latest_run(&*sink).commits)), (rows(0..3, "a"), vec![3]));

    let result = commit(&*lease, &repeating, 2).unwrap();
    assert_eq!(Vec::from_iter(result.refused(&repeating).map(|(row, _)| row.origin().ordinal)), [0, 1]);
    assert_eq!(table.rows(), [rows(0..3, "a"), rows(3..8, "b")].concat());
    assert!(sink.status(&identity(), None).unwrap()[0].has_owner);
    drop(lease);
    let previous = sink.lease(&identity(), None, &metrics).unwrap().1.unwrap();
    assert_eq!((&*previous.header.id, previous.is_open(), written(&previous.commits)), ("run", true, vec![3, 5]));
}

fn an_owner_that_has_a_successor_commits_nothing<T: Table>() {
    let (table, metrics) = (T::create(false), Metrics::default());
    let sink = table.sink(Mode::Insert);
    let (lease, records) = (begin(&*sink, &metrics), encode(&*sink, &rows(0..3, "a")));
    let mut channel = lease.open_channel(0, 0, Action::Write).unwrap().unwrap();
    table.raise_epochs();
    let refusal = channel.commit(&records, Tolerance::of(0), &|_| Vec::new()).err().unwrap();
    assert_eq!((refusal.kind(), table.rows()), (Some(ErrorKind::Busy), Vec::new()));
    assert_eq!(lease.finish(None).err().unwrap().kind(), Some(ErrorKind::Busy));
}

fn overwrite_shows_the_old_rows_until_it_finishes<T: Table>() {
    let (table, metrics) = (T::create(true), Metrics::default());
    table.set_rows(&rows(0..5, "old"));
    let sink = table.sink(Mode::Overwrite);
    let lease = begin(&*sink, &metrics);
    commit(&*lease, &encode(&*sink, &rows(3..9, "new")), 0).unwrap();
    assert_eq!(table.rows(), rows(0..5, "old"));
    metrics.rows_written.add(6);
    assert!(lease.finish(None).unwrap().is_none());
    assert_eq!(table.rows(), rows(3..9, "new"));
}

fn a_run_does_not_resume_over_rows_that_are_gone<T: Table>() {
    let (table, metrics) = (T::create(true), Metrics::default());
    let sink = table.sink(Mode::Insert);
    let records = encode(&*sink, &rows(0..3, "a"));
    commit(&*begin(&*sink, &metrics), &records, 0).unwrap();
    let resume = || sink.lease(&identity(), None, &metrics).unwrap().0.resume(3, &records);
    resume().unwrap();
    for left in [rows(0..2, "a"), rows(5..9, "a")] {
        table.set_rows(&left);
        assert_eq!(resume().unwrap_err().recovery(), Some(Recovery::StartOver));
    }
}

fn a_finished_run_is_unreported_until_it_is_acknowledged<T: Table>() {
    let (table, metrics) = (T::create(false), Metrics::default());
    let sink = table.sink(Mode::Insert);
    let acknowledge = begin(&*sink, &metrics).finish(Some(&RunDigest::default())).unwrap().unwrap();
    assert!(latest_run(&*sink).totals.is_some() && latest_run(&*sink).is_open());
    acknowledge();
    // It waits for no answer.
    let started = Instant::now();
    while latest_run(&*sink).is_open() {
        assert!(started.elapsed() < Duration::from_secs(60));
    }
}

fn a_run_that_fails_at_any_batch_adds_each_row_once<T: Table>() {
    let (table, rows) = (T::create(false), rows(0..40, "a"));
    let (job, source) = (table.job(Mode::Insert), MemorySource::new(&rows, 20));
    for calls in [2, 6, 9] {
        table.run(&job, &source.failing_after(calls, Error::new("unreadable"))).unwrap_err();
    }
    // The first is never acknowledged, as if it was killed at its very end.
    for _ in 0..2 {
        assert_eq!(table.run(&job, &source).unwrap().rows_written.get(), 40);
        assert_eq!(table.rows(), rows);
    }
}

fn a_run_goes_on_once_the_row_in_its_way_is_gone<T: Table>() {
    let (table, source) = (T::create(true), MemorySource::new(&rows(0..40, "new"), 9));
    table.set_rows(&rows([30], "old"));
    let mut job = table.job(Mode::Insert);
    job.settings.channels = 1;
    table.run(&job, &source).unwrap_err();
    let written = Vec::from_iter(table.rows().into_iter().filter(|(_, name)| name == "new"));
    assert!((1..=30).contains(&written.len()));
    table.set_rows(&written);
    assert_eq!(table.run(&job, &source).unwrap().rows_resumed.get(), written.len() as u64);
    assert_eq!(table.rows(), rows(0..40, "new"));
}

fn workers_share_a_run<T: Table>() {
    let (table, source) = (T::create(true), MemorySource::new(&rows(0..30, "new"), 7));
    table.set_rows(&rows(25..35, "old"));
    let (job, registry, cancel) = (table.job(Mode::Overwrite), table.registry(&source), CancelToken::default());
    let plan = || rowferry_engine::open(&job, &registry, false, &LiveMetrics::default(), &cancel).unwrap();
    for index in [1, 1, 0] {
        assert!(rowferry_engine::finish(&job, &registry, &plan(), &LiveMetrics::default(), &cancel).is_err());
        let part = Part::WorkerSlice(plan().into(), index, 2);
        rowferry_engine::run(&job, &registry, &part, false, &LiveMetrics::default(), &cancel).unwrap();
        assert_eq!(table.rows(), rows(25..35, "old"));
    }
    rowferry_engine::finish(&job, &registry, &plan(), &LiveMetrics::default(), &cancel).unwrap();
    assert_eq!(table.rows(), rows(0..30, "new"));
}

struct InMemory(Arc<Mutex<Server>>);

impl Table for InMemory {
    fn create(has_key: bool) -> Self {
        let table = Self(Arc::default());
        lock(&table.0).has_key = has_key;
        table.set_rows(&[]);
        table
    }

    fn writer(&self) -> Value {
        json!({})
    }

    fn connector(&self) -> OpenTarget {
        let process = Process::start(&self.0, Script::default());
        Box::new(move |job| Ok(fakes::target(&process, job.writer()?)))
    }

    fn rows(&self) -> Vec<Row> {
        sorted(lock(&self.0).data.tables["t0"].clone())
    }

    fn set_rows(&self, rows: &[Row]) {
        lock(&self.0).data.tables.insert("t0".to_owned(), rows.to_vec());
    }

    fn raise_epochs(&self) {
        lock(&self.0).data.progress.values_mut().for_each(|row| Arc::make_mut(row).1.epoch += 1);
    }
}

struct MySql(Database);

impl Table for MySql {
    fn create(has_key: bool) -> Self {
        let key = if has_key { "PRIMARY KEY" } else { "NOT NULL" };
        Self(Database::new(&format!("CREATE TABLE t (id BIGINT {key}, name VARCHAR(20) NOT NULL)")))
    }

    fn writer(&self) -> Value {
        json!({"plugin": "mysql", "url": self.0.url(self.0.port), "table": "t"})
    }

    fn connector(&self) -> OpenTarget {
        Box::new(|job| rowferry::registry::open(job, &CancelToken::default())?.target(job, job.writer()?))
    }

    fn rows(&self) -> Vec<Row> {
        let parse =
            |row: &String| row.split_once('|').map(|(id, name)| (id.parse().unwrap(), name.to_owned())).unwrap();
        sorted(self.0.rows("SELECT * FROM t").iter().map(parse))
    }

    fn set_rows(&self, rows: &[Row]) {
        let tuples = Vec::from_iter(rows.iter().map(|(id, name)| format!("({id}, '{name}')")));
        self.0.execute(&format!("DELETE FROM t; INSERT INTO t VALUES {}", tuples.join(", ")));
    }

    fn raise_epochs(&self) {
        self.0.execute("UPDATE _rowferry_progress SET epoch = epoch + 1");
    }
}

macro_rules! suite {
    ($module:ident, $table:ty) => {
        suite!(
            $module,
            $table,
            each_mode_gives_the_models_rows
            no_rows_destroy_nothing
            records_keep_their_values_and_sort_by_their_keys
            a_stored_row_compares_equal_to_its_source_and_is_found_by_its_key
            verify_finds_each_kind_of_difference
            a_transaction_commits_with_its_record_or_not_at_all
            an_owner_that_has_a_successor_commits_nothing
            overwrite_shows_the_old_rows_until_it_finishes
            a_run_does_not_resume_over_rows_that_are_gone
            a_finished_run_is_unreported_until_it_is_acknowledged
            a_run_that_fails_at_any_batch_adds_each_row_once
            a_run_goes_on_once_the_row_in_its_way_is_gone
            workers_share_a_run
        );
    };
    ($module:ident, $table:ty, $($test:ident)+) => {
        mod $module {
            $(
                #[test]
                fn $test() {
                    super::$test::<$table>();
                }
            )+
        }
    };
}

suite!(in_memory, super::InMemory);
suite!(mysql, super::MySql);
