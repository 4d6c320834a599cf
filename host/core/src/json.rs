//! Small helpers for reading JSON values, and for writing JSON text by hand where its spelling must stay.

use rowferry_columns::write_json_string;
use serde_json::Value;

/// Nothing if it is no object.
pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// One string, or those of a list.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

pub fn json_string(text: &str) -> String {
    let mut json = String::new();
    write_json_string(text, &mut json);
    json
}

pub fn json_or_null(text: &Option<String>) -> String {
    text.as_deref().map_or("null".to_owned(), json_string)
}
