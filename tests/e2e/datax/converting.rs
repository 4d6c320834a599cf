//! `rowferry convert`. That converted jobs give the rows of their originals is in `recorded`.

use serde_json::json;

use super::*;

fn convert(work: &Workspace, arguments: &[&str]) -> Outcome {
    work.execute(work.command(&["convert"]).args(arguments))
}

#[test]
fn a_job_becomes_tidy_toml() {
    let folder = fixture("2-hive-text-upsert");
    let toml = convert(&Workspace::new(), &[folder.join("job.json").to_str().unwrap()]).succeeds().stdout;
    assert_eq!(toml, std::fs::read_to_string(folder.join("converted.toml")).unwrap());
}

#[test]
fn passwords_are_left_out_and_come_from_variables() {
    let mut site =
        Site::new("CREATE TABLE t (name TEXT); CREATE TABLE u LIKE t; INSERT INTO t VALUES ('Xi''an'), ('x')");
    let connection = json!([{ "jdbcUrl": [format!("{URL}&password=hunter2&hunter2")], "table": ["t"] }]);
    let reader =
        mysqlreader("", json!({ "password": Database::PASSWORD, "connection": connection, "where": "name = '$city'" }));
    site.work.write("job.json", job(reader, mysqlwriter("u", json!({ "password": "$hunter2" }))).to_string());
    let converted = convert(&site.work, &["job.json"]).succeeds();
    assert!(!(converted.stdout.clone() + &converted.stderr).contains("hunter2"), "{}", converted.stdout);
    assert!(converted.stdout.contains("Set them in the environment: READER_PASSWORD, WRITER_PASSWORD."));

    site.work.write("job.toml", converted.stdout);
    site.set(&[("READER_PASSWORD", Database::PASSWORD), ("WRITER_PASSWORD", Database::PASSWORD), ("city", "Xi'an")]);
    site.rowferry(&["run", "job.toml"]).succeeds();
    assert_eq!(site.db.rows("SELECT * FROM u"), ["Xi'an"]);
}

#[test]
fn a_folder_is_reported_job_by_job() {
    let work = Workspace::new();
    let reader = txtfilereader(&["long"], json!({}));
    work.write("jobs/good.json", job(reader.clone(), txtfilewriter(json!({}))).to_string());
    work.write("jobs/notes.txt", "not a job");
    assert!(convert(&work, &["jobs"]).succeeds().stdout.starts_with("runs     jobs/good.json\n\n1 job: 1 will run"));

    work.write("jobs/open.json", job(reader.clone(), mysqlwriter("t", json!({ "writeMode": "${mode}" }))).to_string());
    assert!(
        convert(&work, &["jobs"])
            .fails(&[])
            .stdout
            .contains("depends  jobs/open.json\n           line 1: what writeMode")
    );
    convert(&work, &["jobs", "-Dmode=replace"]).succeeds();

    work.write("jobs/old/broken.json", "{\n\"job\": [");
    work.write("jobs/old/oracle.json", job(reader, json!({ "name": "oraclewriter" })).to_string());
    let report = convert(&work, &["jobs"]).fails(&[]).stdout;
    for phrase in
        ["refused  jobs/old/broken.json", "not valid JSON", "\"oraclewriter\"", "4 jobs: 1 will run, 2 refused, 1 dep"]
    {
        assert!(report.contains(phrase), "{report}");
    }
    std::fs::create_dir(work.path("empty")).unwrap();
    convert(&work, &["empty"]).refuses(&["no .json file"]);
}

#[test]
fn a_variable_in_any_value_is_no_cause_for_refusal() {
    let work = Workspace::new();
    let reader = |more| txtfilereader(&["string"], more);
    let jobs = [
        job(reader(json!({})), txtfilewriter(json!({ "fileName": "${name}" }))),
        job(reader(json!({})), hdfswriter("orc", &[("a", "string")], json!({ "fileName": "day_$day" }))),
        job(reader(json!({ "nullFormat": "${null}", "fieldDelimiter": "${sign}" })), txtfilewriter(json!({}))),
    ];
    jobs.iter().enumerate().for_each(|(n, job)| work.write(&format!("jobs/{n}.json"), job.to_string()));
    assert!(convert(&work, &["jobs"]).succeeds().stdout.contains("3 jobs: 3 will run"));
    work.write(
        "jobs/hidden.json",
        job(reader(json!({})), txtfilewriter(json!({ "fileName": "_${name}" }))).to_string(),
    );
    assert!(convert(&work, &["jobs"]).fails(&[]).stdout.contains("readers would skip the files"));
}

#[test]
fn a_folders_report_knows_what_the_plugins_refuse() {
    let work = Workspace::new();
    let copy = |reading, writing| job(txtfilereader(&["string"], reading), txtfilewriter(writing));
    let mut bad_format = job(mysqlreader("t", json!({})), mysqlwriter("u", json!({})));
    bad_format["common"] = json!({ "column": { "dateFormat": "QQ" } });
    let columns = json!([{ "value": "${day}", "type": "date" }, { "index": 0, "type": "date", "format": "QQ" }]);
    let refused = [
        copy(json!({ "encoding": "klingon" }), json!({})),
        copy(json!({ "column": columns }), json!({})),
        copy(json!({}), json!({ "fileName": "_part" })),
        copy(json!({}), json!({ "encoding": "klingon" })),
        with_step(copy(json!({}), json!({})), "dx_filter", 0, &["like", "(?=a)"]),
        with_step(job(mysqlreader("t", json!({})), mysqlwriter("u", json!({}))), "dx_pad", 3, &["up", "1", "x"]),
        job(mysqlreader("t", json!({})), hdfswriter("orc", &[("a", "array<int>")], json!({}))),
        bad_format,
    ];
    refused.iter().enumerate().for_each(|(n, job)| work.write(&format!("jobs/{n}.json"), job.to_string()));
    let report = convert(&work, &["jobs"]).fails(&[]).stdout;
    assert!(report.contains("0 will run, 8 refused"), "{report}");

    let report = convert(&work, &[fixture("").to_str().unwrap()]).fails(&[]).stdout;
    assert!(report.contains("8 jobs: 7 will run, 1 refused"), "{report}");
}

#[test]
fn a_list_in_a_variable_and_a_price_mean_what_they_did() {
    let mut site = Site::new("CREATE TABLE t (name TEXT); INSERT INTO t VALUES ('a'), ('b'), ('c'), ('d')");
    let more = json!({
        "column": ["name", "'US$5 US$five'"], "where": "name IN ('${inner}') OR name in(${whole})",
    });
    site.work.write("job.json", job(mysqlreader("t", more), txtfilewriter(json!({}))).to_string());
    site.work.write("job.toml", convert(&site.work, &["job.json"]).succeeds().stdout);
    site.set(&[("inner", "a','b"), ("whole", "'c','x'")]);
    for name in ["job.json", "job.toml"] {
        site.rowferry(&["run", name]).succeeds();
        assert_eq!(site.lines_written(), ["a", "b", "c"].map(|name| format!("{name}|US$5 US$five")));
    }
}
