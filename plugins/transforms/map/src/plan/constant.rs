//! The values of `constants`.

use rowferry_sdk::{Column, DataType, Error, Result, Value};
use serde_json::Value as Json;

/// A TOML value, as a column of one row. It arrives as JSON: a date or time has become a string by then.
pub fn from_setting(setting: &Json) -> Result<Column> {
    let document = setting.to_string();
    let (data_type, value) = match setting {
        Json::Bool(bit) => (DataType::Boolean, Value::Boolean(*bit)),
        Json::String(text) => (DataType::Text, Value::Text(text)),
        Json::Array(_) | Json::Object(_) => (DataType::Json, Value::Json(&document)),
        Json::Number(number) => match (number.as_i64(), number.as_u64(), number.as_f64()) {
            (Some(signed), ..) => (DataType::Int64, Value::Int(signed)),
            (_, Some(unsigned), _) => (DataType::UInt64, Value::UInt(unsigned)),
            (.., Some(float)) => (DataType::Float64, Value::Float64(float)),
            _ => return Err(Error::new("this number is out of range")),
        },
        // TOML has no null, but JSON libraries make one of `nan` and `inf`.
        Json::Null => return Err(Error::new("a constant needs a value; for a null column, use \"NULL\" in `set`")),
    };
    Ok(Column::from_values(data_type, [value])?)
}
