//! This reader beside orc-rust's.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{self as types, DataType as T};
use bytes::Bytes;
use fastrand::Rng;
use orc_rust::compression::CompressionType;
use orc_rust::{ArrowReaderBuilder, ArrowWriterBuilder};
use rowferry_sdk::{Date, Decimal, Timestamp, Value};
use serde_json::{Value as Json, json};

use super::{Read, TYPE_FILES, fixture_bytes, json};

#[test]
fn both_read_the_fixtures_alike() {
    let others = [
        "orc/integers.orc",
        "orc/integers_java.orc",
        "orc/integers_v1.orc",
        "hive/h12_orc_zlib/table/000000_0",
        "hive/h23_orc_zone_shanghai/table/000000_0",
        "hive/h12_deltas_only/table/delta_0000001_0000001/bucket_00000",
    ];
    for name in TYPE_FILES.into_iter().chain(others) {
        assert_eq!(Read::fixture(name).rows(), reference_rows(fixture_bytes(name)), "{name}");
    }
}

#[test]
fn both_read_random_tables_as_they_were_written() {
    use CompressionType::{Lz4, Snappy, Zlib, Zstd};
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let table = random_table(&mut random);
        let mut file = Vec::new();
        let mut builder = ArrowWriterBuilder::new(&mut file, table.schema()).with_stripe_byte_size(20_000);
        if let Some(&compression) = [Zlib, Snappy, Lz4, Zstd].get(seed as usize % 5) {
            builder = builder.with_compression(compression).with_compression_block_size(random.usize(50..5000));
        }
        let mut writer = builder.try_build().unwrap();
        writer.write(&table).unwrap();
        writer.close().unwrap();

        let ours = Read::bytes(file.clone()).in_batches_of(random.usize(1..2000), random.usize(..50_000)).rows();
        assert!(ours == rows_of(&table).collect::<Vec<_>>(), "seed {seed}");
        assert!(ours == reference_rows(file), "seed {seed}");
    }
}

/// `docs/connectors/orc.md` has the command and the result.
#[test]
#[ignore = "a measurement, of the file that ORC_FILE names"]
fn speed() {
    let bytes = std::fs::read(std::env::var("ORC_FILE").unwrap()).unwrap();
    let (read, bytes) = (Read::bytes(bytes.clone()), Bytes::from(bytes));
    let ours = || read.start().unwrap().map(|rows| rows.unwrap().batch.rows()).sum();
    let theirs = || reference_batches(bytes.clone()).map(|batch| batch.num_rows()).sum();
    let readers: [(_, &dyn Fn() -> usize); 2] = [("rowferry", &ours), ("orc-rust", &theirs)];
    let mut best = [0.0; 2];
    for index in [0, 1].repeat(7) {
        let start = Instant::now();
        best[index] = f64::max(best[index], readers[index].1() as f64 / start.elapsed().as_secs_f64());
    }
    readers.iter().zip(best).for_each(|((name, _), rate)| println!("{name}: {rate:.0} rows/s"));
}

/// Stretches that suit each kind of run, with stretches of nulls.
fn random_table(random: &mut Rng) -> RecordBatch {
    let (mut numbers, base) = (Vec::new(), random.i64(..) >> random.u32(2..64));
    for _ in 0..random.usize(1..12) {
        // orc-rust's writer panics on some runs wider than 24 bits. The fixtures have those widths.
        let mut draw = |max_bits: u32| random.i64(..) >> random.u32(64 - max_bits..64);
        let (mut value, step, outlier) = (draw(22), draw(12), draw(22).abs());
        let (shape, bits, nulls) = (random.u8(..5), random.u32(42..64), random.u8(..4));
        for _ in 0..random.usize(1..600) {
            let number = match shape {
                0 => value,
                1 => value + step,
                2 => value + step.signum() * random.i64(0..=step.abs()),
                3 => random.i64(0..16) + if random.u8(..50) == 0 { outlier } else { 0 },
                _ => random.i64(..) >> bits,
            };
            value = number;
            numbers.push((random.u8(..3) >= nulls).then_some(base + number));
        }
    }
    let flags: BooleanArray = numbers.iter().map(|number| number.map(|number| number % 2 == 0)).collect();
    let text = |number: i64| "é".repeat(number.rem_euclid(23) as usize);
    let texts: StringArray = numbers.iter().map(|number| number.map(text)).collect();
    let columns: [(_, ArrayRef, _); 3] =
        [("n", Arc::new(Int64Array::from(numbers)), true), ("b", Arc::new(flags), true), ("s", Arc::new(texts), true)];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn reference_batches(file: Bytes) -> impl Iterator<Item = RecordBatch> {
    ArrowReaderBuilder::try_new(file).unwrap().with_batch_size(4096).build().map(Result::unwrap)
}

pub fn reference_rows(file: Vec<u8>) -> Vec<Vec<Json>> {
    reference_batches(file.into()).flat_map(|batch| rows_of(&batch).collect::<Vec<_>>()).collect()
}

fn rows_of(batch: &RecordBatch) -> impl Iterator<Item = Vec<Json>> {
    (0..batch.num_rows()).map(|row| batch.columns().iter().map(|column| cell(column, row)).collect())
}

fn cell(array: &dyn Array, row: usize) -> Json {
    if array.is_null(row) {
        return Json::Null;
    }
    let all = |array: &dyn Array| (0..array.len()).map(|row| cell(array, row)).collect::<Vec<_>>();
    match array.data_type() {
        T::Boolean => array.as_boolean().value(row).into(),
        T::Int8 => array.as_primitive::<types::Int8Type>().value(row).into(),
        T::Int16 => array.as_primitive::<types::Int16Type>().value(row).into(),
        T::Int32 => array.as_primitive::<types::Int32Type>().value(row).into(),
        T::Int64 => array.as_primitive::<types::Int64Type>().value(row).into(),
        T::Float32 => json(Value::Float32(array.as_primitive::<types::Float32Type>().value(row))),
        T::Float64 => json(Value::Float64(array.as_primitive::<types::Float64Type>().value(row))),
        T::Utf8 => array.as_string::<i32>().value(row).into(),
        T::Binary => json(Value::Binary(array.as_binary::<i32>().value(row))),
        T::Date32 => json(Value::Date(Date(array.as_primitive::<types::Date32Type>().value(row)))),
        &T::Decimal128(_, scale) => {
            json(Value::Decimal(Decimal::new(array.as_primitive::<types::Decimal128Type>().value(row), scale as u8)))
        }
        T::Timestamp(..) => {
            const BILLION: i64 = 1_000_000_000;
            let all = array.as_primitive::<types::TimestampNanosecondType>().value(row);
            json(Value::Timestamp(Timestamp {
                seconds: all.div_euclid(BILLION),
                nanos: all.rem_euclid(BILLION) as u32,
            }))
        }
        T::List(_) => all(&array.as_list::<i32>().value(row)).into(),
        T::Map(..) => {
            let entries = array.as_map().value(row);
            let keys = all(entries.column(0)).into_iter().map(|key| key.as_str().unwrap().to_owned());
            keys.zip(all(entries.column(1))).collect()
        }
        T::Struct(fields) => {
            let members = array.as_struct().columns().iter().map(|member| cell(member, row));
            fields.iter().map(|field| field.name().clone()).zip(members).collect()
        }
        // Arrow's unions have no nulls but those of their variants.
        T::Union(..) => match cell(&array.as_union().value(row), 0) {
            Json::Null => Json::Null,
            value => json!({ "tag": array.as_union().type_id(row), "value": value }),
        },
        other => unimplemented!("{other}"),
    }
}
