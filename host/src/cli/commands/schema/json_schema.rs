//! The job file's JSON Schema, in draft 7, which editors know best.

use rowferry_core::json::{members, strings};
use rowferry_core::metrics::plugins::Kind;
use serde_json::{Map, Value, json};

use super::group::Group;
use super::job_keys::{JobKeys, Variant, groups_of};

const VARIABLE: &str = r"\$\{";

pub fn schema(all: &JobKeys) -> Value {
    let closed = |group: &Group| json!({"type": "object", "properties": keys(group), "additionalProperties": false});
    let mut job = closed(&all.top);
    job["properties"]["reader"] = section(all, Kind::Reader, "Where the rows come from.");
    job["properties"]["transformer"] = json!({
        "description": "What is done to the rows, in order.",
        "type": "array",
        "items": section(all, Kind::Transformer, "One step."),
    });
    job["properties"]["writer"] = section(all, Kind::Writer, "Where the rows go.");
    job["properties"]["settings"] = closed(&all.settings);
    let groups = groups_of(&all.variants).into_iter();
    job["definitions"] = groups.map(|group| (name(group), json!({"properties": keys(group)}))).collect();

    let head = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "A rowferry job"});
    members(&head).chain(members(&job)).map(|(keyword, value)| (keyword.clone(), value.clone())).collect()
}

/// A chain of conditions on `plugin` validates the keys, so that an error names the one at fault. Taplo
/// does not look into conditions to complete, so an `anyOf` that always holds offers it the groups.
fn section(all: &JobKeys, kind: Kind, meaning: &str) -> Value {
    let variants = Vec::from_iter(all.variants_of(kind));
    let names = Vec::from_iter(variants.iter().map(|variant| &variant.name));
    let offers = groups_of(variants.iter().copied()).into_iter().map(|group| json!({"$ref": path(group)}));
    let branch = |others, variant: &&Variant| json!({"if": condition(variant), "then": rules(variant), "else": others});
    let mut section = variants.iter().rfold(json!({}), branch);
    section["description"] = meaning.into();
    section["type"] = "object".into();
    section["required"] = json!(["plugin"]);
    section["properties"] = json!({"plugin": {
        "description": "A bundled or installed plugin, or the path of a `.wasm` file. It says what the other keys are.",
        "anyOf": [{"enum": names}, {"type": "string"}],
    }});
    section["anyOf"] = offers.chain([json!({})]).collect();
    section
}

fn condition(variant: &Variant) -> Value {
    let mut condition = json!({"required": ["plugin"], "properties": {"plugin": {"enum": [variant.name]}}});
    if !variant.formats.is_empty() {
        // Another format has keys that are not known here.
        let known = Vec::from_iter(variant.formats.iter().map(|(name, _)| name));
        condition["properties"]["format"] = json!({"enum": known});
    }
    condition
}

fn rules(variant: &Variant) -> Value {
    let reference = |group: &Group, key: &str| json!({"$ref": format!("{}/properties/{}", path(group), escaped(key))});
    let mut keys = Map::from_iter([("plugin".to_owned(), json!({}))]);
    for (group, key) in variant.groups.iter().flat_map(|group| group.keys.keys().map(move |key| (group, key))) {
        keys.entry(key).or_insert_with(|| reference(group, key));
    }
    let formats = || variant.formats.iter().map(|(_, group)| group);
    for key in formats().flat_map(|group| group.keys.keys()) {
        let takers = formats().filter(|group| group.keys.contains_key(key));
        keys.entry(key).or_insert_with(|| json!({"anyOf": Vec::from_iter(takers.map(|group| reference(group, key)))}));
    }
    let mut required = Vec::from_iter(variant.groups.iter().flat_map(|group| &group.required));
    required.sort();
    required.dedup();
    if keys.contains_key("shards") {
        // Each shard may have them in the section's place.
        let unless_sharded = json!({"required": required});
        json!({"properties": keys, "additionalProperties": false, "if": {"required": ["shards"]}, "else": unless_sharded})
    } else {
        json!({"properties": keys, "additionalProperties": false, "required": required})
    }
}

fn name(group: &Group) -> String {
    group.title.replace(' ', "-")
}

fn path(group: &Group) -> String {
    format!("#/definitions/{}", escaped(&name(group)))
}

/// As a part of a JSON pointer in a URL.
fn escaped(part: &str) -> String {
    let part = part.replace('~', "~0").replace('/', "~1");
    url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20")
}

/// Each says whose it is, since an editor may offer those of all plugins.
fn keys(group: &Group) -> Map<String, Value> {
    let key = |(key, schema): (&String, &Value)| {
        let mut schema = taking_variables(schema);
        let meaning = schema["description"].as_str().unwrap_or_default();
        schema["description"] = format!("{}: {meaning}", group.title).into();
        (key.clone(), schema)
    };
    group.keys.iter().map(key).collect()
}

/// Variables are filled into strings, so a number, a switch or one of a few words may be such a string.
fn taking_variables(schema: &Value) -> Value {
    let Some(mut keywords) = schema.as_object().cloned() else { return schema.clone() };
    // An editor would show it in place of the description.
    keywords.shift_remove("title");
    for (keyword, value) in &mut keywords {
        match keyword.as_str() {
            "properties" => *value = members(value).map(|(key, own)| (key.clone(), taking_variables(own))).collect(),
            "items" | "additionalProperties" => *value = taking_variables(value),
            _ => {}
        }
    }
    let types = Vec::from_iter(strings(&schema["type"]));
    let spellings = [("boolean", "true|false"), ("integer", "-?[0-9]+"), ("number", "-?[0-9.]+")];
    let spellings = Vec::from_iter(spellings.iter().filter(|(name, _)| types.contains(name)).map(|(_, text)| *text));
    if let Some(choices) = keywords.shift_remove("enum") {
        keywords.insert("anyOf".to_owned(), json!([{"enum": choices}, {"type": "string", "pattern": VARIABLE}]));
    } else if !spellings.is_empty() && !types.contains(&"string") && !keywords.contains_key("anyOf") {
        keywords.insert("type".to_owned(), json!([types, vec!["string"]].concat()));
        keywords.insert("pattern".to_owned(), format!("^({})$|{VARIABLE}", spellings.join("|")).into());
    }
    keywords.into()
}
