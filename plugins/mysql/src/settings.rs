//! The plugin's keys in `[writer]`.

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Lets numbers and fractions of a second round to fit their column, and counts them. Text is
    /// never cut, and a value out of range is still rejected.
    pub round: bool,
}
