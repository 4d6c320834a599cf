use fastrand::Rng;
use rowferry_sdk::{
    Batch, Column, Context, DataType, Field, Nested, Result, Schema, Transformed, Transformer, Value, parse_settings,
};
use serde_json::{Value as Json, json};

use crate::Map;
use crate::functions::{self, Parameter};

/// The first value of each is that of `cases.txt`.
const COLUMNS: [(&str, [&str; 3]); 13] = [
    ("id int", ["7", "0", "-2147483648"]),
    ("nothing int", ["", "1", "-1"]),
    ("long bigint", ["3", "-9223372036854775808", "9223372036854775807"]),
    ("big bigint unsigned", ["18446744073709551615", "0", "2"]),
    ("amount decimal(10,2)", ["-12.34", "0", "99999999.99"]),
    ("ratio float", ["0.1", "NaN", "-3e38"]),
    ("city string", ["武汉 Xi", "2024-02-29", "12"]),
    ("code char(4)", ["ab  ", "    ", "1.5 "]),
    ("doc string", [r#"{"a": [12345678901234567890.10, {"b c": "x\""}]}"#, r#"{"\ud800":1}"#, "["]),
    ("flag boolean", ["true", "false", "true"]),
    ("day date", ["2024-01-31", "0001-01-01", "9999-12-31"]),
    ("stamp timestamp", ["2024-01-31 23:04:05.678", "0001-01-01", "9999-12-31 23:59:59.999999999"]),
    ("moment timestamp with local time zone", ["2024-01-31 23:00Z", "0001-01-01Z", "9999-12-31 23:59:59Z"]),
];

/// Three rows, and one of nulls.
fn input() -> (Schema, Batch) {
    let column = |data_type: &DataType, values: Vec<Value<'_>>| Column::from_values(data_type.clone(), values).unwrap();
    let mut columns = Vec::new();
    let mut add = |spelling: &str, value: &dyn Fn(usize, &DataType) -> Column| {
        let field: Field = spelling.parse().unwrap();
        let rows = [0, 1, 2].map(|row| value(row, &field.data_type));
        let values = rows.iter().map(|row| row.get(0)).chain([Value::Null]).collect();
        columns.push((field.clone(), column(&field.data_type, values)));
    };
    for (spelling, texts) in COLUMNS {
        add(spelling, &|row, data_type| {
            column(data_type, vec![Value::parse(texts[row], data_type).unwrap_or(Value::Null)])
        });
    }
    let texts = |texts: &[Option<&str>]| column(&DataType::Text, texts.iter().map(|&text| text.into()).collect());
    let mut add_nested = |spelling, value: Nested<'_>| {
        add(spelling, &|_, data_type| column(data_type, vec![Value::Nested(value.clone())]))
    };
    add_nested("tags array<string>", Nested::List { items: &texts(&[Some("a"), None]), rows: 0..2 });
    let (keys, values) = (&texts(&[Some("k")]), &column(&DataType::Int32, vec![Value::Int(1)]));
    add_nested("labels map<string,int>", Nested::Map { keys, values, rows: 0..1 });
    let (fields, members) = (&[Field::new("town", DataType::Text)], &[texts(&[Some("Wuhan")])]);
    add_nested("home struct<town:string>", Nested::Struct { fields, members, row: 0 });
    let (schema, columns) = columns.into_iter().unzip();
    (schema, Batch::new(4, columns).unwrap())
}

fn open(settings: &Json, schema: &Schema) -> Result<Map> {
    let mut context = Context::default();
    (context.time_zone, context.started_at) = ("Asia/Shanghai".into(), 1_709_224_200);
    Map::open(parse_settings(&settings.to_string())?, &context, schema)
}

/// For each input row: its values, "bad row: …" or "filtered".
pub fn outcomes(map: &mut Map, batch: Batch) -> Vec<String> {
    let mut outcomes = vec!["filtered".to_owned(); batch.rows()];
    let Transformed { batch, origins, rejects, .. } = map.transform(batch).unwrap();
    assert!(map.output().iter().map(|field| &field.data_type).eq(batch.columns().iter().map(Column::data_type)));
    for row in 0..batch.rows() {
        let origin = origins.as_ref().map_or(row, |origins| origins[row] as usize);
        outcomes[origin] = Vec::from_iter(batch.row(row).map(|value| value.to_string())).join("|");
    }
    rejects.into_iter().for_each(|reject| outcomes[reject.row] = format!("bad row: {}", reject.reason));
    outcomes
}

#[test]
fn each_case_gives_its_answer() {
    let ((schema, batch), mut wrong) = (input(), Vec::new());
    for case in std::fs::read_to_string("src/tests/cases.txt")
        .unwrap()
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (sql, expected) = case.split_once(" => ").unwrap();
        let answer = match open(&json!({"set": {"v": sql}, "select": ["v"]}), &schema) {
            Err(error) => format!("refused: {error}"),
            Ok(mut map) => match outcomes(&mut map, batch.clone()).swap_remove(0) {
                bad if bad.starts_with("bad row: ") => bad,
                value => format!("{} = {value}", map.output()[0].data_type),
            },
        };
        let is_right = match expected.split_once(": ").filter(|(kind, _)| matches!(*kind, "refused" | "bad row")) {
            Some((kind, words)) => answer.starts_with(kind) && answer.contains(words),
            None => answer == expected,
        };
        wrong.extend((!is_right).then(|| format!("{sql} => {answer}\n    not {expected}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_instant_keeps_its_side_of_a_repeated_hour() {
    let mut context = Context::default();
    context.time_zone = "America/New_York".into();
    let shifted = |instant: &str, interval: &str| {
        let sql = format!("from_iso8601('{instant}') {interval}");
        let map = Map::open(parse_settings(&json!({"set": {"v": sql}}).to_string())?, &context, &Schema::new());
        Ok(outcomes(&mut map?, Batch::new(1, Vec::new())?).concat())
    };
    for (instant, interval, expected) in [
        ("2024-11-03T01:30:00-05:00", "+ INTERVAL 0 DAY", "2024-11-03 06:30:00Z"),
        ("2024-11-03T01:30:00-04:00", "+ INTERVAL 0 DAY", "2024-11-03 05:30:00Z"),
        ("2024-11-03T01:30:00-05:00", "+ INTERVAL 364 DAY", "2025-11-02 06:30:00Z"),
        ("2024-11-04T01:30:00-05:00", "- INTERVAL 1 DAY", "2024-11-03 06:30:00Z"),
        ("2024-10-03T01:30:00-04:00", "+ INTERVAL 1 MONTH", "2024-11-03 05:30:00Z"),
        ("2024-11-02T12:00:00-04:00", "+ INTERVAL 1 DAY", "2024-11-03 17:00:00Z"),
        ("2024-11-02T12:00:00-04:00", "+ INTERVAL 24 HOUR", "2024-11-03 16:00:00Z"),
        ("2024-03-09T02:30:00-05:00", "+ INTERVAL 1 DAY", "the clocks skipped this time in America/New_York"),
    ] {
        let answer = shifted(instant, interval).unwrap_or_else(|error: rowferry_sdk::Error| error.message);
        assert!(answer.ends_with(expected), "{instant} {interval} gives {answer}");
    }
}

#[test]
fn the_filter_and_all_of_set_see_the_input() {
    let (schema, batch) = input();
    let settings = json!({
        "constants": {"one": 1},
        "filter": "id <> 0",
        "set": {"id": "long + one", "long": "id", "unused": "1 / (id - 7)"},
        "select": ["id", "long", "flag"],
    });
    let outcomes = outcomes(&mut open(&settings, &schema).unwrap(), batch);
    assert_eq!(
        [&outcomes[0], &outcomes[1], &outcomes[2][..8], &outcomes[3]],
        ["4|7|true", "filtered", "bad row:", "filtered"]
    );
    let later = open(&json!({"set": {"a": "1", "b": "a"}}), &schema).err().unwrap();
    assert!(later.message.contains("use a second `map`") && later.setting.unwrap() == "set.b");
}

#[test]
fn every_function_has_a_case_and_is_in_the_manual() {
    for function in functions::all() {
        let is_in = |text: &str, name: &str| text.contains(&format!("{name}(")) || text.contains(&format!("`{name}`"));
        let cases = include_str!("cases.txt").replace("current_date =>", "current_date(");
        assert!(function.names.iter().any(|name| is_in(&cases, name)), "{:?}", function.names);
        for name in function.names {
            assert!(is_in(include_str!("../../../../../docs/reference/expressions.md"), name), "{name}");
        }
    }
}

fn random_expression(random: &mut Rng, schema: &Schema, depth: u32) -> String {
    const CONSTANTS: [&str; 9] = ["NULL", "2", "-1", "0.5", "1e300", "''", "'$.a[1]'", "'UTC'", "'yyyyMMdd'"];
    const FORMS: [&str; 14] = [
        "(# + #)",
        "(# * #)",
        "(# / #)",
        "(# DIV #)",
        "(# < #)",
        "(# AND #)",
        "(# OR #)",
        "(# IN (#, #))",
        "CASE WHEN # THEN # ELSE # END",
        "CASE # WHEN # THEN # END",
        "(# + INTERVAL # YEAR)",
        "CAST(# AS @)",
        "TRY_CAST(# AS @)",
        "tags[#]",
    ];
    const TYPES: [&str; 9] =
        ["tinyint", "decimal(76,40)", "float", "string", "boolean", "date", "time", "json", "binary"];
    let form = match random.u8(..if depth == 0 { 3 } else { 8 }) {
        0 => return random.choice(CONSTANTS).unwrap().to_owned(),
        1 | 2 => return random.choice(schema).unwrap().name.clone(),
        3 | 4 => random.choice(FORMS).unwrap().replace('@', random.choice(TYPES).unwrap()),
        _ => {
            let function = random.choice(Vec::from_iter(functions::all())).unwrap();
            let is_given = |parameter: &&Parameter| !matches!(parameter, Parameter::Optional(_)) || random.bool();
            format!(
                "{}({})",
                function.names[0],
                vec!["#"; function.parameters.iter().filter(is_given).count()].join(", ")
            )
        }
    };
    form.chars()
        .map(|sign| if sign == '#' { random_expression(random, schema, depth - 1) } else { sign.into() })
        .collect()
}

#[test]
fn a_batch_gives_what_its_rows_give_alone() {
    let ((schema, batch), mut random, mut valid) = (input(), Rng::with_seed(5), 0);
    for _ in 0..20_000 {
        let sql = random_expression(&mut random, &schema, 2);
        let filter = random.choice(["TRUE", "id <> 0", "7 / id > 0"]);
        let Ok(mut map) = open(&json!({"filter": filter, "set": {"v": sql}, "select": ["v", "id"]}), &schema) else {
            continue;
        };
        let alone = (0..4).flat_map(|row| outcomes(&mut map, batch.take(&[row]).unwrap())).collect::<Vec<_>>();
        assert_eq!(outcomes(&mut map, batch.clone()), alone, "{sql}");
        valid += 1;
    }
    assert!(valid > 5000, "only {valid} of the expressions were valid");
}
