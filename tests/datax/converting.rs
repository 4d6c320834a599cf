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
