use rowferry_sdk::{
    Batch, Column, Context, DataType, Field, Nested, Result, Schema, Transformer, Value, parse_settings,
};
use serde_json::json;

use crate::Script;

const ROW: [(&str, &str); 6] = [
    ("id bigint", "7"),
    ("big bigint", "9223372036854775807"),
    ("amount decimal(10,2)", "12.30"),
    ("wide decimal(38,2)", "123456789012345678901.25"),
    ("City string", "武汉"),
    ("stamp timestamp", "2024-01-31 08:00:00.123456789"),
];

/// For two equal rows: the last column of each row that comes out, and then the reasons of the rejected.
fn run(code: &str, column: &str) -> Result<Vec<String>> {
    run_in("UTC", code, column)
}

fn run_in(zone: &str, code: &str, column: &str) -> Result<Vec<String>> {
    let schema: Schema = ROW.iter().map(|(field, _)| field.parse().unwrap()).collect();
    let repeated = |(field, (_, text)): (&Field, (_, &str))| {
        Column::repeat(field.data_type.clone(), &Value::parse(text, &field.data_type).unwrap(), 2).unwrap()
    };
    let batch = Batch::new(2, schema.iter().zip(ROW).map(repeated).collect())?;
    let params = json!({"day": "monday", "key": "zqxw-vkjq", "ids": [9_007_199_254_740_993_i64, u64::MAX, 7, 0.5]});
    let (settings, mut context) = (json!({"code": code, "columns": [column], "params": params}), Context::default());
    context.time_zone = zone.into();
    let output = Script::open(parse_settings(&settings.to_string())?, &context, &schema)?.transform(batch)?;
    let values = output.batch.columns().last().unwrap().iter().map(|value| value.to_string());
    Ok(values.chain(output.rejects.iter().map(|reject| format!("bad row: {}", reject.reason))).collect())
}

