//! The plugin's keys in `[[transformer]]`.

use rowferry_sdk::{Error, Field, Result, Schema, TextFile};
use serde_json::Value as Json;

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
        fn is_whole(value: &Json) -> bool {
            match value {
                Json::Array(items) => items.iter().all(is_whole),
                Json::Object(members) => members.values().all(is_whole),
                other => !other.is_null(),
            }
        }
        // TOML has no null, but JSON libraries make one of `nan` and `inf`.
        let lost =
            || Error::new("nan and inf cannot be passed; write NaN or Infinity in the script").at_setting("params");
        if self.params.values().all(is_whole) { Ok(&self.params) } else { Err(lost()) }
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
