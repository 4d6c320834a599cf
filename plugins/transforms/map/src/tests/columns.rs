use fastrand::Rng;
use rowferry_sdk::{Batch, Column, Context, DataType, Field, Result, Schema, Transformer, Value, parse_settings};
use serde_json::{Value as Json, json};

use crate::Map;

const INPUT: [&str; 3] = ["id", "City", "note"];

fn open(settings: &Json, input: &[&str]) -> Result<Map> {
    let schema: Schema = input.iter().map(|&name| Field::new(name, DataType::Text)).collect();
    Map::open(parse_settings(&settings.to_string())?, &Context::default(), &schema)
}

/// Each output column as `name type = value`. An input column holds its own name.
fn run(settings: &Json, input: &[&str]) -> Result<Vec<String>> {
    let mut map = open(settings, input)?;
    let columns = input.iter().map(|name| Column::repeat(DataType::Text, &Value::Text(name), 2).unwrap());
    let batch = map.transform(Batch::new(2, columns.collect())?)?.batch;
    assert_eq!(batch.rows(), 2);
    assert!(map.output().iter().map(|field| &field.data_type).eq(batch.columns().iter().map(Column::data_type)));
    Ok(map.output().iter().zip(batch.row(1)).map(|(field, value)| format!("{field} = {value}")).collect())
}

#[track_caller]
fn gives(settings: Json, expected: &[&str]) {
    assert_eq!(run(&settings, &INPUT).unwrap(), expected);
}

#[track_caller]
fn refuses(settings: Json, setting: &str, words: &str) {
    let error = run(&settings, &INPUT).expect_err(words);
    assert!(error.message.contains(words), "{settings}: {error}");
    assert_eq!(error.setting.as_deref(), Some(setting));
}

#[test]
fn set_comes_before_rename_and_rename_before_select() {
    let settings = json!({"select": ["TOWN", "id"], "rename": {"city": "town"}, "set": {"CITY": "'Wuhan'"}});
    gives(settings, &["town string = Wuhan", "id string = id"]);
}

#[test]
fn a_replaced_column_keeps_its_place_and_new_ones_follow_as_listed() {
    gives(
        json!({"set": {"z": "1", "id": "2", "a": "3"}}),
        &["id int = 2", "City string = City", "note string = note", "z int = 1", "a int = 3"],
    );
}

#[test]
fn columns_can_swap_names() {
    gives(
        json!({"rename": {"id": "note", "note": "id"}}),
        &["note string = id", "City string = City", "id string = note"],
    );
}

#[test]
fn constants_take_their_type_from_toml() {
    let constants = json!({"a": "it's", "b": -1, "c": 0.5, "d": true, "e": {"k": [1]}});
    let expected = ["a string = it's", "b bigint = -1", "c double = 0.5", "d boolean = true", r#"e json = {"k":[1]}"#];
    assert_eq!(run(&json!({"constants": constants}), &[]).unwrap(), expected);
}

#[test]
fn a_wrong_name_points_at_its_setting() {
    refuses(json!({"select": ["ctiy"]}), "select", "no column \"ctiy\"; the nearest is \"City\"");
    refuses(json!({"rename": {"notes": "a"}}), "rename.notes", "the nearest is \"note\"");
    refuses(json!({"rename": {"id": "key"}, "select": ["id"]}), "select", "select it as \"key\"");
    refuses(json!({"rename": {"id": ""}}), "rename.id", "empty");
    refuses(json!({"filter": "ids > 0"}), "filter", "the nearest is \"id\"");
    refuses(json!({"set": {"v": 1}}), "set.v", "in a string");
    refuses(json!({"select": []}), "select", "names no column");
}

#[test]
fn no_column_hides_another() {
    refuses(json!({"select": ["id", "ID"]}), "select", "selected twice");
    refuses(json!({"rename": {"id": "CITY"}}), "rename.id", "two columns would be named");
    refuses(json!({"rename": {"ID": "a", "id": "b"}}), "rename.id", "renamed twice");
    refuses(json!({"constants": {"city": 1}}), "constants.city", "already");
    refuses(json!({"constants": {"a": 1}, "set": {"A": "2"}}), "set.A", "two values");
    refuses(json!({"set": {"a": "1", "A": "2"}}), "set.A", "two values");
    assert!(run(&json!({"select": ["a"]}), &["a", "A"]).unwrap_err().message.contains("more than one"));
}

#[test]
fn it_reads_only_what_it_needs() {
    let reads = |settings| open(&settings, &INPUT).unwrap().reads();
    assert_eq!(reads(json!({"set": {"id": "1"}})), None);
    assert_eq!(reads(json!({"select": ["note", "id"]})), Some(vec![0, 2]));
    assert_eq!(reads(json!({"select": ["id"], "set": {"id": "1"}})), Some(vec![]));
}

#[test]
fn opening_with_only_what_it_reads_gives_the_same_output() {
    const NAMES: [&str; 8] = ["a", "b", "c", "d", "A", "x", "y", "X"];
    let mut rng = Rng::with_seed(1);
    let mut pruned_runs = 0;
    for _ in 0..10_000 {
        let mut names = |most| (0..rng.usize(..=most)).map(|_| NAMES[rng.usize(..NAMES.len())]).collect::<Vec<_>>();
        let settings = json!({
            "constants": Json::from_iter(names(1).into_iter().map(|name| (name, 1))),
            "set": Json::from_iter(names(2).into_iter().zip(["b || d", "2"])),
            "rename": Json::from_iter(names(3).into_iter().zip(names(3))),
            "select": names(3),
        });
        let input = &NAMES[..4];
        let Some(reads) = open(&settings, input).ok().and_then(|map| map.reads()) else { continue };
        let pruned: Vec<_> = reads.iter().map(|&position| input[position]).collect();
        assert_eq!(run(&settings, &pruned).unwrap(), run(&settings, input).unwrap(), "{settings}");
        pruned_runs += 1;
    }
    assert!(pruned_runs > 500, "only {pruned_runs} of the settings were valid");
}
