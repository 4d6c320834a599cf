//! The plugin's keys in `[[transformer]]`.

use rowferry_sdk::{Error, Field, Result, Schema, TextFile};
use serde_json::Value as Json;

use crate::values::MAX_SAFE_INTEGER;

pub type Params = serde_json::Map<String, Json>;

#[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The body of a function of `row`. It returns the row, null to drop it, or an array of rows.
    #[schemars(extend("format" = "verbatim"))]
    code: Option<String>,
    /// A file that holds that body, in place of `code`.
    file: Option<TextFile>,
    /// Columns that the script adds, or gives another type, as "name type".
    columns: Vec<String>,
    /// Values for the script, which sees them as `params`.
    params: Params,
}

pub struct Source<'a> {
    pub body: &'a str,
    /// For messages.
    pub name: &'a str,
    pub setting: &'static str,
}

impl Settings {
    pub fn source(&self) -> Result<Source<'_>> {
        match (&self.code, &self.file) {
            (Some(body), None) => Ok(Source { body, name: "the script", setting: "code" }),
            (None, Some(file)) => Ok(Source { body: &file.text, name: &file.name, setting: "file" }),
            _ => Err(Error::new("give the script as either `code` or `file`")),
        }
    }

    pub fn params(&self) -> Result<&Params> {
        fn is_exact(value: &Json) -> bool {
            match value {
                Json::Array(items) => items.iter().all(is_exact),
                Json::Object(members) => members.values().all(is_exact),
                other => other.as_i64().is_none_or(|number| number.unsigned_abs() <= MAX_SAFE_INTEGER),
            }
        }
        let inexact = || Error::new("an integer beyond 2^53 would lose digits; put it in quotes").at_setting("params");
        if self.params.values().all(is_exact) { Ok(&self.params) } else { Err(inexact()) }
    }

    pub fn output(&self, input: &Schema) -> Result<Schema> {
        let (mut output, mut declared) = (input.clone(), Vec::<Field>::new());
        for (index, spelling) in self.columns.iter().enumerate() {
            let at = |error: Error| error.at_setting(format!("columns[{index}]"));
            let field: Field =
                spelling.parse().map_err(|cause| at(Error::from(cause).within(format!("{spelling:?}"))))?;
            if declared.iter().any(|other| other.is_named(&field.name)) {
                return Err(at(Error::new(format!("column \"{}\" is declared twice; remove one", field.name))));
            }
            match output.iter_mut().find(|other| other.is_named(&field.name)) {
                Some(existing) => existing.data_type = field.data_type.clone(),
                None => output.push(field.clone()),
            }
            declared.push(field);
        }
        Ok(output)
    }
}
