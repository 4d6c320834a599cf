//! `map` gives Hive's answers, or none.

mod recorded;

use std::collections::BTreeSet;

use rowferry_sdk::{Batch, Column, Context, DataType, Field, Nested, Schema, Transformer, Value, parse_settings};
use serde_json::json;

use super::expressions::outcomes;
use crate::{Map, functions};
use recorded::{Case, Table, VERSIONS};

fn tables() -> Vec<Table> {
    recorded::tables(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/hive"))
}

/// Reads cells as Hive reads its text files.
fn column(cells: Vec<&str>, data_type: &DataType) -> Column {
    let mut whole = Column::empty(data_type.clone());
    for cell in cells {
        let parts = Vec::from_iter(cell.split_terminator(','));
        let side = |side| Vec::from_iter(parts.iter().map(|entry| entry.split(':').nth(side).unwrap()));
        let rows = 0..parts.len();
        match data_type {
            _ if cell == "NULL" => whole.push(Value::Null),
            DataType::List(item) => whole.push(Value::Nested(Nested::List { items: &column(parts, item), rows })),
            DataType::Map(key, value) => whole.push(Value::Nested(Nested::Map {
                keys: &column(side(0), key),
                values: &column(side(1), value),
                rows,
            })),
            DataType::Struct(fields) => {
                let members =
                    Vec::from_iter(fields.iter().zip(parts).map(|(field, part)| column(vec![part], &field.data_type)));
                whole.push(Value::Nested(Nested::Struct { fields, members: &members, row: 0 }))
            }
            _ => whole.push(Value::parse(&cell.replace(r"\\", r"\"), data_type).unwrap()),
        }
        .unwrap();
    }
    whole
}

/// What the case's `map` line should say, and the values.
fn verdict(case: &Case, schema: &Schema, batch: &Batch) -> (String, Vec<String>) {
    let mut context = Context::default();
    context.started_at = 1_709_224_200;
    let settings = parse_settings(&json!({"set": {"result": case.sql}, "select": ["result"]}).to_string()).unwrap();
    let mut map = match Map::open(settings, &context, schema) {
        Ok(map) => map,
        Err(error) => return ("refused".into(), vec![error.message]),
    };
    let (data_type, outcomes) = (map.output()[0].data_type.to_string(), outcomes(&mut map, batch.clone()));
    let values =
        Vec::from_iter(outcomes.iter().map(|outcome| (!outcome.starts_with("bad row: ")).then(|| outcome.clone())));
    let is_text = |name: &str| name == "string" || name.contains("char(");
    let has_hives_type = case.given().any(|(hives_type, hives)| {
        *hives_type == data_type || is_text(hives_type) && is_text(&data_type) || hives == ["NULL"]
    });
    let other_type = (!has_hives_type).then(|| format!("type {data_type}"));
    (Vec::from_iter(other_type.into_iter().chain(case.judge(&values, &data_type))).join("; "), outcomes)
}

#[test]
fn each_case_has_hives_type_and_values_or_says_why_not() {
    let mut wrong = Vec::new();
    for table in tables() {
        let schema: Schema = table.columns.iter().map(|column| column.parse().unwrap()).collect();
        let read =
            |(at, field): (usize, &Field)| column(table.rows.iter().map(|row| &*row[at]).collect(), &field.data_type);
        let batch = Batch::new(table.rows.len(), schema.iter().enumerate().map(read).collect()).unwrap();
        for case in &table.cases {
            assert!(!case.answers[0].is_empty(), "{} lacks the answers of {VERSIONS:?}", case.sql);
            if case.given().next().is_some() {
                let (verdict, outcomes) = verdict(case, &schema, &batch);
                let is_right = verdict == case.verdict && verdict.contains("differs") != case.why.is_empty();
                wrong.extend(
                    (!is_right).then(|| format!("{}: {}\n\tmap\t{verdict}\n\t{outcomes:?}", table.name, case.sql)),
                );
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn every_function_has_a_case_and_the_manual_lists_those_that_hive_lacks() {
    let tables = tables();
    let cases = Vec::from_iter(tables.iter().flat_map(|table| &table.cases));
    let mut lacking = BTreeSet::new();
    for &name in functions::all().flat_map(|function| function.names) {
        let is_it =
            |part: &str| part.trim_end_matches('(') == name && (part.ends_with('(') || name.starts_with("current_"));
        let parts = |sql: &str| {
            sql.split_inclusive(['(', ' ']).any(|part| is_it(part.trim_end_matches([' ', ')']).trim_start_matches('-')))
        };
        let own = Vec::from_iter(cases.iter().filter(|case| parts(&case.sql)));
        assert!(!own.is_empty(), "{name} has no case");
        if own.iter().all(|case| case.given().next().is_none()) {
            lacking.insert(name);
        } else {
            let is_compared = |case: &&&Case| case.given().next().is_some() && case.verdict != "refused";
            assert!(own.iter().any(is_compared), "{name} is refused in all of its cases");
        }
    }
    let manual = include_str!("../../../../../../docs/reference/expressions.md");
    let list = manual.split_once("have none of these:").unwrap().1.split_once("\n\n").unwrap().0;
    assert_eq!(BTreeSet::from_iter(list.split('`').skip(1).step_by(2)), lacking);
}
