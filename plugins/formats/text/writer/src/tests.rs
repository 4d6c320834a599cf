//! The plugin through its trait. The end-to-end tests read its files back with the `text` reader.

use rowferry_sdk::{Batch, Column, Context, Field, FileWriter, Result, Value, parse_settings};
use serde_json::{Value as Json, json};

use crate::TextWriter;

const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

/// The file, and the reasons of the rejects.
fn write(settings: &Json, columns: &[&str], rows: &[Vec<Option<&str>>]) -> Result<(Vec<u8>, Vec<String>)> {
    let schema = Vec::from_iter(columns.iter().map(|column| column.parse::<Field>().unwrap()));
    let column = |(position, field): (usize, &Field)| {
        let value = |text| Value::parse(text, &field.data_type).unwrap();
        Column::from_values(field.data_type.clone(), rows.iter().map(|row| row[position].map_or(Value::Null, value)))
            .unwrap()
    };
    let mut writer = TextWriter::open(parse_settings(&settings.to_string())?, &Context::default(), &schema)?;
    let encoded = writer.write(Batch::new(rows.len(), schema.iter().enumerate().map(column).collect())?)?;
    Ok(([encoded.bytes, writer.finish()?].concat(), encoded.rejects.into_iter().map(|reject| reject.reason).collect()))
}

/// The file of one value, or else the reason or the error.
fn file(settings: Json, data_type: &str, value: Option<&str>) -> String {
    match write(&settings, &[&format!("c {data_type}")], &[vec![value]]) {
        Ok((bytes, reasons)) => reasons.first().cloned().unwrap_or_else(|| bytes.escape_ascii().to_string()),
        Err(error) => error.message,
    }
}

#[test]
fn the_csv_crate_reads_any_text_back() {
    let (mut random, parts) =
        (fastrand::Rng::with_seed(1), ["a", ",", "\t", "\"", "\\", " ", "\n", "\r", "中", "\u{feff}"]);
    for _ in 0..500 {
        let (columns, delimiter) =
            (&["a string", "b string"][..random.usize(1..3)], random.choice([',', '\t']).unwrap());
        let texts =
            Vec::from_iter((0..6).map(|_| String::from_iter((0..random.u8(..4)).filter_map(|_| random.choice(parts)))));
        let rows =
            Vec::from_iter(texts.chunks(columns.len()).map(|row| row.iter().map(|text| Some(&text[..])).collect()));
        let settings = json!({"header": false, "delimiter": delimiter, "null": random.choice(["", "a"])});
        let (bytes, _) = write(&settings, columns, &rows).unwrap();
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter as u8).from_reader(&bytes[..]);
        let records = Vec::from_iter(reader.records().map(Result::unwrap));
        assert_eq!(Vec::from_iter(records.iter().flatten()), texts, "{}", bytes.escape_ascii());
    }
}

#[test]
fn values_are_spelled_as_their_readers_expect() {
    let table = |properties| json!({"serde": LAZY_SIMPLE, "serde_properties": properties});
    for (settings, data_type, value, expected) in [
        (json!({}), "int", None, r#"c\n\"\"\n"#),
        (json!({"header": ["n"], "line_end": "\r\n"}), "string", Some(" a"), r#"n\r\n\" a\"\r\n"#),
        (json!({"encoding": "GBK"}), "string", Some("中"), r"c\n\xd6\xd0\n"),
        (json!({"encoding": "UTF-16LE", "header": false}), "int", Some("1"), r"\xff\xfe1\x00\n\x00"),
        (json!({"dialect": "plain", "null": "null", "line_end": ";"}), "int", None, "null;"),
        (json!({"dialect": "hive"}), "double", Some("1e7"), r"1.0E7\n"),
        (json!({"dialect": "hive"}), "float", Some("0.00012"), r"1.2E-4\n"),
        (json!({"dialect": "hive"}), "double", Some("0.001"), r"0.001\n"),
        (json!({"dialect": "hive", "escape": "\\"}), "string", Some("\\N\x01\n"), r"\\\\N\\\x01\\n\n"),
        (json!({"dialect": "hive", "escape": "\\", "null": "null"}), "string", Some("null"), r"n\\ull\n"),
        (table(json!({"skip.header.line.count": "2", "skip.footer.line.count": "1"})), "int", None, r"c\nc\n\\N\n\n"),
    ] {
        assert_eq!(file(settings, data_type, value), expected);
    }
}

#[test]
fn what_would_read_back_changed_is_not_written() {
    let escaped = json!({"serde": LAZY_SIMPLE, "serde_properties": {"escape.delim": "\\"}});
    for (settings, data_type, value, cause) in [
        (json!({}), "string", None, "blank line"),
        (json!({"null": "0"}), "int", Some("0"), "like NULL"),
        (json!({"quote": "", "delimiter": "||"}), "string", Some("a|"), "no quote"),
        (json!({"encoding": "GBK"}), "string", Some("😀"), "cannot hold"),
        (json!({"encoding": "ISO-8859-1"}), "string", Some("€"), "cannot hold"),
        (json!({"encoding": "Shift_JIS"}), "string", Some("¥"), "cannot hold"),
        (json!({"dialect": "hive"}), "string", Some("\\N"), "as NULL"),
        (json!({"dialect": "hive"}), "string", Some("\x01"), "holds a delimiter"),
        (json!({"dialect": "hive"}), "varchar(1)", Some("ab"), "would cut"),
        (json!({"dialect": "hive", "delimiter": "-", "escape": "\\"}), "int", Some("-1"), "no escape"),
        (escaped, "string", Some("\n"), "serialization.escape.crlf"),
        (json!({"serde": "org.apache.hadoop.hive.serde2.OpenCSVSerde"}), "string", None, "has no NULL"),
        (json!({"serde": "org.apache.hive.hcatalog.data.JsonSerDe"}), "int", None, "cannot be read or written"),
        (json!({"serde": LAZY_SIMPLE, "header": true}), "int", None, "skip.header.line.count is 0"),
        (json!({"null": "a,b"}), "int", None, "text of NULL cannot"),
    ] {
        let message = file(settings, data_type, value);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_file_for_a_spreadsheet_holds_no_formula() {
    let cell = |settings: Json, data_type: &str, value| {
        let (bytes, _) = write(&settings, &[&format!("c {data_type}")], &[vec![Some(value)]]).unwrap();
        String::from_utf8(bytes).unwrap().split_once('\n').unwrap().1.trim_end().to_owned()
    };
    let marked = || json!({"byte_order_mark": true});
    for text in ["=1+1", "+8613800000000", "-1+1", "-", "-inf", "@SUM(A1)", "\t=1"] {
        assert_eq!(cell(marked(), "string", text), format!("'{text}"));
    }
    assert_eq!(cell(marked(), "string", "\r=1"), "\"'\r=1\"");
    assert_eq!(cell(marked(), "string", "=A(1,\"b\")"), "\"'=A(1,\"\"b\"\")\"");
    for (data_type, text) in [("int", "-5"), ("decimal(3,2)", "-0.50"), ("string", "-1.5e3"), ("string", "a=b")] {
        assert_eq!(cell(marked(), data_type, text), text);
    }
    assert_eq!(cell(json!({}), "string", "=1"), "=1");
    assert_eq!(cell(json!({"byte_order_mark": true, "escape_formulas": false}), "string", "=1"), "=1");
    assert_eq!(cell(json!({"escape_formulas": true}), "string", "=1"), "'=1");
    assert_eq!(file(json!({"byte_order_mark": true, "header": ["=n"]}), "int", Some("1")), r"\xef\xbb\xbf\'=n\n1\n");
}
