//! A value that every row of a column holds.

use rowferry_sdk::{Column, DataType, Error, Result, Value};
use serde_json::Value as Json;

/// Held as a column of one row, since a [`Value`] only borrows.
#[derive(Debug, Clone)]
pub struct Constant(Column);

impl Constant {
    pub fn new(data_type: DataType, value: Value<'_>) -> Result<Self> {
        Ok(Self(Column::from_values(data_type, [value])?))
    }

    /// A null as text, the one type that goes into a column of any other.
    pub fn null() -> Result<Self> {
        Self::new(DataType::Text, Value::Null)
    }

    /// A TOML value, which arrives as JSON: a date or time has become a string by then.
    pub fn from_setting(setting: &Json) -> Result<Self> {
        match setting {
            Json::Bool(bit) => Self::new(DataType::Boolean, Value::Boolean(*bit)),
            Json::String(text) => Self::new(DataType::Text, Value::Text(text)),
            Json::Array(_) | Json::Object(_) => Self::new(DataType::Json, Value::Json(&setting.to_string())),
            Json::Number(number) => match (number.as_i64(), number.as_u64(), number.as_f64()) {
                (Some(signed), ..) => Self::new(DataType::Int64, Value::Int(signed)),
                (_, Some(unsigned), _) => Self::new(DataType::UInt64, Value::UInt(unsigned)),
                (.., Some(float)) => Self::new(DataType::Float64, Value::Float64(float)),
                _ => Err(Error::new("this number is out of range")),
            },
            // TOML has no null, but JSON libraries make one of `nan` and `inf`.
            Json::Null => Err(Error::new("a constant needs a value; for a null column, use \"NULL\" in `set`")),
        }
    }

    pub fn data_type(&self) -> &DataType {
        self.0.data_type()
    }

    pub fn repeat(&self, rows: usize) -> Result<Column> {
        Ok(Column::repeat(self.data_type().clone(), &self.0.get(0), rows)?)
    }
}
