//! A translated job as TOML for people to keep.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use super::parse::variables::{Piece, kept, name_of, pieces};
use super::translate::Translation;

const WIDTH: usize = 100;
const INDENT: &str = "    ";
/// In the names of keys and of Hadoop's properties.
const SECRET_WORDS: [&str; 7] = ["passw", "pwd", "secret", "token", "key", "credential", ".sas."];
/// They hold one of those words, and only say where a secret is.
const PLACE_WORDS: [&str; 2] = ["keytab", "provider"];

/// `notes` become comments.
pub fn write(original: &str, translation: Translation, notes: impl Iterator<Item = String>) -> String {
    let Translation { reader, transformer, writer, settings, .. } = translation;
    let titles = ["[reader]", "[[transformer]]", "[writer]", "[settings]"];
    let mut job = Writer::default();
    for (title, section) in titles.into_iter().zip([Some(reader), transformer, Some(writer), Some(settings)]) {
        let Some(mut values) = section.map(|section| section.values).filter(|values| !values.is_empty()) else {
            continue;
        };
        job.hide_secrets(&mut values, &title.trim_matches(['[', ']']).to_uppercase());
        job.section(title, &values);
    }

    let listed = |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(", ");
    let mut comments = vec![format!("Converted from the DataX job {original}.")];
    if !job.secrets.is_empty() {
        comments.push(format!("Passwords are left out. Set them in the environment: {}.", listed(&job.secrets)));
    }
    let variables = &job.variables - &job.secrets;
    if !variables.is_empty() {
        comments.push(format!("Variables: {}.", listed(&variables)));
        comments.push("Unlike in DataX, each must be set, and in SQL it stands for a value or a name.".to_owned());
    }
    if job.pastes {
        comments.push("But ${name:sql} is pasted as it is, so that it can hold a list with its quotes.".to_owned());
    }
    comments.extend(BTreeSet::from_iter(notes));
    String::from_iter(comments.iter().map(|text| format!("# {}\n", text.replace(char::is_control, " ")))) + &job.text
}

#[derive(Default)]
struct Writer {
    text: String,
    variables: BTreeSet<String>,
    secrets: BTreeSet<String>,
    /// Whether any variable is pasted as SQL.
    pastes: bool,
}

impl Writer {
    /// Puts a variable in the place of each password that is not one already.
    fn hide_secrets(&mut self, table: &mut Map<String, Value>, prefix: &str) {
        for (key, value) in table {
            let holds = |words: &[&str]| words.iter().any(|word| key.to_lowercase().contains(word));
            let is_secret = holds(&SECRET_WORDS) && !holds(&PLACE_WORDS);
            match value {
                Value::Object(inner) => self.hide_secrets(inner, prefix),
                Value::String(text) if is_secret && !is_a_variable(text) => {
                    let name = format!("{prefix}_{}", key.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_"));
                    *text = kept(&name);
                    self.secrets.insert(name);
                }
                _ => {}
            }
        }
    }

    fn section(&mut self, title: &str, values: &Map<String, Value>) {
        self.text += &format!("\n{title}\n");
        for (key, value) in values.iter().filter(|(key, _)| *key != "hadoop") {
            let (key, inline) = (key.to_toml_key(), self.inline(value));
            let spelling = match value {
                Value::Array(items) if format!("{key} = {inline}").chars().count() > WIDTH => self.in_lines(items),
                _ => inline,
            };
            self.text += &format!("{key} = {spelling}\n");
        }
        if let Some(Value::Object(properties)) = values.get("hadoop") {
            self.section(&title.replace(']', ".hadoop]"), properties);
        }
    }

    /// A table to a line, and as many short values as fit.
    fn in_lines(&mut self, items: &[Value]) -> String {
        let mut lines = Vec::<String>::new();
        for item in items {
            let spelling = self.inline(item) + ",";
            let fits = |line: &&mut String| line.chars().count() + spelling.chars().count() < WIDTH;
            match lines.last_mut().filter(fits).filter(|_| !item.is_object()) {
                Some(line) => *line += &format!(" {spelling}"),
                None => lines.push(format!("{INDENT}{spelling}")),
            }
        }
        format!("[\n{}\n]", lines.join("\n"))
    }

    fn inline(&mut self, value: &Value) -> String {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(|it| self.inline(it))).join(", ")),
            Value::Object(table) if !table.is_empty() => {
                let entry = |(key, value): (&String, _)| format!("{} = {}", key.to_toml_key(), self.inline(value));
                format!("{{ {} }}", Vec::from_iter(table.iter().map(entry)).join(", "))
            }
            plain => plain.to_string(),
        }
    }

    fn string(&mut self, text: &str) -> String {
        let mut template = String::new();
        for piece in pieces(text) {
            match piece {
                Piece::Text(text) => template += &text.replace("${", "$${"),
                Piece::Variable(written) => {
                    // A `$` before it would escape it.
                    let dollars = template.len() - template.trim_end_matches('$').len();
                    if dollars > 0 {
                        template.truncate(template.len() - dollars);
                        template += &format!("${{dollar:-{}}}", "$".repeat(dollars));
                    }
                    let name = name_of(written);
                    template += &if is_in_a_list(&template) {
                        self.pastes = true;
                        format!("${{{name}:sql}}")
                    } else if !written.ends_with('}') && template.ends_with(char::is_alphanumeric) {
                        // Within a word it is as likely to be text, which it stays unless it is set.
                        format!("${{{name}:-{written}}}")
                    } else {
                        format!("${{{name}}}")
                    };
                    self.variables.insert(name.to_owned());
                }
            }
        }
        // Escapes show the tabs and line breaks that a literal string would hide.
        let builder = TomlStringBuilder::new(&template);
        (if template.contains(char::is_control) { builder.as_basic() } else { builder.as_default() }).to_toml_value()
    }
}

/// Whether SQL ends within `IN (…)`, where jobs pass `a','b` or `'a','b'` for one variable.
fn is_in_a_list(sql: &str) -> bool {
    let Some((before, _)) = sql.rsplit_once('(').filter(|(_, inside)| !inside.contains(')')) else { return false };
    let word = before.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
    word.is_some_and(|word| word.eq_ignore_ascii_case("in"))
}

/// `$ecret` is as likely to be the password itself.
fn is_a_variable(text: &str) -> bool {
    let is_usual_name = |name: &str| ["$password", "$passwd", "$pass", "$pwd"].contains(&name);
    let is_evident = |written: &str| written.ends_with('}') || is_usual_name(&written.to_lowercase());
    matches!(Vec::from_iter(pieces(text))[..], [Piece::Variable(written)] if is_evident(written))
}
