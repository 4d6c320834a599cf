//! The `text`, `jsonl` and `generate` readers, and the writers of text.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Database, Workspace, fixture};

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

const TO_FILES: &str = "[writer]\nplugin = 'jsonl'\npath = 'out'";
const CHANGES: [&str; 3] = ["values_nulled", "values_cut", "values_rounded"];

#[test]
fn the_report_counts_what_hives_rules_change() {
    for reader in ["plugin = 'text'\ndialect = 'hive'", "plugin = 'hive'\nformat = 'text'"] {
        let work = Workspace::new();
        work.write("t/a", "x\x01abc\x011.25\n1\x01ab\x011.2\n");
        work.write("t/b", "y\x01ab\x011.35\n2.5\x01ab\x011.2\n");
        let columns = "columns = ['n int', 's varchar(2)', 'd decimal(3,1)']";
        let outcome = work.run(&format!("[reader]\n{reader}\npath = 't'\n{columns}\n{TO_FILES}")).succeeds();
        assert_eq!(outcome.counts(CHANGES), [2, 1, 3], "{reader}");
        assert!(outcome.report["warnings"].to_string().contains("do not fit their type"), "{}", outcome.report);
    }
}

#[test]
fn the_report_counts_numbers_that_a_float_rounds() {
    let work = Workspace::new();
    work.write("in.csv", "n\n9007199254740993\n7\n");
    let to_orc =
        "[reader]\nplugin = 'text'\npath = 'in.csv'\ncolumns = ['n bigint']\n[writer]\nplugin = 'orc'\npath = 't'";
    assert_eq!(work.run(to_orc).succeeds().counts(CHANGES), [0, 0, 0]);
    let job = format!("[reader]\nplugin = 'hive'\npath = 't'\nformat = 'orc'\ncolumns = ['n double']\n{TO_FILES}");
    assert_eq!(work.run(&job).succeeds().counts(CHANGES), [0, 0, 1]);
}

