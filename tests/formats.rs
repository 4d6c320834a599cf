//! The `jsonl` and `generate` readers, and the writers of text.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Workspace;

const ROWS: u64 = 400;
const FLAT: &str = "'id int', 's string', 'b binary', 'd double', 'f float', 'n decimal(40,2)', 'u bigint unsigned', \
    'y boolean', 'day date', 't timestamp', 'span time', 'j json'";
const NESTED: &str = "'a array<array<string>>', 'm map<string,struct<x:string,y:int>>', 'o uniontype<int,string>'";
const PARTS: [&str; 16] =
    ["a", "中", "n", ",", "|", "\"", "\\", "\\N", " ", "\t", "\n", "\r", "\x01", "\x02", "\x03", "\u{feff}"];

fn text(random: &mut Rng) -> String {
    let parts = if random.u8(..4) == 0 { &PARTS[..] } else { &PARTS[..3] };
    (0..random.u8(..4)).filter_map(|_| random.choice(parts).copied()).collect()
}

/// Rows as the `jsonl` writer spells them, with the characters that text formats give a meaning to.
fn awkward_rows(with_nested: bool) -> Vec<Value> {
    let random = &mut Rng::with_seed(6);
    let row = |id| {
        let mut row = json!({
            "id": id, "s": text(random), "b": hex::encode([text(random).as_bytes(), &[random.u8(..)]].concat()),
            "d": random.choice([json!(1e300), json!(-0.0), json!(1.25e-7), json!("NaN"), json!("-Infinity")]),
            "f": 0.1, "n": format!("-{}.05", random.u64(1..)), "u": random.u64(..), "y": random.bool(),
            "day": "0001-01-01", "t": "9999-12-31 23:59:59.000000001", "span": "-838:59:59", "j": [text(random)],
        });
        if with_nested {
            let lists = [json!([text(random), null]), json!([text(random)])];
            row["a"] = json!(lists[..random.usize(..3)]);
            row["m"] = json!({text(random): {"x": text(random), "y": null}});
            row["o"] = json!({"tag": 1, "value": text(random)});
        }
        row.as_object_mut()
            .unwrap()
            .values_mut()
            .skip(1)
            .filter(|_| random.u8(..6) == 0)
            .for_each(|value| *value = Value::Null);
        row
    };
    (0..ROWS).map(row).collect()
}

/// Writes the rows and reads them back with the same keys. Each must be as it was, or have been rejected.
#[track_caller]
fn rejected_on_the_way_through(keys: &str, with_nested: bool) -> u64 {
    let (workspace, rows) = (Workspace::new(), awkward_rows(with_nested));
    workspace.write("in.jsonl", String::from_iter(rows.iter().map(|row| format!("{row}\n"))));
    let columns = format!("columns = [{FLAT}, {}]", if with_nested { NESTED } else { "" });
    let reader = format!("[reader]\nplugin = 'jsonl'\npath = 'in.jsonl'\n{columns}");
    let job = format!("{reader}\n[writer]\npath = 'out'\n{keys}\n[settings]\nmax_rejects = '100%'");
    let [rejected] = workspace.run(&job).succeeds().counts(["rows_rejected"]);

    let read = workspace.preview(&format!("[reader]\npath = 'out'\n{columns}\n{keys}")).succeeds().rows();
    let by_id = BTreeMap::from_iter(read.iter().map(|row| (row["id"].as_u64().unwrap(), row)));
    assert_eq!((by_id.len(), read.len() as u64 + rejected), (read.len(), ROWS), "{keys}");
    for (id, row) in by_id {
        assert_eq!(row.to_string(), rows[id as usize].to_string(), "{keys}");
    }
    rejected
}

#[test]
fn json_lines_read_back_the_same_in_every_compression() {
    for compression in ["none", "gzip", "bzip2", "zstd", "deflate"] {
        assert_eq!(rejected_on_the_way_through(&format!("plugin = 'jsonl'\ncompression = '{compression}'"), true), 0);
    }
}

#[test]
fn csv_reads_back_the_same() {
    for keys in
        ["", "dialect = 'tsv'\nnull = '\\N'", "delimiter = '||'\nescape = '\\'", "encoding = 'GB18030'\nbinary = 'hex'"]
    {
        assert_eq!(rejected_on_the_way_through(&format!("plugin = 'text'\n{keys}"), false), 0);
    }
}

#[test]
fn hives_text_reads_back_the_same_or_is_rejected() {
    let rejected = |keys, with_nested| {
        rejected_on_the_way_through(&format!("plugin = 'text'\ndialect = 'hive'\n{keys}"), with_nested)
    };
    assert_eq!(rejected("escape = '\\'\ndelimiter = '|'", false), 0);
    for keys in ["", "escape = '\\'", "delimiter = '||'\ncollection_delimiter = ','\nnull = 'n'"] {
        assert!((1..ROWS * 3 / 4).contains(&rejected(keys, true)), "{keys}");
    }
}

#[test]
fn generated_ids_run_through_all_splits() {
    let rows =
        Workspace::new().preview("[reader]\nplugin = 'generate'\nrows = '${n:-5}'\nsplits = 3").succeeds().rows();
    assert!(rows.iter().map(|row| row["id"].as_u64().unwrap()).eq(1..=15));
}

#[test]
fn a_json_array_is_refused_with_the_way_out() {
    let workspace = Workspace::new();
    workspace.write("in.json", "[\n  {\"a\": 1}\n]\n");
    workspace.preview("[reader]\nplugin = 'jsonl'\npath = 'in.json'").refuses(&["in.json", "JSON array", "jq -c"]);
}
