//! The reference page, in Markdown.

use rowferry_core::json::{members, strings};
use rowferry_core::metrics::plugins::Kind;
use serde_json::Value;

use super::group::Group;
use super::job_keys::{JobKeys, Variant, groups_of};

const INTRODUCTION: &str = "\
<!-- Made by `rowferry schema --into docs/reference`, from the doc comments of the types that read the keys. -->

# Reference

Every key of [a job](../guide/jobs.md), in short. A size is written `\"512MiB\"`, a time `\"30s\"` and a share `\"0.1%\"`. A string
may hold [variables](../guide/jobs.md#variables), and may stand for a number or a switch.

| Section | `plugin` | Takes the keys of |
|---|---|---|
";

/// How a key's doc comment starts its last sentence, if that tells the default.
const DEFAULT_MARKS: [&str; 3] = ["Default: ", "By default, ", "By default "];

pub fn page(job: &JobKeys) -> String {
    let kinds = [Kind::Reader, Kind::Transformer, Kind::Writer];
    let variants = Vec::from_iter(kinds.into_iter().flat_map(|kind| job.variants_of(kind)));
    let index = String::from_iter(variants.iter().map(|variant| entry(variant)));
    let groups = [&job.top, &job.settings].into_iter().chain(groups_of(variants));
    format!("{INTRODUCTION}{index}{}", String::from_iter(groups.map(table)))
}

fn entry(variant: &Variant) -> String {
    let link = |group: &Group| format!("[{}](#{})", group.title, group.title.to_lowercase().replace(' ', "-"));
    let links = Vec::from_iter(variant.groups.iter().map(link)).join(", ");
    let [noun, heading] = variant.kind.names();
    let more = if variant.formats.is_empty() { String::new() } else { format!(", and the format's {noun}") };
    format!("| `{heading}` | `{}` | {links}{more} |\n", variant.name)
}

fn table(group: &Group) -> String {
    let page =
        group.page.map(|link| format!("Explained in [{}](../{link}).\n\n", link.split('#').next().unwrap_or(link)));
    let page = page.unwrap_or_default();
    let rows = group.keys.iter().map(|(key, schema)| rows(key, schema, group.required.contains(key)));
    let rows = String::from_iter(rows);
    format!("\n## {}\n\n{page}| Key | Value | Default | Meaning |\n|---|---|---|---|\n{rows}", group.title)
}

/// That of a key, and those of the keys within it.
fn rows(path: &str, schema: &Value, is_required: bool) -> String {
    let description = schema["description"].as_str().unwrap_or_default();
    let (meaning, default) = match DEFAULT_MARKS.iter().find_map(|mark| description.split_once(mark)) {
        Some((meaning, default)) => (meaning, default.to_owned()),
        None if is_required => (description, "required".to_owned()),
        None if schema["default"].is_boolean() => (description, format!("`{}`", schema["default"])),
        None => (description, String::new()),
    };
    let cells = [format!("`{path}`"), kind_of_value(schema), default, meaning.to_owned()];
    let cells = cells.map(|cell| cell.trim().trim_end_matches('.').replace('|', r"\|"));
    let mut text = format!("| {} |\n", cells.join(" | "));

    let (table, joint) = if schema["items"].is_object() { (&schema["items"], "[].") } else { (schema, ".") };
    // A shard's keys are those of its section.
    for (key, inner) in members(&table["properties"]).filter(|_| path != "shards") {
        text += &rows(&format!("{path}{joint}{key}"), inner, strings(&table["required"]).any(|one| one == key));
    }
    text
}

/// In the words of the manual.
pub fn kind_of_value(schema: &Value) -> String {
    let in_toml = |name| match name {
        "array" => "list",
        "object" => "table",
        "boolean" => "switch",
        other => other,
    };
    match (schema["title"].as_str(), &schema["enum"], &schema["anyOf"]) {
        (Some(title), ..) => title.to_owned(),
        (_, Value::Array(all), _) => Vec::from_iter(all.iter().map(|one| format!("`{one}`"))).join(", "),
        (_, _, Value::Array(choices)) => Vec::from_iter(choices.iter().map(kind_of_value)).join(" or "),
        _ if schema["type"].is_null() => "any".to_owned(),
        _ => Vec::from_iter(strings(&schema["type"]).map(in_toml)).join(" or "),
    }
}
