//! Files from Hive, Spark and Arrow, against their writers' answers.

use base64::prelude::{BASE64_STANDARD, Engine};
use rowferry_sdk::{DataType, Field, Value};
use serde_json::{Value as Json, json};

use super::{Job, expected_rows, fixture, to_json};

#[test]
fn hive_tables_read_as_in_hive() {
    for table in ["h23_parquet", "h23_parquet_zone_shanghai"] {
        let facts: Json = serde_json::from_slice(&fixture(&format!("hive/{table}/schema.json"))).unwrap();
        let text = |value: &Json| value.as_str().unwrap().to_owned();
        let field = |column: &Json| Field::new(text(&column["name"]), text(&column["type"]).parse().unwrap());
        let columns: Vec<_> = facts["columns"].as_array().unwrap().iter().map(field).collect();

        let mut expected = expected_rows(&format!("hive/{table}/expected.jsonl"));
        for row in &mut expected {
            *row = row.as_array().unwrap().iter().zip(&columns).map(as_stored).collect();
        }
        let job = Job::new(fixture(&format!("hive/{table}/table/000000_0")));
        let job = job.set("assume_time_zone", &text(&facts["writer_time_zone"]));
        assert_eq!(job.rows(), expected);
        assert_eq!(Job { declared: Some(columns), ..job }.rows(), expected);
    }
}

/// From Hive's text to our JSON. Hive pads a `char` only as it reads it.
fn as_stored((cell, column): (&Json, &Field)) -> Json {
    match (cell.as_str(), &column.data_type) {
        (None, _) => Json::Null,
        (Some(text), DataType::Char(_)) => text.trim_end_matches(' ').into(),
        (Some(text), DataType::Binary) => hex::encode(BASE64_STANDARD.decode(text).unwrap()).into(),
        (Some(text), DataType::Float32) => to_json(Value::Float32(text.parse().unwrap())),
        (Some(text), DataType::Float64) => to_json(Value::Float64(text.parse().unwrap())),
        (Some(text), kind) if kind.is_nested() || kind.integer_range().is_some() || *kind == DataType::Boolean => {
            text.parse().unwrap()
        }
        (Some(text), _) => text.into(),
    }
}

#[test]
fn every_type_reads_in_every_codec_and_encoding() {
    let expected = expected_rows("parquet/types.jsonl");
    for name in ["snappy", "gzip", "lz4", "zstd_v2", "checksums"] {
        let mut job = Job::named(&format!("types_{name}"));
        for batch_rows in [1, 7, 4096] {
            job.context.batch_rows = batch_rows;
            assert_eq!(job.rows(), expected, "{name} in batches of {batch_rows}");
        }
    }
}

#[test]
fn old_spark_lists_and_maps_have_their_usual_shape() {
    let expected = json!([[1, 2], [1, null], [{ "a": 1 }], [[1], [2, 3]], { "k": ["1.5"] }]);
    assert_eq!(Job::named("spark2_old_lists").rows(), [expected]);
}

#[test]
fn a_codec_that_we_lack_is_named_if_its_column_is_wanted() {
    Job::named("brotli").fails_with("compression brotli is not supported");
    assert_eq!(Job::named("brotli").only(&[&[0]]).rows(), [json!([1])]);
}

#[test]
fn encrypted_files_are_refused() {
    Job::named("encrypted").fails_with("is encrypted");
    Job::named("encrypted_column").fails_with("is encrypted");
}
