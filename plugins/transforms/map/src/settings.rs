//! The plugin's keys in `[[transformer]]`.

use std::collections::BTreeMap;

/// Unlike a `BTreeMap`, it keeps the order in which the job lists its keys.
pub type Entries = serde_json::Map<String, serde_json::Value>;

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Columns to add, each with the one value that all its rows hold.
    pub constants: Entries,
    /// An SQL condition, such as "balance > 0". Only the rows for which it is true go on.
    #[schemars(extend("format" = "expression"))]
    pub filter: Option<String>,
    /// Columns to replace or add, each with an SQL expression such as "upper(city)".
    #[schemars(with = "BTreeMap<String, String>", extend("format" = "expression"))]
    pub set: Entries,
    /// New names for columns, as old = "new". Applied after `constants` and `set`.
    pub rename: BTreeMap<String, String>,
    /// The columns to keep, in this order and by their new names. By default, all.
    pub select: Option<Vec<String>>,
}
