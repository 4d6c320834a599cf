//! Files from our own writer, read by this reader and by the `parquet` crate's.

#[path = "../../../writer/src/lib.rs"]
mod plugin;
#[path = "../../../../../support/columnar/tests/tables/mod.rs"]
mod tables;

use bytes::Bytes;
use fastrand::Rng;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field as Cell;
use rowferry_sdk::{
    Column, Date, Decimal, Encoded, FileWriter, I256, Offsets, Timestamp, Value, Values, parse_settings,
};
use serde_json::{Value as Json, json};

use self::plugin::ParquetWriter;
use self::tables::{Limits, Table, time};
use super::{Job, to_json};

const CODECS: [&str; 5] = ["none", "snappy", "gzip", "zstd", "lz4"];

fn write(table: &Table, settings: Json) -> Vec<u8> {
    table.write::<ParquetWriter>(&settings)
}

fn reference(file: Vec<u8>) -> SerializedFileReader<Bytes> {
    SerializedFileReader::new(file.into()).unwrap()
}

fn first_chunk(table: &Table, settings: Json) -> ColumnChunkMetaData {
    reference(write(table, settings)).metadata().row_group(0).column(0).clone()
}

fn rows(table: &Table) -> Vec<Json> {
    table.rows().into_iter().map(Json::from).collect()
}

#[test]
fn random_tables_read_back() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let is_int96 = random.bool();
        let limits = Limits { has_unions: false, days: 2_932_896, nanos: if is_int96 { 1 } else { 1000 } };
        let table = Table::random(&mut random, limits);
        let settings = json!({
            "compression": random.choice(CODECS),
            "row_group_size": random.choice(["1KiB", "32MiB"]),
            "calendar": random.choice(["hybrid", "proleptic"]),
            "timestamps": if is_int96 { "int96" } else { "micros" },
        });
        assert!(Job::new(write(&table, settings)).rows() == rows(&table), "seed {seed}");
    }
}

#[test]
fn the_crate_reads_random_tables() {
    for seed in 100..150 {
        let mut random = Rng::with_seed(seed);
        // It gives an INT96 in milliseconds.
        let table = Table::random(&mut random, Limits { has_unions: false, days: 100_000, nanos: 1_000_000 });
        let file = write(&table, json!({ "compression": random.choice(CODECS), "row_group_size": "100KiB" }));
        let reference = reference(file);
        let read = reference
            .get_row_iter(None)
            .unwrap()
            .map(|row| row.unwrap().get_column_iter().map(|(_, of)| cell(of)).collect());
        assert!(read.collect::<Vec<Json>>() == rows(&table), "seed {seed}");
    }
}

fn cell(of: &Cell) -> Json {
    to_json(match of {
        Cell::Null => Value::Null,
        Cell::Bool(value) => Value::Boolean(*value),
        Cell::Byte(value) => Value::Int((*value).into()),
        Cell::Short(value) => Value::Int((*value).into()),
        Cell::Int(value) => Value::Int((*value).into()),
        Cell::Long(value) => Value::Int(*value),
        Cell::Float(value) => Value::Float32(*value),
        Cell::Double(value) => Value::Float64(*value),
        Cell::Decimal(value) => {
            let sign = I256::from(value.data()[0].cast_signed() >> 7);
            let unscaled = value.data().iter().fold(sign, |high, &byte| high << 8 | I256::from(byte));
            Decimal::new(unscaled, value.scale() as u8).into()
        }
        Cell::Str(value) => Value::Text(value),
        Cell::Bytes(value) => Value::Binary(value.data()),
        Cell::Date(days) => Date(*days).into(),
        Cell::TimestampMillis(all) => {
            Timestamp { seconds: all.div_euclid(1000), nanos: all.rem_euclid(1000) as u32 * 1_000_000 }.into()
        }
        Cell::Group(row) => return row.get_column_iter().map(|(name, member)| (name.clone(), cell(member))).collect(),
        Cell::ListInternal(list) => return list.elements().iter().map(cell).collect(),
        Cell::MapInternal(map) => {
            let entry = |(key, value): &(Cell, Cell)| (cell(key).as_str().unwrap().to_owned(), cell(value));
            return map.entries().iter().map(entry).collect();
        }
        other => unimplemented!("{other}"),
    })
}

