//! The readers and writers of files, and of streams.

use serde_json::json;

use super::*;
use crate::support::environment;

#[test]
fn each_file_type_goes_to_hdfs_and_comes_back() {
    let mut site = Site::new(
        "CREATE TABLE t (id BIGINT, name TEXT, n DECIMAL(10,2), at DATETIME(3)); CREATE TABLE u LIKE t;
         INSERT INTO t VALUES (1, '上海 \"x\"', 1.50, '2024-03-01 08:00:00.125'), (2, NULL, NULL, NULL), (3, '', 0, NULL)",
    );
    let folder = format!("/rowferry-{:08x}", fastrand::u32(..));
    site.set(&[("fs", &(environment("ROWFERRY_TEST_HDFS") + "/")), ("out", &folder)]);
    let columns = [("id", "BIGINT"), ("name", "VARCHAR"), ("n", "decimal"), ("at", "TIMESTAMP")];
    for (file_type, compress) in [("text", "GZIP"), ("text", "BZIP2"), ("orc", "SNAPPY"), ("parquet", "snappy")] {
        let shared = json!({ "compress": compress, "hadoopConfig": { "dfs.replication": 1 } });
        site.launch(&job(mysqlreader("t", json!({})), hdfswriter(file_type, &columns, shared))).succeeds();
        let types = typed(&["long", "string", "double", "date"]);
        let more = json!({ "column": types, "fieldDelimiter": "|", "nullFormat": "\\N", "compress": compress });
        let writer = mysqlwriter("u", json!({ "preSql": ["DELETE FROM u"] }));
        site.launch(&job(hdfsreader(file_type, "${out}/part__*", more), writer)).succeeds();
        assert_eq!(
            site.db.rows("SELECT * FROM u ORDER BY id"),
            site.db.rows("SELECT * FROM t ORDER BY id"),
            "{file_type}"
        );
    }
}

#[test]
fn parquet_times_are_stored_in_utc_unless_they_are_so_already() {
    let site = Site::new("");
    site.work.write("in/rows", "2024-03-01 08:00:00\n");
    for (is_utc, stored) in [(false, "2024-03-01 00:00:00"), (true, "2024-03-01 08:00:00")] {
        let writer = hdfswriter("parquet", &[("at", "timestamp")], json!({ "parquetUtcTimestamp": is_utc }));
        site.launch(&job(txtfilereader(&["date"], json!({})), writer)).succeeds();
        let mut pyarrow = Command::new(environment("ROWFERRY_TEST_PYTHON"));
        pyarrow.args(["-c", "import sys, pyarrow.parquet as p; print(p.read_table(sys.argv[1])['at'][0])"]);
        let output = pyarrow.args(site.files_written()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), stored, "{output:?}");
    }
}

#[test]
fn write_modes_look_only_at_their_own_prefix() {
    let site = Site::new("");
    site.work.write("in/rows", "new\n");
    site.work.write("out/other", "other\n");
    let launch =
        |mode| site.launch(&job(txtfilereader(&["string"], json!({})), txtfilewriter(json!({ "writeMode": mode }))));
    launch("nonConflict").succeeds();
    launch("nonConflict").fails(&[]);
    launch("append").succeeds();
    assert_eq!(site.lines_written(), ["new", "new", "other"]);
    launch("truncate").succeeds();
    assert_eq!(site.lines_written(), ["new", "other"]);
    let names = sorted(site.files_written().iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()));
    assert!(names[1].starts_with("part__") && !names[1].contains('.'), "{names:?}");
}

#[test]
fn a_local_star_crosses_folders() {
    let site = Site::new("");
    for name in ["a.csv", "deep/er/b.csv", "c.txt", "_temporary/d.csv"] {
        site.work.write(&format!("in/{name}"), format!("{name}\n"));
    }
    for (pattern, expected) in [("in/*.csv", &["a.csv", "deep/er/b.csv"][..]), ("${dir}/in/c?.txt", &["c.txt"])] {
        site.launch(&job(txtfilereader(&["string"], json!({ "path": pattern })), txtfilewriter(json!({})))).succeeds();
        assert_eq!(site.lines_written(), expected);
    }
}

