//! The plugin through its trait, as the host would call it.

use rowferry_sdk::{Chunk, Context, File, FileReader, Result, Scan, Schema, parse_settings};

use crate::Jsonl;

/// Good rows as JSON Lines, and each bad row's reason. `cuts` are the offsets at which a new scan starts.
fn read(settings: &str, columns: &str, text: impl AsRef<[u8]>, cuts: &[u64]) -> Result<(Schema, String, Vec<String>)> {
    let declared = (!columns.is_empty()).then(|| columns.split(';').map(|column| column.parse().unwrap()).collect());
    let mut reader = Jsonl::open(parse_settings(settings)?, &Context::default(), declared)?;
    let file = File::from_bytes("data", text.as_ref().to_vec());
    let (schema, mut lines, mut reasons) = (reader.inspect(&file)?.schema, String::new(), Vec::new());
    for range in [&[0], cuts, &[file.size()]].concat().windows(2) {
        let wanted = (0..schema.len()).map(|column| vec![column]).collect();
        let mut scan = reader.scan(file.clone(), vec![Chunk::new(range[0], range[1] - range[0])], wanted)?;
        while let Some(rows) = scan.next()? {
            lines += &rows.batch.json_lines(&schema, rows.batch.rows());
            reasons.extend(rows.rejects.into_iter().map(|reject| reject.reason));
        }
    }
    Ok((schema, lines, reasons))
}

/// The value as it is written again, or the reason against it.
fn value(data_type: &str, json: &str) -> String {
    let (_, lines, reasons) = read("{}", &format!("v {data_type}"), format!("{{\"V\": {json}}}"), &[]).unwrap();
    reasons.first().cloned().unwrap_or_else(|| lines[5..lines.len() - 2].to_owned())
}

#[test]
fn values_are_exact() {
    for (data_type, json, expected) in [
        ("bigint", "9007199254740993", "9007199254740993"),
        ("bigint unsigned", "\"18446744073709551615\"", "18446744073709551615"),
        ("int", "1.2e1", "12"),
        ("decimal(30,10)", "12345678901234567890.0123456789", "\"12345678901234567890.0123456789\""),
        ("double", "\"-Infinity\"", "\"-Infinity\""),
        ("string", "1.50", "\"1.50\""),
        ("string", r#""\ud83d\ude00\n""#, "\"😀\\n\""),
        ("json", "[1.00000000000000000001]", "[1.00000000000000000001]"),
        ("timestamp with local time zone", "\"2024-01-31T08:00:00+08:00\"", "\"2024-01-31 00:00:00Z\""),
        ("map<int,array<binary>>", r#"{"1":["00FF",null]}"#, r#"{"1":["00ff",null]}"#),
        ("struct<a:int,b:date>", r#"{"B":"2024-1-2"}"#, r#"{"a":null,"b":"2024-01-02"}"#),
        ("uniontype<int,string>", r#"{"value":"x","tag":1}"#, r#"{"tag":1,"value":"x"}"#),
    ] {
        assert_eq!(value(data_type, json), expected);
    }
}

#[test]
fn what_would_be_lost_rejects_the_row() {
    for (data_type, json, cause) in [
        ("tinyint", "128", "would lose"),
        ("int", "1.5", "would lose"),
        ("int", "\"\"", "not a number"),
        ("decimal(5,2)", "1.234", "would lose"),
        ("float", "1e39", "would lose"),
        ("double", "1e-400", "would lose"),
        ("string", r#""\ud83d""#, "surrogate"),
        ("timestamp", "\"2024-01-31T08:00:00Z\"", "time zone"),
        ("map<int,int>", r#"{"1":1,"01":2}"#, "twice"),
        ("struct<a:int>", r#"{"b":1}"#, "names no member"),
        ("int", "1, \"v\": 2", "twice"),
        ("int", "1, \"w\": 2", "names no column"),
        ("int", "1} {", "not valid JSON"),
        ("json", &format!("{}{}", "[".repeat(101), "]".repeat(101)), "100 levels"),
    ] {
        assert!(value(data_type, json).contains(cause), "{json}: {}", value(data_type, json));
    }
    assert!(value("json", &format!("{}{}", "[".repeat(100), "]".repeat(100))).starts_with("[["));
}

#[test]
fn other_keys_can_be_ignored() {
    let (_, lines, _) =
        read(r#"{"other_keys":"ignore"}"#, "a struct<b:int>", r#"{"x":1,"a":{"y":2,"b":3}}"#, &[]).unwrap();
    assert_eq!(lines, "{\"a\":{\"b\":3}}\n");
}

#[test]
fn inferred_columns_lose_nothing_later() {
    let first = r#"{"i":1,"d":1,"b":true,"n":null,"wide":1}
        {"d":0.10000000000000001,"j":[1],"wide":123456789012345678901,"mixed":1}
        {"mixed":"a"}
    "#;
    let later = ["{\"late\":1}", "{\"i\":1.5}", "{\"d\":9007199254740993}", "{\"n\":{\"a\":1}}"].join("\n");
    let (schema, lines, reasons) = read("{}", "", [first, &"{}\n".repeat(1000), &later].concat(), &[]).unwrap();
    let columns = Vec::from_iter(schema.iter().map(ToString::to_string)).join(", ");
    assert_eq!(columns, "i bigint, d double, b boolean, n string, wide string, j json, mixed string");
    assert!(lines.contains(r#""wide":"123456789012345678901""#) && lines.contains(r#""n":"{\"a\":1}""#));
    assert_eq!(reasons.len(), 3);
    assert!(reasons.iter().all(|reason| reason.contains("first rows")), "{reasons:?}");
}

#[test]
fn other_shapes_of_json_are_named() {
    for (text, cause) in [("[{\"a\":1}]", "JSON array"), ("\n{\n  \"a\": 1\n}", "line 2: an object is spread")] {
        for columns in ["", "a int"] {
            assert!(read("{}", columns, text, &[]).unwrap_err().message.contains(cause), "{text}");
        }
    }
    assert!(read("{}", "", "a,b\n1,2\n", &[]).unwrap_err().message.contains("not a JSON object"));
    assert_eq!(read("{}", "", "{\"a\":\n{\"a\":1}", &[]).unwrap().1, "{\"a\":1}\n");
}

#[test]
fn any_cut_of_any_lines_gives_the_same_rows() {
    let parts = ["{\"a\":1}", "{\"b\":\"中\"}", "\n", "\n", "\r\n", " ", "{", "\\", "\u{feff}"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let text = String::from_iter(
            ["\u{feff}{\"a\":0}\r\n"].into_iter().chain((0..20).filter_map(|_| random.choice(parts))),
        );
        let whole = read("{}", "", &text, &[]).unwrap();
        let filled = text.lines().filter(|line| !line.strip_prefix('\u{feff}').unwrap_or(line).trim().is_empty());
        assert_eq!(whole.1.lines().count() + whole.2.len(), filled.count(), "{text:?}");
        assert_eq!(read("{}", "", &text, &[random.u64(1..text.len() as u64)]).unwrap(), whole, "{text:?}");
    }
}