#[test]
fn a_file_may_have_no_rows() {
    let table = Table { batches: Vec::new(), ..Table::of("int", []) };
    let job = Job::new(write(&table, json!({})));
    assert_eq!((job.types(), job.rows()), (vec!["int".into()], Vec::new()));
}

#[test]
fn a_dictionary_is_kept_while_it_pays() {
    let encodings = |numbers: &mut dyn Iterator<Item = usize>| {
        let texts: Vec<_> = numbers.map(|number| format!("{number:0100}")).collect();
        let mut tables = texts.chunks(4000).map(|texts| Table::of("string", texts.iter().map(|text| text[..].into())));
        let mut table = tables.next().unwrap();
        table.batches.extend(tables.flat_map(|table| table.batches));
        assert!(Job::new(write(&table, json!({}))).rows() == rows(&table));
        let chunk = first_chunk(&table, json!({}));
        let statistics = chunk.statistics().unwrap();
        assert_eq!(statistics.min_bytes_opt(), texts.iter().min().map(String::as_bytes));
        assert_eq!(statistics.max_bytes_opt(), texts.iter().max().map(String::as_bytes));
        [Encoding::PLAIN_DICTIONARY, Encoding::PLAIN].map(|one| chunk.encodings().any(|used| used == one))
    };
    assert_eq!(encodings(&mut (0..30_000).map(|row| row % 7)), [true, false]);
    assert_eq!(encodings(&mut (0..30_000)), [false, true]);
    assert_eq!(encodings(&mut std::iter::repeat_n(5, 12_000).chain(0..18_000)), [true, true]);
}

#[test]
fn statistics_hold_the_bounds_and_nothing_that_would_mislead() {
    let statistics = |data_type, values: &[Value]| {
        let chunk = first_chunk(&Table::of(data_type, values.iter().cloned()), json!({}));
        let all = chunk.statistics().unwrap();
        let bounds =
            all.min_bytes_opt().zip(all.max_bytes_opt()).map(|(min, max)| [min, max].map(hex::encode).join(" "));
        (bounds.unwrap_or_default(), all.null_count_opt())
    };
    let decimal = |text| Value::Decimal(Decimal::parse(text).unwrap());
    assert_eq!(statistics("smallint", &[7.into(), Value::Null, (-2).into()]), ("feffffff 07000000".into(), Some(1)));
    assert_eq!(statistics("boolean", &[true.into()]), ("01 01".into(), Some(0)));
    assert_eq!(statistics("float", &[Value::Float32(0.0)]), ("00000080 00000000".into(), Some(0)));
    assert_eq!(statistics("double", &[1.0.into(), f64::NAN.into(), Value::Null]), (String::new(), None));
    assert_eq!(statistics("decimal(3,1)", &[decimal("-0.1"), decimal("25.6")]), ("ffff 0100".into(), Some(0)));
    assert_eq!(statistics("string", &["é".into(), "z".into(), Value::Null]), ("7a c3a9".into(), None));
    assert_eq!(statistics("string", &[Value::Null]), (String::new(), Some(1)));
    assert_eq!(statistics("timestamp", &[time("2024-01-31 08:00:00")]), (String::new(), Some(0)));
}

#[test]
fn a_value_that_cannot_be_held_rejects_its_row_alone() {
    let rejected = |table: Table, settings: Json, words: &str| {
        let (file, rejects) = table.try_write::<ParquetWriter>(&settings).unwrap();
        assert!(matches!(&rejects[..], [only] if only.row == 0 && only.reason.contains(words)), "{rejects:?}");
        assert_eq!(Job::new(file).rows(), rows(&table)[1..]);
    };
    let times = |first| Table::of("timestamp", [time(first), time("1582-10-04 23:59:59.000001")]);
    rejected(times("2024-01-31 08:00:00.000000001"), json!({ "timestamps": "micros" }), "finer");
    rejected(times("1582-10-05 00:00:00"), json!({ "serde": "ParquetHiveSerDe" }), "hybrid");
    rejected(Table::of("date", [Date(i32::MAX).into(), Date(0).into()]), json!({}), "9999");
    rejected(Table::of("varchar(2)", ["abc".into(), "北京".into()]), json!({}), "longer");

    let keys = Column::from_values("string".parse().unwrap(), [Value::Null, "a".into(), Value::Null]).unwrap();
    let entries = Values::Repeated(Offsets::new(vec![0, 1, 2, 3]).unwrap(), vec![keys.clone(), keys]);
    let validity = [true, true, false].into_iter().collect();
    let maps = Column::new("map<string,string>".parse().unwrap(), Some(validity), entries).unwrap();
    rejected(Table::of_column(maps), json!({}), "null key");
}