#[test]
fn csv_is_read_and_written_with_its_options() {
    let site = Site::new("");
    site.work.write("in/rows", b"title\n 'a;b' ;\xd6\xd0;\n\n;;\n'\\'';'NA';x\n");
    let config = json!({ "textQualifier": "'", "escapeMode": 2, "safetySwitch": false });
    let more = json!({
        "column": ["*"], "fieldDelimiter": ";", "encoding": "GBK", "skipHeader": true, "nullFormat": "NA",
        "csvReaderConfig": config,
    });
    let writer =
        json!({ "fileFormat": "csv", "fieldDelimiter": ";", "lineDelimiter": "\r\n", "header": ["a", "b", "c"] });
    site.launch(&job(txtfilereader(&[], more), txtfilewriter(writer))).succeeds();
    let written = std::fs::read_to_string(&site.files_written()[0]).unwrap();
    assert_eq!(written, "a;b;c\r\n\"a;b\";中;\r\n\"\";;\r\n';null;x\r\n");
}

#[test]
fn parquet_columns_go_by_name_or_are_ignored() {
    let site = Site::new("");
    let table = crate::support::fixture("h23_parquet/table");
    let columns =
        json!([{ "index": 0, "name": "c_small", "type": "long" }, { "index": 1, "name": "id", "type": "long" }]);
    for (more, first) in [
        (json!({ "column": columns, "supportAddMiddleColumn": true }), "2|1"),
        (json!({ "column": columns, "ignoreIndex": [1] }), "1|null"),
        (json!({ "column": columns, "ignoreIndex": [1], "supportAddMiddleColumn": true }), "2|null"),
    ] {
        site.launch(&job(hdfsreader("parquet", &table, more), txtfilewriter(json!({})))).succeeds();
        assert!(site.lines_written().contains(&first.to_owned()), "{:?}", site.lines_written());
    }
}

#[test]
fn random_values_stay_in_their_ranges() {
    let site = Site::new("");
    let columns = json!([
        { "random": "5, 7", "type": "long" }, { "random": "2,2" }, { "random": "0,1", "type": "bool" },
        { "random": "2024/03/01,2024/03/02", "type": "date", "dateFormat": "yyyy/MM/dd" },
        { "random": "3,3", "type": "bytes" }, { "random": "1,2", "type": "double" },
    ]);
    let reader = plugin("streamreader", json!({ "sliceRecordCount": 50, "column": columns }), json!({}));
    let writer =
        plugin("streamwriter", json!({ "path": "${out}", "fileName": "rows", "fieldDelimiter": "|" }), json!({}));
    site.work.write("out/rows", "replaced\n");
    site.launch(&with_setting(job(reader, writer), "speed", json!({ "channel": 2 }))).succeeds();
    assert_eq!((site.files_written(), site.lines_written().len()), (vec![site.work.path("out/rows")], 100));
    for line in site.lines_written() {
        let [long, text, bool, date, bytes, double] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!(["5", "6", "7"].contains(&long) && [text.len(), bytes.len()] == [2, 3] && bool == "true", "{line}");
        assert!(("2024-03-01"..="2024-03-02 00:00:00").contains(&date), "{line}");
        assert!((1.0..=2.0).contains(&double.parse::<f64>().unwrap()), "{line}");
    }
}

#[test]
fn each_of_a_list_of_patterns_must_match() {
    let site = Site::new("");
    site.work.write("in/a1", "1\n");
    for usual in [hdfsreader("text", "", json!({})), txtfilereader(&["long"], json!({}))] {
        let launch = |names: [&str; 2], may_miss: bool| {
            let mut reader = usual.clone();
            reader["parameter"]["path"] = names.map(|name| format!("${{dir}}/in/{name}")).into();
            reader["parameter"]["allowNoMatch"] = may_miss.into();
            site.launch(&job(reader, txtfilewriter(json!({}))))
        };
        launch(["b*", "a*"], false).fails(&["b* matches nothing"]);
        assert_eq!(totals(&launch(["b*", "a*"], true).exits(0, &["b* matches nothing"])), [1, 0]);
        launch(["b*", "c*"], true).fails(&["no data file"]);
        launch(["a*", "b"], true).fails(&["does not exist"]);
    }
}

