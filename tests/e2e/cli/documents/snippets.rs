//! Each TOML block in the manual must pass the schema, and each of its sections `rowferry check`.
//!
//! For that a section gets a path of the test's own, or a server on loopback that hangs up. So a job's
//! keys and values are judged by the code that reads them, and no host that it names is reached.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{complaints, parse, repository};
use crate::support::{Workspace, plugin};

/// The source of the manual's transformers and writers. `datax` takes the first three by position.
const READER: &str = "[reader]\nplugin = 'jsonl'\npath = 'one.jsonl'\ncolumns = ['id bigint', 'phone string', 'born string', \
    'cid bigint', 'city string', 'email string', 'balance decimal(12,2)', 'updated_at timestamp', 'dt date', \
    'user_id bigint', 'tags array<string>']\nallow_missing_columns = true\n";
const WRITER: &str = "[writer]\nplugin = 'print'\nlimit = 0\n";
/// They name files or servers that are not here, and only the schema judges them.
const LEFT_OUT: [&str; 12] = [
    "hadoop",
    "hadoop_conf_dir",
    "kerberos_principal",
    "kerberos_keytab",
    "metastore_principal",
    "password_file",
    "tls_ca",
    "sha256",
    "replicas",
    "spill_dir",
    "reject_file",
    "metrics_address",
];

/// Each with its file and line.
fn snippets() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (folder, depth) in [("", 1), ("docs", 2), ("examples", 1)] {
        let files = walkdir::WalkDir::new(repository(folder)).max_depth(depth);
        let files = files.into_iter().map(|file| file.unwrap().into_path());
        for page in files.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
            let text = std::fs::read_to_string(&page).unwrap();
            for (index, _) in text.lines().enumerate().filter(|(_, line)| line.trim() == "```toml") {
                let block = Vec::from_iter(text.lines().skip(index + 1).take_while(|line| line.trim() != "```"));
                found.push((format!("{}:{}", page.file_name().unwrap().display(), index + 1), block.join("\n")));
            }
        }
    }
    found
}

/// Gives a fragment the keys that its page takes for granted.
fn complete(job: &mut Value) {
    for title in ["reader", "writer"] {
        let Some(section) = job.get_mut(title).and_then(Value::as_object_mut) else { continue };
        let usual = match section.entry("plugin").or_insert("orc".into()).as_str().unwrap() {
            "mysql" if title == "writer" => json!({"url": "mysql://etl@db/crm", "table": "t"}),
            "orc" | "parquet" | "text" | "jsonl" if title == "reader" => json!({"path": "files"}),
            _ => continue,
        };
        for (key, value) in usual.as_object().unwrap() {
            section.entry(key).or_insert(value.clone());
        }
    }
}

/// Points a value at the test's own folders, and at `server`.
fn bring_home(value: &mut Value, key: &str, title: &str, server: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| bring_home(item, key, title, server)),
        Value::Object(table) => {
            table.retain(|key, _| !LEFT_OUT.contains(&key.as_str()));
            table.iter_mut().for_each(|(key, inner)| bring_home(inner, key, title, server));
        }
        Value::String(text) if key == "path" || key == "file" => {
            *text = if title == "reader" { "empty" } else { "new" }.to_owned();
        }
        Value::String(name) if key == "plugin" && repository("examples/plugins/rust").join(&*name).is_dir() => {
            *name = plugin(name);
        }
        Value::String(text) if text.contains("://") || key == "url" || key == "metastore" => {
            let (scheme, rest) = text.split_once("://").expect("a URL in the manual must show its scheme");
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let account = &authority[..authority.rfind('@').map_or(0, |at| at + 1)];
            *text = format!("{scheme}://{account}{server}/{path}").trim_end_matches('/').to_owned();
        }
        _ => {}
    }
}

fn as_toml(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(as_toml)).join(", ")),
        Value::Object(table) => {
            let entries = table.iter().map(|(key, inner)| format!("{key:?} = {}", as_toml(inner)));
            format!("{{ {} }}", Vec::from_iter(entries).join(", "))
        }
        plain => plain.to_string(),
    }
}

/// What is wrong with a snippet.
fn judge(text: &str, server: &str) -> Vec<String> {
    let (work, mut job) = (Workspace::new(), parse(text));
    complete(&mut job);
    let mut faults = complaints(&job);
    if !faults.is_empty() {
        return faults;
    }
    work.write("empty/_SUCCESS", "");
    work.write("one.jsonl", "{\"id\": 1}\n");
    for (title, section) in job.as_object_mut().unwrap() {
        bring_home(section, "", title, server);
        let reader = if title == "reader" { "" } else { READER };
        let writer = if title == "writer" { "" } else { WRITER };
        let mut check = work.job_command("check", &format!("{title} = {}\n{reader}{writer}", as_toml(section)));
        let outcome = work.execute(check.envs([("day", "2024-01-31"), ("MYSQL_PASSWORD", "x"), ("API_TOKEN", "x")]));
        // An error that names the server comes after the keys have been read.
        if outcome.code != Some(0) && !outcome.stderr.contains(server) {
            faults.push(format!("[{title}]: {}", outcome.stderr.trim()));
        }
    }
    faults
}

#[test]
fn the_manuals_jobs_are_valid() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = &listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(drop));

    for wrong in [
        "[writer]\nplugin = 'mysql'\nmax_deletes = 1",
        "[writer]\nplugin = 'mysql'\nround = 1",
        "[[transformer]]\nplugin = 'map'\nfilter = 'no_such_function(id)'",
        "[settings]\nmemory = 'plenty'",
        "trim = true",
    ] {
        assert_eq!(judge(wrong, server).len(), 1, "{wrong}");
    }
    let snippets = snippets();
    assert!(snippets.len() > 20);
    let faults = snippets
        .iter()
        .flat_map(|(place, text)| judge(text, server).into_iter().map(move |fault| format!("{place}: {fault}\n")));
    let faults = String::from_iter(faults);
    assert!(faults.is_empty(), "{faults}");
}
