//! Seeded tests of what must hold for any input.

use fastrand::Rng;
use rowferry_sdk::{Chunk, DataType, Date, Decimal, File, Timestamp, Value};
use serde_json::{Value as Json, json};

use super::files::{EXTENSIONS, compress};
use super::{Job, Outcome, all};

fn pick<'a, T: ?Sized>(rng: &mut Rng, choices: &[&'a T]) -> &'a T {
    choices[rng.usize(..choices.len())]
}

fn awkward_text(rng: &mut Rng) -> String {
    let parts = ["a", "n", "N", " ", ",", "\"", "\\", "\n", "\r", "\x01", "\x02", "\x03", "\x04", "中", "😀", "1"];
    (0..rng.usize(..6)).map(|_| pick(rng, &parts)).collect()
}

fn json_of(value: &Value<'_>) -> String {
    let mut json = String::new();
    value.write_json(&mut json);
    json
}

/// A random value as Hive writes it with escapes, and as we print it.
fn hive_value(rng: &mut Rng, data_type: &DataType, level: u8) -> (String, String) {
    let joined = |parts: Vec<(String, String)>, [open, close]: [char; 2]| {
        let (texts, jsons): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        (texts.join(&char::from(level).to_string()), format!("{open}{}{close}", jsons.join(",")))
    };
    let value = match data_type {
        _ if rng.u8(..8) == 0 => return ("\\N".into(), "null".into()),
        DataType::Text => {
            let text = awkward_text(rng);
            let escape = |c: char| match c {
                '\n' => "\\n".into(),
                '\r' => "\\r".into(),
                '\\' | '\x01'..='\x08' => format!("\\{c}"),
                _ => c.to_string(),
            };
            return (text.chars().map(escape).collect(), json_of(&Value::Text(&text)));
        }
        // Never one item: if that is null or empty, Hive's form cannot tell it from the whole being so.
        DataType::List(item) => {
            return joined((0..2 * rng.u8(..3)).map(|_| hive_value(rng, item, level + 1)).collect(), ['[', ']']);
        }
        DataType::Map(_, value) => {
            let entries = (0..rng.u8(..3)).map(|key| {
                let (text, json) = hive_value(rng, value, level + 2);
                (format!("{key}{}{text}", char::from(level + 1)), format!("\"{key}\":{json}"))
            });
            return joined(entries.collect(), ['{', '}']);
        }
        DataType::Struct(fields) => {
            let members = fields.iter().map(|field| {
                let (text, json) = hive_value(rng, &field.data_type, level + 1);
                (text, format!("\"{}\":{json}", field.name))
            });
            return joined(members.collect(), ['{', '}']);
        }
        DataType::Int64 => Value::Int(rng.i64(..) >> rng.u8(..64)),
        DataType::Float64 => Value::Float64(f64::from_bits(rng.u64(..))),
        DataType::Date => Value::Date(Date(rng.i32(-700_000..2_900_000))),
        DataType::Timestamp => Value::Timestamp(Timestamp {
            seconds: rng.i64(-60_000_000_000..250_000_000_000),
            nanos: rng.u32(..1_000_000_000),
        }),
        _ => Value::Decimal(Decimal::new(rng.i128(..) >> rng.u8(2..128), 10)),
    };
    (value.to_string(), json_of(&value))
}

#[test]
fn rows_in_hives_form_come_back() {
    let columns = "a bigint; b double; c decimal(38,10); d date; e timestamp; f string; g array<string>; \
                   h map<int,array<struct<x:string,y:map<int,bigint>>>>";
    for seed in 0..20 {
        let (rng, mut job) = (
            &mut Rng::with_seed(seed),
            Job::new(json!({"dialect": "hive", "escape": "\\", "bad_values": "reject"}), columns),
        );
        (job.context.batch_rows, job.context.batch_bytes) = (rng.usize(1..300), rng.usize(..50_000));
        let (mut text, mut expected) = (String::new(), Vec::new());
        for _ in 0..rng.usize(..2000) {
            let values = job.columns.iter().flatten().map(|field| hive_value(rng, &field.data_type, 2));
            let (texts, jsons): (Vec<_>, Vec<_>) = values.unzip();
            text += &(texts.join("\x01") + pick(rng, &["\n", "\r\n", "\r"]));
            expected.push(jsons.join(","));
        }
        assert_eq!(job.rows(text), expected, "seed {seed}");
    }
}

#[test]
fn rows_that_the_csv_crate_wrote_come_back() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let (style, encoding) =
            (*pick(rng, &[&csv::QuoteStyle::Always, &csv::QuoteStyle::Necessary]), pick(rng, &["UTF-8", "GB18030"]));
        let rows: Vec<_> = (0..rng.usize(..20_000)).map(|_| [(); 3].map(|()| awkward_text(rng))).collect();
        let mut writer =
            csv::WriterBuilder::new().quote_style(style).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        writer.write_record(["a", "b", "c"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let bytes = encoding_rs::Encoding::for_label(encoding.as_bytes()).unwrap().encode(&text).0;

        let job = Job::new(json!({"null": "none", "skip_empty_rows": false, "encoding": encoding}), "");
        let expected = rows.iter().map(|row| row.each_ref().map(|text| json_of(&Value::Text(text))).join(","));
        assert!(job.rows(bytes).into_iter().eq(expected), "seed {seed}");
    }
}

