//! The plugin's keys in `[[transformer]]`.

use rowferry_casts::Formats;
use rowferry_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The columns to read, as in DataX's file readers. By default, the input's columns as they are.
    pub columns: Option<Vec<ColumnEntry>>,
    /// Reads every column of the input as a string.
    pub as_text: bool,
    /// Text that means NULL in a column that is read with a type.
    pub null: Option<String>,
    /// DataX's transformers, applied in order.
    pub steps: Vec<StepEntry>,
    /// The name and type of each column, such as "id bigint", converted as by DataX's hdfswriter.
    pub output: Option<Vec<String>>,
    /// Gives every value as DataX's text.
    pub output_text: Option<OutputText>,
    /// How dates convert to and from text.
    pub formats: Formats,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ColumnEntry {
    /// The position of an input column, from 0. One past them all is NULL.
    pub index: Option<Scalar>,
    /// The name of an input column.
    pub name: Option<String>,
    /// A constant.
    pub value: Option<Scalar>,
    /// string, long, double, decimal, boolean, date or bytes. By default, the input's.
    pub r#type: Option<String>,
    /// The Java pattern of a date.
    pub format: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepEntry {
    /// dx_substr, dx_pad, dx_replace, dx_digest or dx_filter.
    pub name: String,
    /// The position of its column, from 0.
    pub column: Scalar,
    /// Its parameters.
    #[serde(default)]
    pub paras: Vec<Scalar>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputText {
    /// The Java pattern of all dates. By default, those of `formats`.
    pub date_format: Option<String>,
    /// How bytes are shown.
    pub bytes: BytesAs,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BytesAs {
    #[default]
    Text,
    Base64,
}

/// Text, a number or a boolean, taken as its text.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(inline)]
pub struct Scalar(pub String);

impl TryFrom<serde_json::Value> for Scalar {
    type Error = &'static str;

    fn try_from(json: serde_json::Value) -> Result<Self, Self::Error> {
        match json {
            serde_json::Value::String(text) => Ok(Self(text)),
            serde_json::Value::Number(_) | serde_json::Value::Bool(_) => Ok(Self(json.to_string())),
            _ => Err("expected text, a number or a boolean"),
        }
    }
}

impl Scalar {
    pub fn position(&self) -> Result<usize> {
        let position = self.0.trim().parse::<u32>().map(|position| position as usize);
        position.map_err(|_| Error::new(format!("{:?} is not the position of a column; they count from 0", self.0)))
    }
}
