//! The text of a new job. The user's words get into it only as values, and never into a comment.

use toml_writer::{ToTomlValue, TomlStringBuilder};

const REMARK_COLUMN: usize = 42;

#[derive(Default)]
pub struct JobText(pub String);

/// A TOML string that a job reads back as it is, with no variable in it.
pub fn text(value: &str) -> String {
    TomlStringBuilder::new(&value.replace("${", "$${")).as_basic().to_toml_value()
}

pub fn list(values: &[String]) -> String {
    format!("[{}]", Vec::from_iter(values.iter().map(|value| text(value.trim()))).join(", "))
}

impl JobText {
    pub fn comment(&mut self, words: &str) {
        self.0 += &format!("# {words}\n");
    }

    pub fn heading(&mut self, title: &str) {
        self.0 += &format!("\n{title}\n");
    }

    /// `value` is TOML.
    pub fn set(&mut self, key: &str, value: &str, remark: &str) {
        let line = format!("{key} = {value}");
        self.0 += &if remark.is_empty() { line + "\n" } else { format!("{line:REMARK_COLUMN$} # {remark}\n") };
    }

    /// A key that is commented out.
    pub fn suggest(&mut self, key: &str, value: &str, remark: &str) {
        self.set(&format!("# {key}"), value, remark);
    }
}
