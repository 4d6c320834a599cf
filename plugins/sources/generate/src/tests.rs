//! The plugin through its trait, as the host would call it.

use std::collections::BTreeSet;

use rowferry_sdk::{Context, Result, Scan, SystemReader, parse_settings};
use serde_json::{Value as Json, json};

use crate::Generate;

fn rows(settings: &Json, context: &Context) -> Result<Vec<Vec<String>>> {
    let (mut reader, mut rows) = (Generate::open(parse_settings(&settings.to_string())?, context)?, Vec::new());
    for split in reader.plan()? {
        let mut scan = reader.scan(split)?;
        while let Some(batch) = scan.next()?.map(|rows| rows.batch) {
            rows.extend((0..batch.rows()).map(|row| batch.row(row).map(|value| value.to_string()).collect()));
        }
    }
    Ok(rows)
}

/// The distinct values among 300, or the error.
fn values(mut column: Json) -> String {
    column["name"] = json!("c");
    match rows(&json!({"rows": "300", "columns": [column]}), &Context::default()) {
        Ok(rows) => Vec::from_iter(BTreeSet::from_iter(rows.concat())).join(" "),
        Err(error) => format!("{}: {}", error.setting.unwrap_or_default(), error.message),
    }
}

#[test]
fn rows_follow_from_the_seed_alone() {
    let (settings, mut context) = (json!({"rows": 50, "splits": 3}), Context::default());
    let first = rows(&settings, &context).unwrap();
    assert!(first.iter().map(|row| row[0].parse::<u32>().unwrap()).eq(1..=150));
    assert_ne!(first[0][1..], first[50][1..]);
    context.batch_rows = 7;
    assert_eq!(rows(&settings, &context).unwrap(), first);
    context.seed = 1;
    assert_ne!(rows(&settings, &context).unwrap(), first);
    assert_eq!(rows(&json!({"rows": 50, "splits": 3, "seed": 0}), &context).unwrap(), first);
}

#[test]
fn each_rule_gives_just_its_values() {
    for (column, expected) in [
        (json!({"value": "007"}), "007"),
        (json!({"type": "decimal(4,2)", "value": 1.5}), "1.50"),
        (json!({"choices": ["a", 1], "nulls": "0.5"}), "1 NULL a"),
        (json!({"type": "tinyint", "min": "-1", "max": 1}), "-1 0 1"),
        (json!({"type": "decimal(2,1)", "min": 0.9, "max": 1.1}), "0.9 1.0 1.1"),
        (json!({"type": "date", "min": "2024-02-29", "max": "2024-03-01"}), "2024-02-29 2024-03-01"),
        (json!({"type": "time", "min": "08:00", "max": "08:00:01"}), "08:00:00 08:00:01"),
        (json!({"type": "double", "min": 2, "max": 2}), "2.0"),
        (json!({"type": "binary", "min": 0, "max": 0}), ""),
        (json!({"type": "boolean", "odds": 1}), "true"),
    ] {
        assert_eq!(values(column), expected);
    }
    assert!(values(json!({"type": "bigint", "min": i64::MIN, "max": i64::MAX})).contains('-'));
    assert!(values(json!({"type": "timestamp", "start": "2024-01-01", "step": 60})).ends_with("04:59:00"));
}

#[test]
fn a_time_that_the_clocks_skipped_is_refused() {
    let mut context = Context::default();
    context.time_zone = "America/New_York".into();
    let at = |time| {
        rows(
            &json!({"rows": 1, "columns": [{"name": "c", "type": "timestamp with local time zone", "value": time}]}),
            &context,
        )
    };
    assert_eq!(at("2024-03-10 03:30").unwrap(), [["2024-03-10 07:30:00Z"]]);
    assert!(at("2024-03-10 02:30").unwrap_err().message.contains("is not a valid"));
}

#[test]
fn a_mistake_names_its_key() {
    for (column, expected) in [
        (json!({"type": "int", "value": "x"}), "columns[0].value: column c: \"x\" is not a valid int"),
        (json!({"type": "int", "min": 2, "max": 1}), "greater than max"),
        (json!({"type": "tinyint", "start": 1}), "past the end of tinyint"),
        (json!({"value": 1, "choices": [1]}), "only one of"),
        (json!({"choices": []}), "at least one"),
        (json!({"type": "decimal(30,9)", "value": 1_234_567_890.123_456_7}), "put it in quotes"),
        (json!({"type": "float", "value": 1e39}), "not a valid float"),
        (json!({"nulls": 5}), "from 0 to 1"),
        (json!({"type": "array<int>"}), "nested"),
    ] {
        let message = values(column);
        assert!(message.contains(expected), "{message}");
    }
}
