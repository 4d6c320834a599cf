//! As much of JSON Schema as the job's uses. A validator from a crate would be a large build for that.

use serde_json::Value;

/// Each starts with the path of the value at fault, and a colon.
pub fn faults(root: &Value, schema: &Value, value: &Value, path: &str) -> Vec<String> {
    let here = |schema: &Value| faults(root, schema, value, path);
    let unless = |holds: bool, rule: &Value| Vec::from_iter((!holds).then(|| format!("{path}: {value} fails {rule}")));
    let list = |rule: &Value| rule.as_array().cloned().unwrap_or_else(|| vec![rule.clone()]);
    let members = || value.as_object().into_iter().flatten();
    let within = |rule: &Value, key: &str| faults(root, rule, &value[key], &format!("{path}.{key}"));
    let Some(keywords) = schema.as_object() else {
        return Vec::from_iter((*schema == false).then(|| format!("{path}: no such key")));
    };
    let judge = |(keyword, rule): (&String, &Value)| match keyword.as_str() {
        "$schema" | "title" | "description" | "default" | "definitions" | "then" | "else" => Vec::new(),
        "$ref" => here(root.pointer(&rule.as_str().unwrap()[1..]).unwrap()),
        "if" => here(&schema[if here(rule).is_empty() { "then" } else { "else" }]),
        "anyOf" => unless(list(rule).iter().any(|choice| here(choice).is_empty()), rule),
        "enum" => unless(list(rule).contains(value), rule),
        "type" => unless(list(rule).iter().any(|name| is_of_type(value, name.as_str().unwrap())), rule),
        "minimum" => unless(!value.is_number() || value.as_f64() >= rule.as_f64(), rule),
        "maximum" => unless(!value.is_number() || value.as_f64() <= rule.as_f64(), rule),
        "pattern" => unless(value.as_str().is_none_or(|text| fits(text, rule.as_str().unwrap())), rule),
        "required" => (list(rule).iter().filter_map(Value::as_str))
            .filter(|key| value.is_object() && value.get(key).is_none())
            .map(|key| format!("{path}.{key}: missing"))
            .collect(),
        "properties" => members().flat_map(|(key, _)| within(&rule[key], key)).collect(),
        "additionalProperties" => members()
            .filter(|(key, _)| schema["properties"].get(key).is_none())
            .flat_map(|(key, _)| within(rule, key))
            .collect(),
        "items" => (value.as_array().into_iter().flatten().enumerate())
            .flat_map(|(index, item)| faults(root, rule, item, &format!("{path}[{index}]")))
            .collect(),
        other => panic!("the keyword {other} is not known here"),
    };
    keywords.iter().flat_map(judge).collect()
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match name {
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        other => panic!("TOML has no {other}"),
    }
}

/// Each pattern takes a variable, and perhaps a switch or a number in quotes.
fn fits(text: &str, pattern: &str) -> bool {
    text.contains("${")
        || pattern.contains("true|false") && text.parse::<bool>().is_ok()
        || pattern.contains("[0-9") && text.parse::<f64>().is_ok()
}
