//! What every source must do, for a run to be exact and to resume.

use rowferry_core::connector::{PinnedSource, Source};
use rowferry_core::rows::Origin;
use rowferry_core::tasks::CancelToken;
use serde_json::{Value, json};

use crate::database::Database;
use crate::fakes;
use crate::fakes::source::MemorySource;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Each row's ordinal, with its values as text.
fn read(source: &dyn Source, split: u32, columns: &[usize]) -> Vec<(u64, Vec<String>)> {
    let (mut reader, mut all) = (source.read(split, columns).unwrap(), Vec::new());
    while let Some(rows) = reader.next().unwrap() {
        assert!(rows.bad.is_empty() && rows.ordinals.len() == rows.batch.rows());
        let types = rows.batch.columns().iter().map(|column| column.data_type());
        assert!(types.eq(columns.iter().map(|&column| &source.schema()[column].data_type)));
        let values = |row| rows.batch.row(row).map(|value| value.to_string()).collect();
        all.extend(rows.ordinals.iter().enumerate().map(|(row, &ordinal)| (ordinal, values(row))));
    }
    all
}

/// `plan` gives the source of so many `rows`, as a new process would find it.
fn check(rows: usize, plan: impl Fn(PinnedSource<'_>) -> Box<dyn Source>) {
    let source = plan(PinnedSource::default());
    let snapshot = source.snapshot();
    let again = plan(PinnedSource { snapshot: snapshot.as_ref(), manifest: source.manifest() });
    assert_eq!((again.schema(), again.fingerprint()), (source.schema(), source.fingerprint()));
    assert_eq!(again.splits().len(), source.splits().len());

    let (all, mut total) = (Vec::from_iter(0..source.schema().len()), 0);
    for (split, size) in (0..).zip(source.splits()) {
        let whole = read(&*source, split, &all);
        assert!(whole.is_sorted_by(|one, next| one.0 < next.0), "ordinals rise");
        assert!(
            size.rows.is_none_or(|most| whole.len() as u64 == most || !size.is_exact && (whole.len() as u64) < most)
        );
        assert_eq!(read(&*source, split, &all), whole, "a second reading");
        assert_eq!(read(&*again, split, &all), whole, "a second process");
        for columns in all.chunks(1).take(3).chain([&all[1..], &[]]) {
            let narrow =
                |(ordinal, row): &(u64, Vec<String>)| (*ordinal, columns.iter().map(|&at| row[at].clone()).collect());
            assert_eq!(read(&*source, split, columns), Vec::from_iter(whole.iter().map(narrow)), "columns {columns:?}");
        }
        let places = whole.iter().map(|&(ordinal, _)| source.locate(Origin { split, ordinal }));
        assert!(places.map(|place| (place.after_byte, place.row)).is_sorted_by(|one, next| one < next));
        assert!((source.part_of(split.saturating_sub(1))..source.part_count()).contains(&source.part_of(split)));
        total += whole.len();
    }
    assert_eq!(total, rows);
}

fn check_reader(rows: usize, reader: Value) {
    let (job, cancel) = (fakes::job(reader, json!({})), CancelToken::default());
    check(rows, |pinned| rowferry::registry::open(&job, &cancel).unwrap().source(&job, pinned, &cancel).unwrap());
}

fn check_files(plugin: &str, contents: [&str; 2]) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in ["a", "b"].into_iter().zip(contents) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    check_reader(3, json!({"plugin": plugin, "path": folder.path(), "columns": ["id bigint", "name string"]}));
}

#[test]
fn in_memory() {
    let rows = Vec::from_iter((0..40).map(|id| (id, format!("row {id}"))));
    check(40, |_| Box::new(MemorySource::new(&rows, 17)));
}

#[test]
fn text() {
    check_files("text", ["id,name\n1,Ada\n2,Bo\n", "id,name\n3,Cy\n"]);
}

#[test]
fn jsonl() {
    check_files("jsonl", ["{\"id\":1,\"name\":\"Ada\"}\n{\"id\":2}\n", "{\"id\":3,\"name\":\"Cy\"}\n"]);
}

#[test]
fn orc() {
    check_reader(100, json!({"plugin": "orc", "path": format!("{ROOT}/tests/fixtures/orc/types_zlib.orc")}));
}

#[test]
fn parquet() {
    check_reader(
        40,
        json!({"plugin": "parquet", "path": format!("{ROOT}/tests/fixtures/parquet/types_snappy.parquet")}),
    );
}

#[test]
fn transactional_hive_table() {
    check_reader(11, json!({"plugin": "hive", "path": format!("{ROOT}/examples/demo/orders"), "snapshot": "all"}));
}

#[test]
fn outside_system() {
    check_reader(100, json!({"plugin": "generate", "rows": 25, "splits": 4, "seed": 1}));
}

mod mysql {
    use super::*;

    #[test]
    fn table_and_query() {
        let tuples = Vec::from_iter((0..50).map(|id| format!("({id}, 'row {id}')"))).join(", ");
        let database =
            Database::new(&format!("CREATE TABLE t (id BIGINT PRIMARY KEY, name TEXT); INSERT INTO t VALUES {tuples}"));
        let url = database.url(database.port);
        check_reader(50, json!({"plugin": "mysql", "url": url, "table": "t", "split_rows": 20}));
        check_reader(10, json!({"plugin": "mysql", "url": url, "query": "SELECT * FROM t WHERE id < 10 ORDER BY id"}));
    }
}
