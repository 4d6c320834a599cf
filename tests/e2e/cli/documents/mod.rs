//! The job's JSON Schema, the reference page, and the jobs in the manual.

mod snippets;
mod validation;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::support::{Workspace, repository};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let work = Workspace::new();
    serde_json::from_str(&work.execute(&mut work.command(&["schema"])).succeeds().stdout).unwrap()
});

#[track_caller]
pub fn parse(text: &str) -> Value {
    fn convert(value: &DeValue<'_>) -> Value {
        match value {
            DeValue::String(text) => text.to_string().into(),
            DeValue::Boolean(switch) => (*switch).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(digits) => digits.as_str().parse().unwrap(),
            DeValue::Float(digits) => digits.as_str().parse().unwrap(),
            DeValue::Array(items) => items.iter().map(|item| convert(item.get_ref())).collect(),
            DeValue::Table(table) => {
                table.iter().map(|(key, value)| (key.get_ref().to_string(), convert(value.get_ref()))).collect()
            }
        }
    }
    convert(&DeValue::Table(DeTable::parse(text).unwrap_or_else(|cause| panic!("{cause}\n{text}")).into_inner()))
}

/// What an editor with the schema would mark in a job.
pub fn complaints(job: &Value) -> Vec<String> {
    validation::faults(&SCHEMA, &SCHEMA, job, "")
}

#[test]
fn the_committed_schema_and_reference_are_fresh() {
    let work = Workspace::new();
    work.execute(&mut work.command(&["schema", "--into", "."])).succeeds();
    for name in ["job.schema.json", "reference.md"] {
        assert!(
            std::fs::read(work.path(name)).ok() == std::fs::read(repository("docs/reference").join(name)).ok(),
            "docs/reference/{name} is stale. Refresh it, after scripts/plugins if a plugin has changed, with:\n  \
             cargo run --release -- schema --into docs/reference"
        );
    }
}

#[test]
fn the_schema_has_the_keys_that_each_section_takes() {
    let work = Workspace::new();
    for section in ["reader", "transformer", "writer"] {
        let own = &SCHEMA["properties"][section];
        let mut variant = own.get("items").unwrap_or(own);
        while let Some(plugin) = variant["if"]["properties"]["plugin"]["enum"][0].as_str() {
            let ours = BTreeSet::from_iter(variant["then"]["properties"].as_object().unwrap().keys().cloned());
            variant = &variant["else"];
            let formats: &[&str] = match (section, plugin) {
                // It asks the metastore for the format before it judges the keys.
                ("writer", "hive") => continue,
                (_, "hive" | "print") => &["orc", "parquet", "text", "jsonl"],
                _ => &[""],
            };
            let taken = formats.iter().flat_map(|format| {
                let reader = if section == "reader" { "" } else { "[reader]\nplugin = 'generate'" };
                let format = if format.is_empty() { String::new() } else { format!("format = '{format}'") };
                let more = match plugin {
                    "hive" => "path = '.'",
                    // It brings the keys of Hive tables.
                    _ if ours.contains("as_table") => "as_table = true",
                    _ => "",
                };
                let writer = if section == "writer" { "" } else { "[writer]\nplugin = 'print'" };
                let job = format!("{reader}\n[{section}]\nplugin = '{plugin}'\n0 = 0\n{format}\n{more}\n{writer}");
                let refusal = work.check(&job).refuses(&["its keys are "]).stderr;
                Vec::from_iter(refusal.trim().split("its keys are ").nth(1).unwrap().split(", ").map(str::to_owned))
            });
            assert_eq!(ours, BTreeSet::from_iter(taken), "[{section}] with {plugin}");
        }
    }
}

#[test]
fn the_schema_judges_keys_by_their_plugin() {
    let mysql = "[writer]\nplugin = 'mysql'\nurl = 'u'\ntable = 't'\n";
    for (job, fault) in [
        (format!("{mysql}mode = '${{mode}}'\nload_data = '${{fast:-true}}'\ntimeout = 5\npre_sql = 'DO 0'"), ""),
        (format!("{mysql}mode = 'append'"), ".writer.mode"),
        (format!("{mysql}round = 'perhaps'"), ".writer.round"),
        (format!("{mysql}delimiter = ','"), ".writer.delimiter"),
        (format!("{mysql}shards = [{{ mode = 'insert' }}]"), ".writer.shards[0].mode"),
        ("[writer]\nplugin = 'mysql'\nshards = [{ url = 'u', table = 't' }]".into(), ""),
        ("[writer]\nplugin = 'mysql'\ntable = 't'".into(), ".writer.url"),
        ("[writer]\nplugin = 'orc'\npath = 'p'\ncompression = 'gzip'".into(), ".writer.compression"),
        ("[writer]\nplugin = 'print'\nformat = 'text'\ncompression = 'gzip'".into(), ""),
        ("[reader]\nplugin = 'hive'\nformat = 'mine.wasm'\nanything = 1".into(), ""),
        ("[reader]\nplugin = 'mine.wasm'\nanything = 1".into(), ""),
        ("[[transformer]]\nplugin = 'map'\nselect = 'id'".into(), ".transformer[0].select"),
        ("[settings]\nchannels = 0".into(), ".settings.channels"),
        ("[setting]".into(), ".setting"),
    ] {
        let found = complaints(&parse(&job));
        assert_eq!(
            String::from_iter(found.iter().map(|one| one.split(':').next().unwrap())),
            fault,
            "{job}: {found:?}"
        );
    }
}
