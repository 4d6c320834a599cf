//! Has the plugins check their settings, with no file and no server: the source is taken to give text.

use std::collections::BTreeSet;

use rowferry_columns::{DataType, Field, MAX_FIELDS, Schema};
use rowferry_connectors::export::{Encoding, Folder};
use rowferry_connectors::files::Format;
use rowferry_core::connector::{Registry, RowPlugin, TargetColumn, TargetTable};
use rowferry_core::{CancelToken, Job, Result, Section};
use rowferry_sandbox::{Sandbox, SystemReader};
use serde_json::{Value, json};

use super::parse::variables::{filled_with, first_kept};
use super::translate::Translation;
use crate::registry::{self, Connectors, database_names};

/// Leaves out what cannot be checked yet. The entries of lists keep their places, and so their lines.
pub fn without_variables(mut translation: Translation) -> Translation {
    let has_variable = |value: &Value| first_kept(&value.to_string()).is_some();
    let Translation { reader, transformer, writer, settings, .. } = &mut translation;
    for section in [reader, writer, settings].into_iter().chain(transformer) {
        let is_generated = section.values.get("plugin").is_some_and(|plugin| plugin == "generate");
        for (key, value) in &mut section.values {
            let placeholder = |entry: &Value| match key.as_str() {
                "steps" => json!({ "name": "dx_filter", "column": entry["column"], "paras": ["=", "null"] }),
                _ if is_generated => json!({ "name": entry["name"], "value": "" }),
                _ => json!({ "index": 0, "type": entry["type"] }),
            };
            let is_path = ["path", "file"].contains(&key.as_str());
            match value {
                Value::Array(entries) if ["steps", "columns"].contains(&key.as_str()) => {
                    for entry in entries.iter_mut().filter(|entry| entry.is_object() && has_variable(entry)) {
                        *entry = placeholder(entry);
                    }
                }
                // `match_prefix` needs one.
                Value::String(text) if key == "file_name" => *text = filled_with(text, "x"),
                rows if key == "rows" && has_variable(rows) => *rows = 1.into(),
                // A cluster's name may be known only where the job runs.
                path if is_path && (has_variable(path) || path.to_string().contains("://")) => *path = "/any".into(),
                _ => {}
            }
        }
        section.values.retain(|key, value| !has_variable(value) && !key.starts_with("kerberos"));
    }
    translation
}

pub fn open_plugins(job: &Job) -> Result<()> {
    let connectors = Connectors(Sandbox::new(&job.settings, registry::catalog(&job.folder), &CancelToken::default())?);
    if !database_names().contains(&job.reader.plugin()?) {
        let plugin = connectors.reader(&job.reader)?;
        let opened = match plugin.interface().is_for_a_system() {
            true => SystemReader::open(&plugin, 0).map(drop),
            false => Format::new(plugin.clone(), None).map(drop),
        };
        opened.map_err(|cause| plugin.locate(cause))?;
    }
    let mut schema = vec![Field::new("c0", DataType::Text)];
    for section in &job.transformers {
        let (plugin, input) = (connectors.transformer(section, None)?, input_for(section));
        schema = plugin.open(0, &input, None).map_err(|cause| plugin.locate(cause))?.output;
    }
    open_writer(job, &connectors, &schema)
}

/// As many columns as the transformer asks for, under the names that it does.
fn input_for(transformer: &Section) -> Schema {
    let entries = |key| transformer.get(key).and_then(Value::as_array).into_iter().flatten();
    let reached = entries("steps").filter_map(|step| step["column"].as_u64()).max().unwrap_or(0) as usize;
    let count = match entries("output").count() {
        0 => reached.min(MAX_FIELDS - 1) + 1,
        listed => listed,
    };
    let named = entries("columns").filter_map(|column| column["name"].as_str().map(str::to_owned));
    let names = (0..count).map(|index| format!("_col{index}")).chain(BTreeSet::from_iter(named));
    names.map(|name| Field::new(name, DataType::Text)).collect()
}

fn open_writer(job: &Job, connectors: &Connectors, input: &Schema) -> Result<()> {
    let section = job.writer()?;
    let name = section.plugin()?;
    match database_names().into_iter().find(|database| *database == name) {
        _ if name == "print" => connectors.target(job, section).map(drop),
        Some(database) => {
            let (plugin, input) = (connectors.writer(section)?, vec![Field::new("c0", DataType::Text)]);
            let column =
                TargetColumn { name: "c0".into(), sql_type: "int".into(), nullable: true, properties: Vec::new() };
            let table = TargetTable { name: String::new(), database, columns: vec![column] };
            plugin.open(0, &input, Some(&table)).map(drop).map_err(|cause| plugin.locate(cause))
        }
        None => {
            // A header has to match the columns, whose number only the source may tell.
            let field = |index| Field::new(format!("c{index}"), DataType::Text);
            let titles = section.get("header").and_then(Value::as_array);
            let titled = titles.map(|all| Schema::from_iter((0..all.len()).map(field)));
            let plugin = connectors.writer(section)?;
            Folder::new(job, section, plugin.clone())?;
            Encoding::new(plugin, titled.as_ref().unwrap_or(input), job.settings.zone()?).map(drop)
        }
    }
}