#[test]
fn files_whose_columns_have_moved_are_read_by_name_or_refused() {
    let site = Site::new("");
    for format in ["parquet", "orc"] {
        // Each value is its column's name.
        let store = |file: &str, names: &[&str]| {
            let columns = Vec::from_iter(names.iter().map(|name| format!("{name} string")));
            let reader = site.work.rows(&Vec::from_iter(columns.iter().map(String::as_str)), [json!(names)]);
            site.work.run(&format!("{reader}[writer]\nplugin = '{format}'\nfile = '{format}/{file}'")).succeeds();
        };
        let launch = |path: &str, more| {
            site.launch(&job(hdfsreader(format, format!("${{dir}}/{format}/{path}"), more), txtfilewriter(json!({}))))
        };
        store("1", &["a", "b"]);
        store("2", &["a", "renamed", "added"]);
        store("3", &["b", "a"]);
        store("4", &["a", "middle", "b"]);
        launch("[12]", json!({})).succeeds();
        assert_eq!(site.lines_written(), ["a|b|null", "a|renamed|added"]);

        for (path, column) in [("[13]", typed(&["string"; 2])), ("[14]", json!(["*"]))] {
            launch(path, json!({ "column": column })).fails(&["in different places", "supportAddMiddleColumn"]);
        }
        let named = ["a", "middle", "b"].map(|name| json!({ "index": 0, "name": name, "type": "string" }));
        launch("[134]", json!({ "column": named, "supportAddMiddleColumn": true })).succeeds();
        assert_eq!(site.lines_written(), ["a|middle|b", "a|null|b", "a|null|b"]);
    }
}

#[test]
fn skipped_headers_whose_names_have_moved_are_refused() {
    let site = Site::new("");
    for (name, text) in [("1", "a,b\n1,2\n"), ("2", "A,renamed\n3,4\n"), ("3", "b,a\n6,5\n")] {
        site.work.write(&format!("in/{name}"), text);
    }
    for usual in [txtfilereader(&["long"; 2], json!({})), hdfsreader("text", "", json!({}))] {
        let launch = |pattern: &str| {
            let mut reader = usual.clone();
            reader["parameter"]["path"] = format!("${{dir}}/in/{pattern}").into();
            reader["parameter"]["skipHeader"] = true.into();
            site.launch(&job(reader, txtfilewriter(json!({}))))
        };
        launch("[12]").succeeds();
        launch("[13]").fails(&["in/1", "in/3", "in different places"]);
        assert_eq!(site.lines_written(), ["1|2", "3|4"]);
    }
}

#[test]
fn a_converted_star_crosses_folders() {
    let site = Site::new("");
    for name in ["a.csv", "deep/er/b.csv", "deep/b.csv", "c.txt", "_temporary/b.csv"] {
        site.work.write(&format!("in/{name}"), format!("{name}\n"));
    }
    for (pattern, expected) in [
        ("in/*.csv", &["a.csv", "deep/b.csv", "deep/er/b.csv"][..]),
        ("in/*/b.csv", &["deep/b.csv", "deep/er/b.csv"]),
        ("in/c?.txt", &["c.txt"]),
    ] {
        let job = job(txtfilereader(&["string"], json!({ "path": pattern })), txtfilewriter(json!({})));
        site.work.write("job.json", job.to_string());
        let converted = site.work.execute(&mut site.work.command(&["convert", "job.json"])).succeeds();
        site.work.write("job.toml", converted.stdout);
        site.rowferry(&["run", "job.toml"]).succeeds();
        assert_eq!(site.lines_written(), expected);
    }
}

#[test]
fn no_quote_swallows_rows_and_no_second_header_becomes_one() {
    for (text, keys, cause) in [
        ("1\t\"x\tq\n2\ty\tq\n3\ty\tz\"\n", json!({ "fieldDelimiter": "\t" }), "useTextQualifier"),
        ("a,b\n1,2\na,b\n3,4\n", json!({ "skipHeader": true }), "repeats the header"),
    ] {
        let site = Site::new("");
        site.work.write("in/rows", text);
        site.launch(&job(txtfilereader(&["string"; 2], keys), txtfilewriter(json!({})))).fails(&[cause]);
    }
}