#[test]
fn every_way_to_cut_a_file_gives_the_same_rows() {
    let parts: [&[u8]; 10] = [b"1", b"x", b",", b",", b"\"", b"\n", b"\n", b"\r", b"\r\n", b"\xd6\xd0"];
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (settings, start): (Json, &[u8]) = match seed % 4 {
            0 => (json!({"dialect": "hive", "delimiter": ","}), b"\xef\xbb\xbf"),
            1 => (json!({"dialect": "hive", "delimiter": ",", "skip_lines": 2, "encoding": "GBK"}), b""),
            2 => (json!({"serde": "org.apache.hadoop.hive.serde2.OpenCSVSerde"}), b""),
            _ => (json!({"multiline": false, "skip_lines": 1}), b"\xef\xbb\xbftitle\r\n\nb,a\r"),
        };
        let bytes: Vec<u8> = start.iter().chain((0..25).flat_map(|_| pick(rng, &parts))).copied().collect();
        let job = Job::new(settings, "a string; b string");
        let (whole, file) = (job.read(&bytes).unwrap(), File::from_bytes("data", bytes));
        for first in 1..file.size() {
            for second in [first, first + 1, rng.u64(first..file.size())] {
                let mut outcome = Outcome::default();
                for (start, end) in [(0, first), (first, second), (second, file.size())] {
                    job.scan(&file, vec![Chunk::new(start, end - start)], all(2), &mut outcome).unwrap();
                }
                assert_eq!(outcome, whole, "seed {seed}, cut at {first} and {second}");
            }
        }
    }
}

#[test]
fn a_footer_is_left_out_however_far_it_is() {
    for seed in 0..10 {
        let rng = &mut Rng::with_seed(seed);
        let lines: Vec<_> =
            (0..rng.usize(..150)).map(|number| format!("{number}{}", "x".repeat(rng.usize(..9000)))).collect();
        let footer = rng.usize(1..=100);
        let job = Job::new(json!({"dialect": "hive", "skip_footer_lines": footer}), "a string");
        let expected = lines[..lines.len().saturating_sub(footer)].iter().map(|line| format!("\"{line}\""));
        assert!(job.rows(lines.join("\r\n")).into_iter().eq(expected), "seed {seed}");
    }
}

#[test]
fn random_bytes_never_panic() {
    let words = ",|,|\n|\r|\"|\\|\x01|\x02|\x03| |-|+|.|:|0|1|9|e|99|e-70|2024-02-30|\
                 23:59:60|Z|T|PM|Jan|中|=|YQ|\\N|99999999999999999999";
    let parts: Vec<&[u8]> = words.split('|').map(str::as_bytes).chain([&b"\xff"[..], b"\xd6", b"\0"]).collect();
    let types = "tinyint|bigint|bigint unsigned|float|decimal(76,76)|decimal(76,0)|decimal(5,2)|date|time|timestamp|\
                 timestamp with local time zone|char(2)|binary|json|bit(3)|boolean|\
                 map<date,uniontype<int,struct<a:char(1),b:array<double>>>>";
    let types: Vec<_> = types.split('|').collect();
    let dialects = [
        json!({"dialect": "hive", "escape": "\\", "timestamp_formats": ["yyyyMMddhhSSSa", "millis"]}),
        json!({"header": false, "escape": "\\", "trim": true, "ragged_rows": "coerce", "decimal_mark": ","}),
        json!({"header": false, "delimiter": "中", "ragged_rows": "coerce", "quote": ""}),
        json!({"encoding": "Shift_JIS"}),
        json!({"serde": "org.apache.hadoop.hive.serde2.OpenCSVSerde"}),
    ];
    let (rng, mut rows) = (&mut Rng::with_seed(1), 0);
    for round in 0..5000 {
        let columns = format!("a {}; b {}", pick(rng, &types), pick(rng, &types));
        let job = Job::new(dialects[round % dialects.len()].clone(), if rng.u8(..5) == 0 { "" } else { &columns });
        let mut bytes: Vec<u8> = (0..rng.usize(..200)).flat_map(|_| pick(rng, &parts)).copied().collect();
        let extension = if rng.u8(..20) == 0 { pick(rng, &EXTENSIONS) } else { "txt" };
        if extension != "txt" {
            bytes = compress(extension, &bytes);
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        rows += job.read_named(&format!("a.{extension}"), bytes).map_or(0, |outcome| outcome.rows.len());
    }
    assert!(rows > 1000, "only {rows} rows got as far as a batch");
}
