//! Hive's own forms. The expected values are the answers of Hive 2.3.7's serdes.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rowferry_sdk::{Chunk, DataType, Decimal, Field, File, FileReader, Scan};
use serde_json::{Value as Json, json};

use super::{Job, Outcome, all, assert_has};

const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

fn table(properties: Json, columns: &str) -> Job {
    Job::new(json!({"serde": LAZY_SIMPLE, "serde_properties": properties}), columns)
}

/// A cell of `expected.jsonl`, as we print it.
fn in_our_words(cell: &Json, data_type: &DataType) -> String {
    let Some(text) = cell.as_str() else { return "null".into() };
    let value = match *data_type {
        DataType::Float32 => rowferry_sdk::Value::Float32(text.parse().unwrap()),
        DataType::Float64 => rowferry_sdk::Value::Float64(text.parse().unwrap()),
        DataType::Decimal { scale, .. } => {
            let number = Decimal::parse(text).unwrap().with_scale(scale).unwrap();
            return format!("\"{}\"", rowferry_sdk::Value::Decimal(number));
        }
        DataType::Binary => {
            return format!("\"{}\"", rowferry_sdk::Value::Binary(&BASE64_STANDARD.decode(text).unwrap()));
        }
        DataType::Date | DataType::Timestamp => return cell.to_string(),
        _ => return if data_type.is_text() { cell.to_string() } else { text.into() },
    };
    value.to_string()
}

#[test]
fn tables_written_by_hive_give_its_answer() {
    for name in ["h23_text_default", "h23_text_custom", "h12_text_gzip", "h23_text_ragged"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../tests/fixtures/hive").join(name);
        let schema: Json = serde_json::from_slice(&fs::read(folder.join("schema.json")).unwrap()).unwrap();
        let mut properties = schema["table_properties"].as_object().unwrap().clone();
        properties.extend(schema["serde_properties"].as_object().unwrap().clone());
        let field = |column: &Json| {
            Field::new(column["name"].as_str().unwrap(), column["type"].as_str().unwrap().parse().unwrap())
        };
        let columns: Vec<_> = schema["columns"].as_array().unwrap().iter().map(field).collect();
        let job = Job { columns: Some(columns.clone()), ..table(properties.into(), "") };

        let mut rows = Vec::new();
        for entry in fs::read_dir(folder.join("table")).unwrap().map(Result::unwrap) {
            let file_name = entry.file_name().into_string().unwrap();
            if !file_name.starts_with('_') {
                rows.extend(job.read_named(&file_name, fs::read(entry.path()).unwrap()).unwrap().rows);
            }
        }
        let expected_row = |line| {
            let cells = serde_json::from_str::<Vec<Json>>(line).unwrap();
            cells
                .iter()
                .zip(&columns)
                .map(|(cell, field)| in_our_words(cell, &field.data_type))
                .collect::<Vec<_>>()
                .join(",")
        };
        let answer = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
        let mut expected: Vec<_> = answer.lines().map(expected_row).collect();
        rows.sort();
        expected.sort();
        assert_eq!(rows, expected, "{name}");
    }
}

