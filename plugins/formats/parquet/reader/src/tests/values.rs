//! Values and types that the fixtures' writers do not produce.

use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::Job;
use super::builder::{self, Entries, strings};
use crate::decode::leaf::Stored;

#[test]
fn bad_text_rejects_its_row_also_from_inside_a_list() {
    // The two halves of one character would pass for text if they were checked together.
    let flat = strings([&b"a"[..], b"\xe4\xb8", b"\xad", b"d", b"e"]);
    let items = strings([&b"x"[..], b"y", b"\xfe", b"z", b"\xff", b"w"]);
    let lists =
        Entries { values: items, definitions: vec![1, 1, 1, 0, 1, 1, 1], repetitions: vec![0, 1, 0, 0, 0, 1, 0] };
    let job = builder::job("required binary s (UTF8); repeated binary l (UTF8);", vec![flat.into(), lists]);
    let expected = json!([["a", ["x", "y"]], { "s": "e4b8" }, { "s": "ad" }, { "l": "ff" }, ["e", ["w"]]]);
    assert_eq!(json!(job.rows()), expected);
}

#[test]
fn a_value_outside_its_own_type_rejects_its_row() {
    let numbers = || Stored::Int32(vec![99, 300]);
    for (field, values, good, bad) in [
        ("int32 c (INT_8)", numbers(), json!(99), "300"),
        ("int32 c (UINT_8)", numbers(), json!(99), "300"),
        ("int32 c (DECIMAL(2,1))", numbers(), json!("9.9"), "30.0"),
        ("int64 c (TIME_MICROS)", Stored::Int64(vec![0, i64::MAX]), json!("00:00:00"), "9223372036854775807"),
        ("binary c (JSON)", strings(["[1]", "[1"]), json!([1]), "[1"),
        ("binary c (DECIMAL(5,2))", strings([&[0xff; 40][..], &[1; 40]]), json!("-0.01"), "more than 76 digits"),
    ] {
        let rows = builder::job(&format!("required {field};"), vec![values.into()]).rows();
        assert_eq!(rows, [json!([good]), json!({ "c": bad })], "{field}");
    }
}

#[test]
fn older_annotations_are_understood() {
    let fields = "required binary e (ENUM); required binary b; required int64 t (TIMESTAMP_MILLIS);";
    let job = builder::job(fields, vec![strings(["a"]).into(), strings(["a"]).into(), Stored::Int64(vec![-1]).into()]);
    assert_eq!(job.types(), ["string", "binary", "timestamp with local time zone"]);
    assert_eq!(job.rows(), [json!(["a", "61", "1969-12-31 23:59:59.999Z"])]);
}

#[test]
fn an_unsupported_type_fails_only_if_it_is_wanted() {
    let fields = "required group s { required fixed_len_byte_array(12) i (INTERVAL); required int32 n; }
        required binary d (DECIMAL(77,0));";
    let interval = Stored::Fixed(vec![vec![0; 12].into()]);
    let job = builder::job(fields, vec![interval.into(), Stored::Int32(vec![7]).into(), strings([[1]]).into()]);
    job.fails_with("column s holds INTERVAL, which is not supported");
    job.clone().only(&[&[1]]).fails_with("column d holds decimal(77,0)");
    assert_eq!(job.only(&[&[0, 1]]).rows(), [json!([7])]);
}

#[test]
fn lz4_in_the_framing_of_hadoop_is_read() {
    let properties = WriterProperties::builder().set_compression(Compression::LZ4);
    let bytes = builder::write("message m { required int32 n; }", properties, vec![Stored::Int32(vec![5; 99]).into()]);
    assert_eq!(Job::new(bytes).rows(), vec![json!([5]); 99]);
}
