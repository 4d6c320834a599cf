//! The keys of one type, each with a schema that stands alone and speaks of TOML.

use rowferry_core::json::{members, strings};
use rowferry_sandbox::Plugin;
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

/// A plugin's types may refer to themselves.
const MAX_REFERENCES: usize = 4;
const KEYWORDS: [&str; 9] =
    ["title", "description", "type", "enum", "const", "default", "minimum", "maximum", "required"];

#[derive(Clone)]
pub struct Group {
    pub title: String,
    /// The page of the manual that explains it.
    pub page: Option<&'static str>,
    pub keys: Map<String, Value>,
    pub required: Vec<String>,
}

impl Group {
    pub fn of<T: JsonSchema>(title: &str, page: &'static str) -> Self {
        Self::new(title, Some(page), schemars::schema_for!(T).as_value())
    }

    pub fn of_plugin(title: &str, page: Option<&'static str>, plugin: &Plugin) -> Self {
        let about = &plugin.about;
        let schema = json!({"properties": about.settings, "required": about.required, "$defs": about.definitions});
        Self::new(title, page, &schema)
    }

    fn new(title: &str, page: Option<&'static str>, root: &Value) -> Self {
        let keys = members(&root["properties"]).map(|(key, schema)| (key.clone(), simplify(schema, root, 0))).collect();
        let required = strings(&root["required"]).map(str::to_owned).collect();
        Self { title: title.to_owned(), page, keys, required }
    }

    pub fn and<T: JsonSchema>(mut self) -> Self {
        let more = Self::of::<T>("", "");
        self.keys.extend(more.keys);
        self.required.extend(more.required);
        self
    }

    pub fn with(mut self, key: &str, schema: Value) -> Self {
        self.keys.insert(key.to_owned(), schema);
        self
    }
}

/// Follows references, drops the null that TOML lacks, and makes one `enum` of a choice between words.
fn simplify(schema: &Value, root: &Value, references: usize) -> Value {
    let inner = |schema: &Value| simplify(schema, root, references);
    let named = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).into_iter().flatten();
    let mut choices = Vec::from_iter(choices.filter(|choice| choice["type"] != "null").map(inner));
    let mut simple = match named.filter(|_| references < MAX_REFERENCES) {
        Some(named) => simplify(named, root, references + 1),
        None if choices.len() <= 1 => choices.pop().unwrap_or_else(|| json!({})),
        None if choices.iter().all(|choice| choice["enum"].is_array() && choice["type"] == "string") => {
            let words = Vec::from_iter(choices.iter().flat_map(|choice| strings(&choice["enum"])));
            json!({"type": "string", "enum": words})
        }
        None => json!({"anyOf": choices}),
    };
    for (keyword, value) in members(schema).filter(|(_, value)| !value.is_null()) {
        let (keyword, value) = match (keyword.as_str(), value) {
            ("const", _) => ("enum", json!([value])),
            ("enum", Value::Array(all)) => ("enum", all.iter().filter(|one| !one.is_null()).cloned().collect()),
            ("type", _) => match &Vec::from_iter(strings(value).filter(|name| *name != "null"))[..] {
                [one] => ("type", json!(one)),
                several => ("type", json!(several)),
            },
            ("description", Value::String(text)) => ("description", text.replace('\n', " ").into()),
            ("properties", _) => ("properties", members(value).map(|(key, own)| (key.clone(), inner(own))).collect()),
            (keyword @ "additionalProperties", Value::Bool(_)) => (keyword, value.clone()),
            (keyword @ ("items" | "additionalProperties"), _) => (keyword, inner(value)),
            (keyword, _) if KEYWORDS.contains(&keyword) => (keyword, value.clone()),
            _ => continue,
        };
        simple[keyword] = value;
    }
    simple
}