#[test]
fn values_are_read_as_hive_reads_them() {
    let cases = [
        ("tinyint", "+1|1.|.5|-1.9|00012|-128", "1|1|0|-1|12|-128", "128|1e2| 1|1 |.|-|1.x|1.2.3|１"),
        ("double", " 1|1d|1.5f|1.|NaN|1e400", r#"1.0|1.0|1.5|1.0|"NaN"|"Infinity""#, "nan|inf|infinity|1e|0x10|."),
        (
            "decimal(4,2)",
            "1.005|-0.001|1.5e-1|.5|1e1",
            r#""1.01"|"0.00"|"0.15"|"0.50"|"10.00""#,
            "99.995|1e2| 1|1e-100",
        ),
        ("boolean", "TRUE|false", "true|false", "t|1|yes"),
        ("date", "2020-1-2|2020-02-30", r#""2020-01-02"|"2020-03-01""#, "2020-01-32|2020/01/02|2020-01-02 03:04:05"),
        (
            "timestamp",
            " 2020-1-2 3:4:5.6 |2020-01-02 25:61:61",
            r#""2020-01-02 03:04:05.6"|"2020-01-03 02:02:01""#,
            "2020-01-02|2020-01-02T03:04:05|2020-01-02 03:04|2020-01-02 03:04:05.|2020-01-02 03:04:05.1234567891",
        ),
        ("binary", "YQ|YQ==YQ==|Y|a b c d|-_-_|a!", r#""61"|"61"|"59"|"69b71d"|"fbffbf"|"6121""#, "\\N"),
        ("varchar(2)", "中文字|a", r#""中文"|"a""#, "\\N"),
        ("char(2)", "中文字|中|", r#""中文"|"中 "|"  ""#, "\\N"),
    ];
    for (data_type, texts, values, nulls) in cases {
        let job = table(json!({}), &format!("c {data_type}"));
        assert_eq!(job.rows(texts.replace('|', "\n") + "\n").join("|"), values, "{data_type}");
        for text in nulls.split('|') {
            assert_eq!(job.rows(text), ["null"], "{text} as {data_type}");
        }
    }
}

#[test]
fn nested_values_take_a_delimiter_for_each_level() {
    let deep = table(json!({}), "m map<string,array<struct<a:int,b:array<int>>>>");
    let expected = r#"{"k":[{"a":1,"b":[2,3]},null],"l":[]}"#;
    assert_eq!(deep.rows("k\x031\x052\x063\x04\\N\x02l\x03"), [expected]);

    let properties = json!({
        "field.delim": "44", "collection.delim": "|", "mapkey.delim": ":", "serialization.last.column.takes.rest": "TRUE",
    });
    let job =
        table(properties, "m map<int,string>; s struct<a:string,b:string>; l array<string>; u uniontype<int,string>");
    assert_eq!(
        job.rows("1:a|1:b|01:c|x:d|2|:e|\\N:f,,,0|5\n,1|2|3,|,1|a,b\n3:a:b"),
        [
            r#"{"1":"a","2":null},{"a":"","b":null},[],{"tag":0,"value":5}"#,
            r#"{},{"a":"1","b":"2|3"},["",""],{"tag":1,"value":"a,b"}"#,
            r#"{"3":"a:b"},null,null,null"#,
        ]
    );
}

#[test]
fn properties_change_how_values_are_read() {
    let escaped = table(json!({"field.delim": ",", "escape.delim": "\\"}), "a string; b varchar(3); c string");
    assert_eq!(escaped.rows("a\\nb\\,,\\\\Nxy,x\\"), [r#""a\nb,","\\Nx","x\\""#]);

    let properties = json!({
        "hive.lazysimple.extended_boolean_literal": "true",
        "timestamp.formats": "yyyy-MM-dd'T'HH:mm:ss.SSS,millis,MMM d\\, yyyy",
        "skip.header.line.count": "2",
        "skip.footer.line.count": "1",
        "serialization.null.format": "",
        "numFiles": "3",
    });
    let text =
        "a\nb\nt\x012020-01-02T03:04:05.678\n0\x01-1\x01\nF\x01Feb 3, 2020\n\x012020-01-02 03:04:05\x01\\N\nend\n";
    assert_eq!(
        table(properties, "b boolean; t timestamp; s string").rows(text),
        [
            r#"true,"2020-01-02 03:04:05.678",null"#,
            r#"false,"1969-12-31 23:59:59.999",null"#,
            r#"false,"2020-02-03 00:00:00",null"#,
            r#"null,"2020-01-02 03:04:05","\\N""#,
        ]
    );
}

#[test]
fn what_hive_lets_pass_is_counted_or_rejected() {
    let (columns, text) = ("id int; tags array<int>", "1\x012\nx\x013\n4\x015\x02y\n6\n\x01\n");
    let file = File::from_bytes("000000_0", text.into());
    let mut scan =
        table(json!({}), columns).open().unwrap().scan(file, vec![Chunk::new(0, text.len() as u64)], all(2)).unwrap();
    assert_eq!(scan.next().unwrap().unwrap().batch.rows(), 5);
    let [ragged, coerced] = &scan.take_warnings()[..] else { panic!("not two warnings") };
    assert_has(ragged, "1, first at line 4, which has 1 field, not 2");
    assert_has(coerced, "2, first \"x\" in column id, line 2");

    let strict = Job::new(json!({"dialect": "hive", "bad_values": "reject", "ragged_rows": "reject"}), columns);
    let Outcome { rows, rejects } = strict.read(text).unwrap();
    assert_eq!(rows, ["1,[2]", "null,[]"]);
    let places: Vec<_> =
        rejects.iter().map(|reject| (reject.row, reject.column.as_deref(), reject.value.as_deref())).collect();
    assert_eq!(places, [(1, Some("id"), Some("x")), (2, Some("tags"), Some("y")), (3, None, Some("6"))]);
}

#[test]
fn each_changed_value_is_counted_once() {
    for (columns, text, expected) in [
        ("a int; b double; c date", &b"1.0\x011e3\x01\\N"[..], [0, 0, 0]),
        ("a int; b boolean; c array<int>", b"x\x011\x01y\x022\x02z", [4, 0, 0]),
        ("a int; b decimal(3,1); c date; d float", b"9.9\x011.25\x012020-02-30\x011e39", [0, 0, 4]),
        ("a varchar(1); b char(1); c struct<x:int>", b"ab\x01a  \x011\x022", [0, 2, 0]),
        ("a map<int,int>", b"1.5\x031\x021\x032\x02x\x033", [0, 2, 1]),
        ("a int; b int; c int", b"1\n1\x012\x013\x014", [2, 1, 0]),
        // A rejected row has no values.
        ("a int; b string", b"x\x01\xff", [0, 0, 0]),
    ] {
        let (job, file) = (table(json!({}), columns), File::from_bytes("data", text.into()));
        let (chunks, wanted) = (vec![Chunk::new(0, file.size())], all(columns.split(';').count()));
        let mut scan = job.open().unwrap().scan(file, chunks, wanted).unwrap();
        scan.next().unwrap().unwrap();
        assert_eq!([scan.changed.nulled, scan.changed.cut, scan.changed.rounded], expected, "{columns}");
    }
}

#[test]
fn only_wanted_columns_are_parsed() {
    let job = Job::new(json!({"dialect": "hive", "bad_values": "reject"}), "a int; s struct<x:int,y:string>; b int");
    let (file, mut outcome) =
        (File::from_bytes("data", b"bad\x011\x02one\x012\nbad\x01\\N\x013".into()), Outcome::default());
    job.scan(&file, vec![Chunk::new(0, file.size())], vec![vec![2], vec![1, 1]], &mut outcome).unwrap();
    assert_eq!(outcome.rows, [r#"2,"one""#, "3,null"]);
}

#[test]
fn open_csv_serde_keeps_its_oddities() {
    let job = Job::new(json!({"serde": "org.apache.hadoop.hive.serde2.OpenCSVSerde"}), "a int; b string; c string");
    let cases = [
        ("", "null,null,null"),
        (r#"a,"b"#, r#""a",null,null"#),
        (r#""a,b",c\d,"e\"f""#, r#""a,b","cd","e\"f""#),
        (r#"a,bc"d"ef,  "g""#, r#""a","bc\"d\"ef","g""#),
        (r#""a""b",,"""#, r#""a\"b","","""#),
        (r#"a,"b","c" "#, r#""a","b","c\" ""#),
    ];
    for (line, row) in cases {
        assert_eq!(job.rows(format!("{line}\n")), [row]);
    }
}

#[test]
fn other_serdes_are_read_or_refused_by_name() {
    let serde = "org.apache.hadoop.hive.contrib.serde2.MultiDelimitSerDe";
    let job = Job::new(json!({"serde": serde, "serde_properties": {"field.delim": "|+|"}}), "a string; b array<int>");
    assert_eq!(job.rows("x|y|+|1\x022"), [r#""x|y",[1,2]"#]);

    let regex = Job::new(json!({"serde": "org.apache.hadoop.hive.serde2.RegexSerDe"}), "a string");
    assert_has(&regex.error("a"), "RegexSerDe cannot be read");
    assert_has(&table(json!({"textinputformat.record.delimiter": ";"}), "a string").error("a"), "record.delimiter");
    assert_has(&table(json!({"timestamp.formats": "yy-MM-dd"}), "a timestamp").error("a"), "has yy");
}

#[test]
fn settings_override_properties() {
    let properties = json!({"field.delim": ",", "skip.header.line.count": "1"});
    let settings =
        json!({"serde": LAZY_SIMPLE, "serde_properties": properties, "delimiter": ";", "null": "-", "header": true});
    assert_eq!(Job::new(settings, "a int; b string").rows("b;a\n-;1"), ["1,null"]);
}
