//! JSON as DataX takes it, with the line of each value.
//!
//! Errors give a line's number and never its text, which may hold a password.

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use rowferry_core::units::Size;
use rowferry_core::{Result, ensure, error};

use super::variables::{Expander, Unset, Values, name_of};

const MAX_FILLED: Size = Size(16 << 20);
/// What DataX's parser takes for itself after a backslash.
const ESCAPED_PUNCTUATION: &str = "\"'.-#&[]@()_,~ *";

pub struct Node {
    pub line: usize,
    pub value: Json,
}

/// DataX does not tell a string from a number or a boolean, so all are text, and a number keeps its spelling.
pub enum Json {
    Null,
    Text { text: String, is_quoted: bool },
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

/// Gives the root, and each variable that has no value: its line, and how it is written.
pub fn parse(file: &str, text: &str, values: &Values, unset: Unset) -> Result<(Node, Vec<(usize, String)>)> {
    let mut source = Source { variables: Expander::new(values, unset), line_ends: Vec::new() };
    let (mut filled, mut line_text, mut unset) = (String::new(), String::new(), Vec::new());
    for (line, number) in text.trim_start_matches('\u{feff}').split_inclusive('\n').zip(1..) {
        let met = source.variables.without_value.len();
        line_text.clear();
        source.variables.expand(line, &mut line_text, MAX_FILLED.0);
        respell_escapes(&line_text, &mut filled);
        ensure!(filled.len() <= MAX_FILLED.0, "{file} is larger than {MAX_FILLED} with its variables filled in");
        source.line_ends.push(filled.len());
        unset.extend(source.variables.without_value[met..].iter().map(|written| (number, (*written).to_owned())));
    }

    let options = ParseOptions {
        allow_hexadecimal_numbers: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let cause = match parse_to_ast(&filled, &CollectOptions::default(), &options).map(|parsed| parsed.value) {
        Ok(Some(root)) => return Ok((source.node(&root), unset)),
        Ok(None) => return Err(error!("{file} is empty")),
        Err(cause) => cause,
    };
    let (line, cause) = (source.line(cause.range().start), cause.kind().to_string().to_lowercase());
    // A `$` without braces is as likely to be part of a password.
    let name = unset.iter().find(|(at, written)| *at == line && written.ends_with('}')).map(|(_, it)| name_of(it));
    let advice = name.map(|name| format!("; the variable \"{name}\" on this line is not set")).unwrap_or_default();
    Err(error!("{file}:{line}: this is not valid JSON: {cause}{advice}"))
}

/// Writes the escapes that only DataX's parser knows as JSON's own.
fn respell_escapes(mut rest: &str, out: &mut String) {
    while let Some((before, after)) = rest.split_once('\\') {
        let mut chars = after.chars();
        out.push_str(before);
        match chars.next() {
            Some(digit @ '0'..='7') => *out += &format!("\\u000{digit}"),
            Some('v') => out.push_str("\\u000b"),
            Some('x') => out.push_str("\\u00"),
            Some(itself) if ESCAPED_PUNCTUATION.contains(itself) => *out += &format!("\\u{:04x}", u32::from(itself)),
            other => out.extend(std::iter::once('\\').chain(other)),
        }
        rest = chars.as_str();
    }
    out.push_str(rest);
}

struct Source<'a> {
    variables: Expander<'a>,
    /// Of the file's own lines, which a value with a line break does not shift.
    line_ends: Vec<usize>,
}

impl Source<'_> {
    fn line(&self, offset: usize) -> usize {
        self.line_ends.len().min(self.line_ends.partition_point(|&end| end <= offset) + 1)
    }

    /// The parser has bounded the depth.
    fn node(&self, parsed: &ast::Value<'_>) -> Node {
        let text = |text: &str, is_quoted| Json::Text { text: self.variables.restore(text), is_quoted };
        let entry =
            |entry: &ast::ObjectProp<'_>| (self.variables.restore(entry.name.as_str()), self.node(&entry.value));
        let value = match parsed {
            ast::Value::NullKeyword(_) => Json::Null,
            ast::Value::StringLit(string) => text(&string.value, true),
            ast::Value::NumberLit(number) => text(number.value, false),
            ast::Value::BooleanLit(switch) => text(&switch.value.to_string(), false),
            ast::Value::Array(list) => Json::List(list.elements.iter().map(|item| self.node(item)).collect()),
            ast::Value::Object(object) => Json::Object(object.properties.iter().map(entry).collect()),
        };
        Node { line: self.line(parsed.start()), value }
    }
}
