//! What all kinds of plugin share.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Named text values. Ignore the names that you do not know.
pub type Properties = Vec<(String, String)>;

/// A plugin's keys in the job: a struct that derives `Deserialize` and `JsonSchema`.
///
/// The host refuses a key that is not one of its fields, and the fields' doc comments become the
/// plugin's reference.
pub trait Settings: DeserializeOwned + JsonSchema {}

impl<T: DeserializeOwned + JsonSchema> Settings for T {}

/// Reads settings from JSON, as the SDK does before it calls `open`.
pub fn parse_settings<S: Settings>(json: &str) -> Result<S> {
    // Through a value, since positions in the JSON text would mean nothing to the job's author.
    serde_path_to_error::deserialize(serde_json::from_str::<serde_json::Value>(json)?).map_err(|error| {
        let message = Error::new(error.inner());
        if error.path().iter().len() == 0 { message } else { message.at_setting(error.path().to_string()) }
    })
}

/// A setting that the job gives as a path. The host reads the file, which needs no grant.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "text-file"))]
#[non_exhaustive]
pub struct TextFile {
    /// The path as the job spells it.
    pub name: String,
    /// What the file holds.
    pub text: String,
}

/// What a plugin knows of the run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Context {
    /// The job's time zone, for [`zones`](crate::zones).
    pub time_zone: String,
    /// When the run began, in seconds since 1970 UTC: the clock to use.
    pub started_at: i64,
    /// The randomness to use.
    pub seed: u64,
    /// The most rows that a batch should have.
    pub batch_rows: usize,
    /// The size that a batch should stay under. A single row may be larger.
    pub batch_bytes: usize,
    /// Whether the job hides some columns. Then put no value into a message.
    pub has_sensitive: bool,
    /// Whether the job or the site file states `time_zone`. If not, do not take it for the zone of another system.
    pub is_time_zone_stated: bool,
    /// How many bytes an instance may hold in all. Size caches and read-ahead by it.
    pub memory: u64,
}

/// A context for a plugin's own tests.
impl Default for Context {
    fn default() -> Self {
        Self {
            time_zone: "UTC".into(),
            started_at: 0,
            seed: 0,
            batch_rows: 4096,
            batch_bytes: 2 << 20,
            has_sensitive: false,
            is_time_zone_stated: false,
            memory: 512 << 20,
        }
    }
}

/// A row that cannot go on. List them by rising row, each row once.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reject {
    /// Its index in the batch.
    pub row: usize,
    /// Why, and what to do about it. Leave the value out of it, so that the host can hide the value.
    pub reason: String,
    /// The column at fault.
    pub column: Option<String>,
    /// The offending value as text.
    pub value: Option<String>,
}

impl Reject {
    /// Rejects the row at that index.
    pub fn new(row: usize, reason: impl Into<String>) -> Self {
        Self { row, reason: reason.into(), column: None, value: None }
    }

    /// Names the column at fault.
    pub fn in_column(self, column: impl Into<String>) -> Self {
        Self { column: Some(column.into()), ..self }
    }

    /// Gives the offending value, for example from [`Value::abridged`](crate::Value::abridged).
    pub fn with_value(self, value: impl Into<String>) -> Self {
        Self { value: Some(value.into()), ..self }
    }
}
