//! The plugin's keys in a job.

use std::str::FromStr;

use rowferry_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many rows each split has. By default 100.
    pub rows: Option<Scalar>,
    /// How many splits there are, to be read side by side. By default 1.
    pub splits: Option<Scalar>,
    /// A number that gives the same rows in every run. By default each run has its own.
    pub seed: Option<Scalar>,
    /// What each row has. By default an id and five columns of common types.
    pub columns: Option<Vec<ColumnSettings>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnSettings {
    /// What transforms and the writer know the column by.
    pub name: String,
    /// In Hive's spelling. By default `string`.
    #[serde(rename = "type")]
    pub data_type: Option<String>,
    /// The value of every row.
    pub value: Option<Scalar>,
    /// Values that are all as likely.
    pub choices: Option<Vec<Scalar>>,
    /// The least value, or for text and binary the least length.
    pub min: Option<Scalar>,
    /// The greatest value, or for text and binary the greatest length.
    pub max: Option<Scalar>,
    /// The first value of a sequence that runs through all the splits.
    pub start: Option<Scalar>,
    /// What each row adds to the sequence: a number, or days for dates and seconds for times. By default 1.
    pub step: Option<Scalar>,
    /// The chance that a boolean is true, from 0 to 1. By default 0.5.
    pub odds: Option<Scalar>,
    /// The chance of NULL, from 0 to 1. By default 0.
    pub nulls: Option<Scalar>,
}

/// Any of these counts by its text, so that a variable can stand for it.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, a number, true or false; put a date in quotes")]
pub enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Boolean(bool),
}

impl Scalar {
    /// Whether it has come through a double, with more digits than one is sure to keep.
    pub fn may_be_rounded(&self) -> bool {
        let Self::Number(number) = self else { return false };
        let float = number.as_f64().filter(|_| number.is_f64());
        float.is_some_and(|float| format!("{float:.*e}", f64::DIGITS as usize - 1).parse() != Ok(float))
    }

    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Boolean(bit) => bit.to_string(),
        }
    }
}

/// The number that a key holds, if the job has the key.
pub fn number<T: FromStr + PartialOrd + std::fmt::Display>(
    key: &str,
    scalar: &Option<Scalar>,
    range: std::ops::RangeInclusive<T>,
) -> Result<Option<T>> {
    let Some(text) = scalar.as_ref().map(Scalar::text) else { return Ok(None) };
    text.trim().parse().ok().filter(|number| range.contains(number)).map(Some).ok_or_else(|| {
        let (least, most) = range.into_inner();
        Error::new(format!("{key} must be a number from {least} to {most}, not {text:?}")).at_setting(key)
    })
}
