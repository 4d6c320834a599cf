//! Files from our own writer, read by this reader and by orc-rust's.

#[path = "../../../writer/src/lib.rs"]
mod plugin;
#[path = "../../../../../support/columnar/tests/tables/mod.rs"]
mod tables;

use bytes::Bytes;
use fastrand::Rng;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use rowferry_sdk::{Decimal, Timestamp, Value};
use serde_json::{Value as Json, json};

use self::plugin::OrcWriter;
use self::tables::{Limits, Table, time};
use super::Read;
use super::reference::reference_rows;

const CODECS: [&str; 5] = ["none", "zlib", "snappy", "zstd", "lz4"];

fn write(table: &Table, settings: Json) -> Vec<u8> {
    table.write::<OrcWriter>(&settings)
}

fn metadata(table: &Table, settings: Json) -> FileMetadata {
    read_metadata(&mut Bytes::from(write(table, settings))).unwrap()
}

#[test]
fn random_tables_read_back() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let table = Table::random(&mut random, Limits { has_unions: true, days: 2_932_896, nanos: 1 });
        let settings = json!({
            "compression": random.choice(CODECS),
            "stripe_size": random.choice(["1KiB", "32MiB"]),
            "calendar": random.choice(["hybrid", "proleptic"]),
        });
        let read = Read::bytes(write(&table, settings));
        assert!(read.rows() == table.rows(), "seed {seed}");
        assert!(read.with_memory(random.u64(..100_000)).rows() == table.rows(), "seed {seed}");
    }
}

#[test]
fn orc_rust_reads_random_tables() {
    for seed in 100..150 {
        let mut random = Rng::with_seed(seed);
        // It gives times in 64 bits of nanoseconds, and cannot tell a null union from a union of null.
        let table = Table::random(&mut random, Limits { has_unions: false, days: 100_000, nanos: 1 });
        let file = write(&table, json!({ "compression": random.choice(CODECS), "stripe_size": "300KiB" }));
        assert!(reference_rows(file) == table.rows(), "seed {seed}");
    }
}

#[test]
fn a_file_may_have_no_rows() {
    let read = Read::bytes(write(&Table { batches: Vec::new(), ..Table::of("int", []) }, json!({})));
    assert_eq!((read.layout().unwrap().schema.len(), read.rows().len()), (1, 0));
}

#[test]
fn char_is_padded_as_hive_pads_it() {
    let table = Table::of("char(3)", ["北".into(), "abc".into(), "".into()]);
    assert_eq!(Read::bytes(write(&table, json!({}))).shown(), ["北  ", "abc", "   "]);
}

#[test]
fn an_instant_can_stay_one() {
    let table = Table::of("timestamp with local time zone", [Value::Instant(Timestamp { seconds: -7, nanos: 5 })]);
    let read = Read::bytes(write(&table, json!({ "keep_instants": true })));
    assert_eq!((read.layout().unwrap().schema, read.rows()), (table.schema.clone(), table.rows()));
}

#[test]
fn only_the_last_second_of_1969_cannot_have_any_fraction() {
    let times =
        ["1969-12-31 23:59:58.5", "1969-12-31 23:59:59.001", "1969-12-31 23:59:59.000999", "1970-01-01 00:00:00.5"];
    let table = Table::of("timestamp", times.map(time));
    let (file, rejects) = table.try_write::<OrcWriter>(&json!({})).unwrap();
    assert!(matches!(&rejects[..], [only] if only.value.as_deref() == Some(times[1])), "{rejects:?}");
    assert_eq!(Read::bytes(file).shown(), [times[0], times[2], times[3]]);
}

#[test]
fn statistics_hold_every_value() {
    let holds = |data_type, values: &[Value], expected: &str| {
        let metadata = metadata(&Table::of(data_type, values.iter().cloned()), json!({}));
        for columns in [metadata.column_file_statistics(), metadata.stripe_metadatas()[0].column_statistics()] {
            let shown = format!("{:?}", columns[1]);
            assert!(shown.contains(expected), "{shown}");
            assert_eq!(columns[1].has_null(), values.iter().any(|value| matches!(value, Value::Null)));
        }
    };
    let decimal = |text| Value::Decimal(Decimal::parse(text).unwrap());
    holds("tinyint", &[7.into(), Value::Null, (-2).into()], "min: -2, max: 7");
    holds("boolean", &[true.into(), false.into(), true.into()], "true_count: 2");
    holds("double", &[1.0.into(), f64::NAN.into()], "min: -inf, max: inf");
    holds("decimal(3,1)", &[decimal("-0.1"), decimal("25.6")], r#"min: "-0.1", max: "25.6""#);
    holds("string", &["é".into(), "z".into()], r#"lower_bound: "z", upper_bound: "é""#);
    holds("timestamp", &[time("1970-01-01 00:00:01.0005")], "min_utc: 1000, max_utc: 1001");
}

#[test]
fn the_job_chooses_the_compression_before_the_table_does() {
    let (table, properties) = (Table::of("int", [1.into()]), json!({ "orc.compress": "snappy" }));
    let codec = |settings| metadata(&table, settings).compression().map(|of| format!("{:?}", of.compression_type()));
    assert_eq!(codec(json!({})).unwrap(), "Zlib");
    assert_eq!(codec(json!({ "serde_properties": properties })).unwrap(), "Snappy");
    assert_eq!(codec(json!({ "serde_properties": properties, "compression": "none" })), None);
}
