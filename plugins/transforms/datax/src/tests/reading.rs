use rowferry_sdk::{Batch, Column, DataType, Nested, Transformer, Value, Values};
use serde_json::{Value as Json, json};

use super::{check, open, refuses, run, transform};

const DIRTY: &str = "(reading)";

fn read_as(type_name: &str) -> Json {
    json!({"columns": [{"index": "0", "type": type_name}], "null": "\\N", "output_text": {}})
}

#[test]
fn text_is_parsed_as_its_type() {
    let huge = "18446744073709551615";
    check(&read_as("Long"), "string", &[("19.9", "19"), (huge, huge), ("\\N", "NULL"), ("", DIRTY), ("x", DIRTY)]);
    check(
        &read_as("DOUBLE"),
        "string",
        &[("1.50", "1.50"), ("1e3", "1e3"), ("NaN", "NaN"), ("", DIRTY), ("1d", DIRTY)],
    );
    check(&read_as("decimal(30,2)"), "string", &[("12345678901234567890.10", "12345678901234567890.10")]);
    check(&read_as("bool"), "string", &[("TRUE", "true"), ("false", "false"), ("1", DIRTY), ("NULL", "NULL")]);
    check(&read_as("date"), "string", &[("2024-03-01", "2024-03-01 00:00:00"), ("2024-02-31", DIRTY), ("", DIRTY)]);
    check(&read_as("string"), "string", &[("", ""), ("\\N", "NULL"), ("NULL", "NULL"), ("\\n", "\\n")]);
    check(&read_as("bytes"), "string", &[("北", "北")]);
    let by_format = json!({"columns": [{"index": 0, "type": "date", "format": "dd/MM/yyyy"}]});
    check(&by_format, "string", &[("01/03/2024", "2024-03-01 00:00:00"), ("2024-03-01", DIRTY)]);
}

#[test]
fn a_typed_value_goes_through_its_text() {
    for (input_type, value, type_name, expected) in [
        ("decimal(9,2)", "-19.90", "long", "-19"),
        ("decimal(9,2)", "12.50", "string", "12.5"),
        ("decimal(9,2)", "12.50", "double", "12.5"),
        ("decimal(9,2)", "12.50", "decimal", "12.50"),
        ("double", "1e10", "string", "1.0E10"),
        ("double", "1e10", "long", "10000000000"),
        ("double", "NaN", "long", DIRTY),
        ("float", "0.1", "double", "0.1"),
        ("int", "5", "double", "5"),
        ("int", "1", "boolean", DIRTY),
        ("int", "20240301", "date", "2024-03-01 00:00:00"),
        ("boolean", "true", "long", DIRTY),
        ("date", "2024-03-01", "string", "2024-03-01"),
        ("date", "2024-03-01", "date", "2024-03-01 00:00:00"),
        ("timestamp", "2024-03-01 08:30:00.123456", "date", "2024-03-01 08:30:00.123456"),
        ("timestamp", "2024-03-01 08:30:00.5", "string", "2024-03-01 08:30:00.5"),
        ("timestamp", "2024-03-01 08:30:00", "long", DIRTY),
        ("timestamp with local time zone", "2024-03-01 00:30:00Z", "string", "2024-03-01 08:30:00"),
        ("binary", "raw", "string", "raw"),
    ] {
        check(&read_as(type_name), input_type, &[(value, expected), ("NULL", "NULL")]);
    }
    let day_only = json!({"columns": [{"index": 0, "type": "date", "format": "yyyy-MM-dd"}]});
    check(&day_only, "timestamp", &[("2024-03-01 08:30:00", "2024-03-01 00:00:00")]);
    check(&json!({"columns": [{"index": 0, "type": "long"}], "null": "-1"}), "int", &[("-1", "NULL"), ("1", "1")]);
    check(&json!({"as_text": true}), "double", &[("100", "100.0")]);
}

#[test]
fn untyped_values_are_spelled_as_from_mysql() {
    for (input_type, value, expected) in [
        ("double", "100", "100"),
        ("decimal(9,2)", "12.50", "12.50"),
        ("date", "2024-03-01", "2024-03-01"),
        ("time", "-100:00:00.5", "-100:00:00.5"),
        ("bit(1)", "1", "true"),
        ("bit(8)", "6", "6"),
    ] {
        check(&json!({"output_text": {}}), input_type, &[(value, expected)]);
    }
}