#[test]
fn a_folder_of_json_lines_is_read_as_one_file_would_be() {
    let files = [
        r#"{"id":1,"price":1,"code":1.50,"later":null,"extra":2}"#,
        r#"{"price":1.5,"ID":2,"code":"x","later":7,"extra":[1]}"#,
        r#"{"id":3,"note":"n"}"#,
    ];
    let work = Workspace::new();
    (0..).zip(files).for_each(|(index, line)| work.write(&format!("t/{index}.jsonl"), line));
    work.write("one.jsonl", files.join("\n"));
    let preview = |path: &str| work.preview(&format!("[reader]\nplugin = 'jsonl'\npath = '{path}'"));
    let expected = [
        json!({"id": 1, "price": 1.0, "code": "1.50", "later": null, "extra": 2, "note": null}),
        json!({"id": 2, "price": 1.5, "code": "x", "later": 7, "extra": [1], "note": null}),
        json!({"id": 3, "price": null, "code": null, "later": null, "extra": null, "note": "n"}),
    ];
    assert_eq!(preview("t").succeeds().rows(), expected);
    assert_eq!(preview("one.jsonl").succeeds().rows(), expected);

    work.write("t/3.jsonl", r#"{"id":4,"price":9007199254740993}"#);
    preview("t").fails(&["3.jsonl", "column price", "would lose"]);
    work.write("t/3.jsonl", r#"{"files":3}"#);
    preview("t").refuses(&["3.jsonl shares no column with", "0.jsonl"]);
}

#[test]
fn files_with_their_columns_in_another_order_meet_by_name() {
    let work = Workspace::new();
    work.write("t/a.csv", "id,name\n1,a\n");
    work.write("t/b.csv", "NAME,id\nb,2\n");
    let expected = [json!({"id": "1", "name": "a"}), json!({"id": "2", "name": "b"})];
    let csv = |path: &str| format!("[reader]\nplugin = 'text'\npath = '{path}'\n");
    assert_eq!(work.preview(&csv("t")).succeeds().rows(), expected);
    for name in ["a", "b"] {
        work.run(&format!("{}[writer]\nplugin = 'parquet'\npath = 'p/{name}'", csv(&format!("t/{name}.csv"))))
            .succeeds();
    }
    assert_eq!(work.preview("[reader]\nplugin = 'parquet'\npath = 'p'").succeeds().rows(), expected);

    work.write("t/c.csv", "id,title\n3,c\n");
    work.preview(&csv("t")).refuses(&["a.csv and ", "c.csv differ"]);
}

#[test]
fn a_column_that_no_file_has_replaces_no_values() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(9))"));
    work.write("in.jsonl", "{\"id\":1}\n");
    work.write("in.txt", "1\n");
    work.write("in.csv", "id\n1\n");
    work.run(
        "[reader]\nplugin = 'text'\npath = 'in.csv'\ncolumns = 'id int'\n[writer]\nplugin = 'orc'\npath = 'in.orc'",
    )
    .succeeds();
    let job = |reader: &str, writer: &str| {
        format!("[reader]\n{reader}\ncolumns = ['id int', 'note string']\n{}", db.writer(writer))
    };
    let jsonl = "plugin = 'jsonl'\npath = 'in.jsonl'";
    for reader in [jsonl, "plugin = 'text'\ndialect = 'hive'\npath = 'in.txt'", "plugin = 'orc'\npath = 'in.orc'"] {
        db.execute("REPLACE INTO t VALUES (1, 'kept')");
        for writer in ["mode = 'overwrite'", "mode = 'upsert'", "mode = 'mirror'", "pre_sql = 'DELETE FROM t'"] {
            work.run(&job(reader, writer)).refuses(&["no file has the column note", "allow_missing_columns"]);
        }
        assert_eq!(db.rows("SELECT * FROM t"), ["1|kept"]);
        work.run(&job(&format!("{reader}\nallow_missing_columns = true"), "mode = 'upsert'")).succeeds();
        assert_eq!(db.value("SELECT COUNT(note) FROM t"), "0");
    }
    db.execute("DELETE FROM t");
    work.run(&job(jsonl, "")).succeeds();

    // A key that is there with `null`, or only after the rows that planning looks at.
    work.write("in.jsonl", "{\"id\":1,\"note\":null}\n");
    work.run(&job(jsonl, "mode = 'upsert'")).succeeds();
    let early = String::from_iter((1..2000).map(|id| format!("{{\"id\":{id}}}\n")));
    work.write("in.jsonl", early + "{\"id\":0,\"note\":\"late\"}");
    work.run(&job(jsonl, "mode = 'upsert'")).succeeds();
    assert_eq!(db.value("SELECT note FROM t WHERE id = 0"), "late");
}

#[test]
fn archives_are_read_or_named() {
    let (work, folder) = (Workspace::new(), fixture("../text"));
    let preview = |plugin: &str, name: &str| {
        work.preview(&format!("[reader]\nplugin = '{plugin}'\npath = {:?}", folder.join(name)))
    };
    let expected = [json!({"id": "1", "name": "a"}), json!({"id": "2", "name": "b"})];
    assert_eq!(preview("text", "two-csv.zip").succeeds().rows(), expected);
    assert_eq!(preview("jsonl", "two-jsonl.zip").succeeds().rows(), expected);
    for plugin in ["text", "jsonl"] {
        preview(plugin, "two-csv.tar.gz").refuses(&["two-csv.tar.gz", "a tar archive; unpack it"]);
    }
}

#[test]
fn a_csv_for_excel_has_text_and_numbers_but_no_formula() {
    let work = Workspace::new();
    work.write("in.jsonl", r#"{"text":"=1+1","phone":"+86","number":-5,"digits":"-1.5"}"#);
    let writer = "[writer]\nplugin = 'text'\nfile = 'out/a.csv'\nbyte_order_mark = true";
    work.run(&format!("[reader]\nplugin = 'jsonl'\npath = 'in.jsonl'\n{writer}")).succeeds();
    let written = std::fs::read_to_string(work.path("out/a.csv")).unwrap();
    assert_eq!(written, "\u{feff}text,phone,number,digits\n'=1+1,'+86,-5,-1.5\n");
}

#[test]
fn skipped_headers_in_another_order_swap_no_values() {
    let work = Workspace::new();
    work.write("in/1.csv", "a,b\n1,2\n");
    work.write("in/2.csv", "b,a\n4,3\n");
    let job = "[reader]\nplugin = 'text'\npath = 'in'\nheader = false\nskip_lines = 1\ncolumns = ['a int', 'b int']";
    work.preview(job).refuses(&["in different places"]);
}
