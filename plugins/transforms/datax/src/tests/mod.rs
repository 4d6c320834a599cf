//! Tests through the plugin's own interface. A case reads: input value, then what comes out.

mod reading;
mod steps;
mod writing;

use rowferry_sdk::{Batch, Column, Context, Field, Result, Schema, Transformed, Transformer, Value, parse_settings};
use serde_json::Value as Json;

use crate::Datax;

const DROPPED: &str = "(dropped)";

fn schema(fields: &[&str]) -> Schema {
    fields.iter().map(|field| field.parse().unwrap()).collect()
}

fn open(settings: &Json, input: &[&str]) -> Result<Datax> {
    let mut context = Context::default();
    context.time_zone = "GMT+8".to_owned();
    Datax::open(parse_settings(&settings.to_string())?, &context, &schema(input))
}

fn transform(settings: &Json, input: &[&str], rows: &[&[&str]]) -> Transformed {
    let column = |(position, field): (usize, Field)| {
        let values = rows.iter().map(|row| match row[position] {
            "NULL" => Value::Null,
            text => Value::parse(text, &field.data_type).unwrap_or(Value::Binary(text.as_bytes())),
        });
        Column::from_values(field.data_type.clone(), values).unwrap()
    };
    let columns = schema(input).into_iter().enumerate().map(column).collect();
    let mut datax = open(settings, input).unwrap();
    let transformed = datax.transform(Batch::new(rows.len(), columns).unwrap()).unwrap();
    let types = transformed.batch.columns().iter().map(Column::data_type);
    assert!(datax.output().iter().map(|field| &field.data_type).eq(types));
    transformed
}

/// For each row: its values between `|`, [`DROPPED`], or the stage that rejected it in brackets.
fn run(settings: &Json, input: &[&str], rows: &[&[&str]]) -> Vec<String> {
    let Transformed { batch, origins, rejects, .. } = transform(settings, input, rows);
    let mut outcomes = vec![DROPPED.to_owned(); rows.len()];
    for row in 0..batch.rows() {
        let origin = origins.as_ref().map_or(row, |origins| origins[row] as usize);
        outcomes[origin] = Vec::from_iter(batch.row(row).map(|value| value.to_string())).join("|");
    }
    assert!(rejects.is_sorted_by(|one, next| one.row < next.row));
    for reject in rejects {
        assert_eq!(outcomes[reject.row], DROPPED);
        outcomes[reject.row] = format!("({})", reject.reason.split_once(": ").unwrap().0);
    }
    outcomes
}

/// For an input of one column.
#[track_caller]
fn check(settings: &Json, input_type: &str, cases: &[(&str, &str)]) {
    let rows = Vec::from_iter(cases.iter().map(|(input, _)| std::slice::from_ref(input)));
    let expected = Vec::from_iter(cases.iter().map(|(_, expected)| *expected));
    assert_eq!(run(settings, &[&format!("v {input_type}")], &rows), expected, "{input_type} with {settings}");
}

#[track_caller]
fn refuses(settings: Json, input_type: &str, setting: &str, words: &str) {
    let error = open(&settings, &[&format!("v {input_type}")]).map(drop).expect_err(words);
    assert!(error.message.contains(words), "{settings}: {error}");
    assert_eq!(error.setting.as_deref(), Some(setting));
}
