//! The plugin's keys in `[writer]`.

use rowferry_casts::{Formats, ReadFrom};

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Lets numbers and fractions of a second round to fit their column, and counts them. Text is
    /// never cut, and a value out of range is still rejected.
    pub round: bool,
    /// With "datax", each column takes values as it did from DataX's mysqlwriter. That includes `round`.
    pub conversions: Conversions,
    /// With DataX's conversions: empty text is NULL in a numeric column other than TINYINT. By default, true.
    pub empty_as_null: Option<bool>,
    /// With DataX's conversions: how dates convert to and from text.
    pub formats: Option<Formats>,
    /// With DataX's conversions: whether its reader was that of "mysql" (the default) or of "files", which
    /// spell numbers otherwise, and cut the fractions of a second that a column has no room for.
    pub read_from: Option<ReadFrom>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Conversions {
    #[default]
    Exact,
    Datax,
}