#[track_caller]
fn assert_each(cases: &[(&str, &str, &str)]) {
    let wrong = cases.iter().filter_map(|(value, data_type, expected)| {
        let answer = run(&format!("row.v = {value}; return row"), &format!("v {data_type}")).unwrap().swap_remove(0);
        let words = expected.strip_prefix("bad row: ");
        let is_right =
            words.map_or(answer == *expected, |words| answer.starts_with("bad row") && answer.contains(words));
        (!is_right).then(|| format!("{value} gives {answer}, not {expected}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn numbers_stay_exact_or_reject_the_row() {
    assert_each(&[
        ("row.id + 1", "int", "8"),
        ("-0", "int unsigned", "0"),
        ("row.big - 1n", "bigint", "9223372036854775806"),
        ("row.big + 1n", "bigint", "bad row: does not fit bigint"),
        ("row.big + 1", "bigint", "bad row: line 1 of the script: TypeError"),
        ("Number(row.big)", "decimal(30,0)", "bad row: use BigInt"),
        ("row.id / 2", "int", "bad row: does not fit int"),
        ("NaN", "decimal(5,2)", "bad row: does not fit"),
        ("1e39", "float", "bad row: does not fit"),
        ("row.amount + 1", "decimal(5,2)", "13.30"),
        ("0.1 + 0.2", "decimal(5,2)", "bad row: toFixed"),
        ("row.amount > 12 && `${row.amount}`", "string", "12.30"),
        ("19.99 * 100", "decimal(38,18)", "bad row: toFixed"),
        ("row.big", "double", "bad row: does not fit"),
        ("row.amount.times(1e-7).plus('-.5e1')", "string", "-4.999998770"),
        ("JSON.stringify([row.big])", "string", "[9223372036854775807]"),
        ("row.wide * 1", "double", "bad row: too many digits"),
        ("row.wide.plus('0.005').minus(1).times(-2)", "decimal(38,3)", "-246913578024691357800.510"),
        ("row.amount.dividedBy(-7, 3)", "decimal(5,3)", "-1.757"),
        ("new Decimal('-0.125').round(2)", "string", "-0.13"),
        ("row.amount.times(10)", "int", "123"),
        ("row.amount.compare('12.3') + row.wide.compare(1)", "int", "1"),
    ]);
}

#[test]
fn a_decimal_becomes_text_with_all_its_places_or_not_at_all() {
    assert_each(&[
        ("'' + row.amount", "string", "bad row: + drops the last zeros"),
        ("row.City + row.amount.times(-1) + ' yuan'", "string", "bad row: + drops the last zeros"),
        ("'' + new Decimal('0.0000001')", "string", "bad row: + drops"),
        ("'' + row.amount.plus('0.01')", "string", "12.31"),
        ("String(row.amount) + [row.amount].join() + ''.concat(row.amount)", "string", "12.3012.3012.30"),
        ("'' + Number(row.amount)", "string", "12.3"),
        ("`${row.amount} ${row.amount + 1}`", "string", "12.30 13.3"),
        ("(row.amount + 0).toFixed(1)", "decimal(5,1)", "12.3"),
    ]);
}

#[test]
fn params_keep_their_digits() {
    assert_each(&[
        ("params.ids.join()", "string", "9007199254740993,18446744073709551615,7,0.5"),
        ("params.ids[2] === row.id && params.ids[0] < row.big", "boolean", "true"),
    ]);
    let settings = parse_settings(&json!({"code": "return row", "params": {"a": [f64::NAN]}}).to_string()).unwrap();
    let error = Script::open(settings, &Context::default(), &Schema::new()).err().unwrap();
    assert_eq!(error.setting.as_deref(), Some("params"));
}

#[test]
fn no_error_of_the_engine_shows_a_part_of_a_param() {
    for mistake in [
        "JSON.parse(params.key)",
        "JSON.parse(`[1, ${params.key}]`)",
        "row[params.key.toUpperCase()]",
        "row.v[params.key.slice(1)]",
        "new Decimal(params.key.slice(1))",
        "BigInt(params.key)",
        "new RegExp('(' + params.key)",
        "eval(params.key)",
        "Object.freeze({})[params.key.slice(1)] = 1",
    ] {
        let reason = run(&format!("{mistake}; return row"), "v int").unwrap().swap_remove(0).to_lowercase();
        assert!(reason.starts_with("bad row: line 1") && !reason.contains("qxw"), "{mistake}: {reason}");
    }
    assert!(run("row.v.length", "v int").unwrap()[0].contains("'length'"));
    assert!(run("undeclared", "v int").unwrap()[0].contains("undeclared is not defined"));
}

#[test]
fn a_time_in_utc_is_no_timestamp_of_another_zone() {
    let run =
        |zone, value, column| run_in(zone, &format!("row.v = {value}; return row"), column).unwrap().swap_remove(0);
    assert_eq!(run("UTC", "new Date(0)", "v timestamp"), "1970-01-01 00:00:00");
    for value in ["new Date(0)", "'1970-01-01 00:00:00Z'"] {
        assert!(run("Asia/Shanghai", value, "v timestamp").contains("the job's zone is Asia/Shanghai"));
        assert_eq!(run("Asia/Shanghai", value, "v timestamp with local time zone"), "1970-01-01 00:00:00Z");
    }
    assert_eq!(run("Asia/Shanghai", "row.stamp", "v timestamp"), ROW[5].1);
}

#[test]
fn a_map_that_no_object_can_hold_is_a_bad_row() {
    let schema: Schema = vec!["m map<string,string>".parse().unwrap()];
    let keys = Column::from_values(DataType::Text, ["a", "b", "b"].map(Value::Text)).unwrap();
    let maps = [0..2, 1..3].map(|rows| Value::Nested(Nested::Map { keys: &keys, values: &keys, rows }));
    let batch = Batch::new(2, vec![Column::from_values(schema[0].data_type.clone(), maps).unwrap()]).unwrap();
    let settings = parse_settings(r#"{"code": "return row.m.b ? row : null"}"#).unwrap();
    let output = Script::open(settings, &Context::default(), &schema).unwrap().transform(batch).unwrap();
    assert_eq!((output.batch.rows(), output.rejects[0].row), (1, 1));
    assert!(output.rejects[0].reason.contains("a key twice"));
}

#[test]
fn other_values_take_their_columns_type() {
    assert_each(&[
        ("row.City + params.day", "string", "武汉monday"),
        ("row.v", "string", "NULL"),
        ("row.id", "string", "bad row: String()"),
        ("'\\ud800'", "string", "bad row: "),
        ("undefined", "int", "NULL"),
        ("row.stamp", "timestamp", "2024-01-31 08:00:00.123456789"),
        ("new Date(86400000)", "date", "1970-01-02"),
        ("new Date(1)", "date", "bad row: does not fit date"),
        ("[new Set([1])]", "json", "bad row: JSON has no"),
        ("new Date(NaN)", "string", "bad row: does not fit"),
        ("new Uint8Array([0, 255])", "binary", "00ff"),
        ("{ a: [row.id] }", "json", r#"{"a":[7]}"#),
        ("'{'", "json", "bad row: does not fit json"),
        ("[{ n: row.amount }, null]", "array<struct<n:decimal(4,2)>>", r#"[{"n":"12.30"},null]"#),
        ("{ m: 1 }", "struct<n:int>", "bad row: does not fit"),
        ("{ 2: true }", "map<int,boolean>", r#"{"2":true}"#),
        ("new Map([[2, true]])", "map<int,boolean>", "bad row: does not fit"),
        ("{ tag: 1, value: 'a' }", "uniontype<int,string>", r#"{"tag":1,"value":"a"}"#),
        ("Object.keys(row).join()", "string", "id,big,amount,wide,City,stamp,v"),
        ("row.city", "string", "bad row: write it as City"),
        ("(row.other = 1)", "int", "bad row: declare a new one"),
    ]);
}

#[test]
fn a_row_is_dropped_multiplied_or_rejected_whole() {
    let run = |code| run(code, "v int").unwrap();
    assert_eq!(run("return null"), [""; 0]);
    assert_eq!(run("return [1, 2].map((v) => ({ ...row, v }))"), ["1", "2", "1", "2"]);
    let first_is_bad = run("globalThis.n = (globalThis.n ?? 0) + 1; return [{ ...row, v: n }, { ...row, v: n / 2 }]");
    assert_eq!(first_is_bad, ["2", "1", "bad row: the script's value does not fit int"]);
    assert_eq!(run("throw 'no'")[0], "bad row: no");
    assert!(run("return { id: 1 }")[0].contains("the returned row lacks big"));
    assert!(run("row.v = globalThis.last?.id; globalThis.last = row; return row")[1].contains("this row has passed"));
    assert!(run("return [1, 2].map((v) => Object.assign(row, { v }))")[0].contains("one changed row twice"));
    assert!(run("return true")[0].contains("must return the row"));
}

#[test]
fn a_column_can_change_its_type() {
    assert_eq!(run("return row", "STAMP string").unwrap()[0], ROW[5].1);
    assert!(run("return row", "stamp int").unwrap()[0].contains("does not fit int"));
}

#[test]
fn a_wrong_script_is_an_error() {
    assert!(run("row.v = 1", "v int").unwrap_err().message.contains("returned nothing"));
    let error = run("let a;\nlet a;", "v int").unwrap_err();
    assert!(error.message.starts_with("line 2 of the script: SyntaxError"), "{error}");
    assert_eq!(error.setting.as_deref(), Some("code"));
    assert_eq!(run("return row", "v").unwrap_err().setting.as_deref(), Some("columns[0]"));
}