#[test]
fn what_cannot_be_written_is_refused_at_the_start() {
    for (data_type, settings, words) in [
        ("array<uniontype<int,string>>", json!({}), "column c: Parquet has no uniontype<int,string>"),
        ("struct<a:int,A:int>", json!({}), "two fields are named A"),
        ("int", json!({ "row_group_size": "1GiB" }), "64MiB"),
        ("int", json!({ "serde_properties": { "parquet.compression": "LZO" } }), "set compression"),
    ] {
        let error = Table::of(data_type, []).try_write::<ParquetWriter>(&settings).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn the_job_chooses_the_compression_before_the_table_does() {
    let (table, properties) = (Table::of("int", [1.into()]), json!({ "parquet.compression": "uncompressed" }));
    let codec = |settings| first_chunk(&table, settings).compression();
    assert_eq!(codec(json!({})), Compression::SNAPPY);
    assert_eq!(codec(json!({ "serde_properties": properties })), Compression::UNCOMPRESSED);
    assert_eq!(codec(json!({ "serde_properties": properties, "compression": "lz4" })), Compression::LZ4_RAW);
}

#[test]
fn old_days_suit_the_hive_that_made_the_table() {
    let table = |properties| json!({ "serde": "ParquetHiveSerDe", "serde_properties": properties });
    let (old, new) = (table(json!({})), table(json!({ "bucketing_version": "2" })));
    let stored = |settings| {
        let chunk = first_chunk(&Table::of("date", [Date(-719_162).into()]), settings);
        i32::from_le_bytes(chunk.statistics().unwrap().min_bytes_opt().unwrap().try_into().unwrap())
    };
    assert_eq!([stored(old), stored(new.clone())], [-719_164, -719_162]);

    let times = Table::of("timestamp", [time("1582-10-04 00:00:00"), time("1582-10-15 00:00:00")]);
    let (_, rejects) = times.try_write::<ParquetWriter>(&new).unwrap();
    assert!(matches!(&rejects[..], [only] if only.row == 0 && only.reason.contains("Hive 4")), "{rejects:?}");
    let mut chosen = new;
    chosen["calendar"] = "hybrid".into();
    assert_eq!(Job::new(write(&times, chosen)).rows(), rows(&times));
}

#[test]
fn times_that_are_moved_to_utc_come_back_unless_the_clocks_skipped_them() {
    let texts = [
        "2024-03-31 02:30:00",
        "0001-01-01 00:00:00",
        "1850-01-01 00:00:00",
        "1900-01-01 00:30:00",
        "2024-07-01 12:00:00.000000001",
        "2024-10-27 02:30:00",
    ];
    let table = Table::of("timestamp", texts.map(time));
    let context = Job::new(Vec::new()).in_zone("Europe/Berlin").context;
    let settings = parse_settings(r#"{"timestamps": "int96_utc"}"#).unwrap();
    let mut writer = ParquetWriter::open(settings, &context, &table.schema).unwrap();
    let Encoded { mut bytes, rejects, .. } = writer.write(table.batches[0].clone()).unwrap();
    bytes.extend(writer.finish().unwrap());
    assert!(matches!(&rejects[..], [only] if only.row == 0 && only.reason.contains("skipped")), "{rejects:?}");
    assert_eq!(Job::new(bytes.clone()).rows(), rows(&table)[1..]);
    let stored = reference(bytes).get_row_iter(None).unwrap().nth(3).unwrap().unwrap();
    assert_eq!(cell(stored.get_column_iter().next().unwrap().1), "2024-07-01 10:00:00");
}