#[test]
fn nested_values_are_json() {
    let items = Column::from_values(DataType::Text, ["x".into(), Value::Null]).unwrap();
    let list = Value::Nested(Nested::List { items: &items, rows: 0..2 });
    let lists = Column::from_values("array<string>".parse().unwrap(), [list]).unwrap();
    let mut datax = open(&read_as("string"), &["v array<string>"]).unwrap();
    let batch = datax.transform(Batch::new(1, vec![lists]).unwrap()).unwrap().batch;
    assert_eq!(batch.columns()[0].get(0).to_string(), r#"["x",null]"#);
}

#[test]
fn a_column_that_suits_keeps_its_buffers() {
    let texts = Column::from_values(DataType::Text, ["a".into(), "\\N".into()]).unwrap();
    let numbers = Column::from_values(DataType::Int64, [Value::Int(1), Value::Int(2)]).unwrap();
    let addresses = |batch: &Batch| match [0, 1].map(|position| batch.columns()[position].values()) {
        [Values::Text(texts), Values::Int64(numbers)] => (texts.data().as_ptr(), numbers.as_ptr()),
        other => panic!("{other:?}"),
    };
    let batch = Batch::new(2, vec![texts, numbers]).unwrap();
    let before = addresses(&batch);
    let settings = json!({"columns": [{"index": 0, "type": "string"}, {"index": 1, "type": "long"}], "null": "\\N"});
    let after = open(&settings, &["a string", "b bigint"]).unwrap().transform(batch).unwrap().batch;
    assert_eq!(addresses(&after), before);
    assert!(after.columns()[0].is_null(1));
}

#[test]
fn columns_come_by_index_by_name_or_as_constants() {
    let settings = json!({"columns": [
        {"index": 1}, {"name": "DT", "type": "date"}, {"value": 19.9, "type": "long"}, {"value": "x"}, {"index": 1},
    ]});
    let (all, read) = (["a int", "b int", "c int", "dt string"], ["a int", "b int", "dt string"]);
    assert_eq!(open(&settings, &all).unwrap().reads(), Some(vec![0, 1, 3]));
    assert_eq!(open(&settings, &read).unwrap().lineage(), Some(vec![vec![1], vec![2], vec![], vec![], vec![1]]));
    assert_eq!(run(&settings, &all, &[&["1", "2", "3", "20240301"]]), ["2|2024-03-01 00:00:00|19|x|2"]);
    assert_eq!(run(&settings, &read, &[&["1", "2", "20240301"]]), ["2|2024-03-01 00:00:00|19|x|2"]);
    check(&json!({"columns": [{"index": 1, "type": "long"}]}), "int", &[("1", "NULL")]);
}

#[test]
fn a_dirty_row_names_its_first_fault_and_meets_no_step() {
    let settings = json!({
        "columns": [{"index": 0, "type": "long"}, {"index": 1, "type": "long"}],
        "steps": [{"name": "dx_filter", "column": 0, "paras": ["=", "null"]}],
    });
    let rows: [&[&str]; 4] = [&["1", "y"], &["x", "y"], &["NULL", "2"], &["3", "4"]];
    assert_eq!(run(&settings, &["a string", "b string"], &rows), [DIRTY, DIRTY, super::DROPPED, "3|4"]);
    let reject = &transform(&settings, &["a string", "b string"], &rows).rejects[1];
    assert_eq!((reject.column.as_deref(), reject.value.as_deref()), (Some("a"), Some("x")));
}

#[test]
fn what_would_dirty_every_row_is_refused() {
    for (column, words) in [
        (json!({"index": 0, "type": "int"}), "\"int\" is not a type"),
        (json!({"index": -1}), "not the position"),
        (json!({"index": 0, "value": "x"}), "exactly one"),
        (json!({"name": "dt"}), "no column \"dt\"; it has v"),
        (json!({"value": "$dt", "type": "date"}), "cannot be read as date"),
        (json!({"index": 0, "type": "date", "format": "yyyy-ww"}), "has ww"),
    ] {
        refuses(json!({"columns": [{"index": 0}, column]}), "string", "columns[1]", words);
    }
    refuses(json!({"columns": [], "as_text": true}), "string", "as_text", "leave one out");
    refuses(json!({"formats": {"date": "G"}}), "string", "formats.date", "has G");
}
