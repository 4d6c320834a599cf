//! Keeps the values of `settings.sensitive` columns out of messages and the reject file, and [`secrets`] out of bad rows.

use std::collections::HashSet;

use rowferry_columns::{Field, Value};

use super::bad_row::BadRow;
use crate::error::Error;
use crate::json::json_string;
use crate::secrets;

pub const HIDDEN: &str = "(sensitive)";
/// A shorter value would be found in any sentence.
const MIN_SOUGHT_BYTES: usize = 3;

/// For each column that a transformer gives, the positions of the input columns that go into it.
pub type Lineage = Vec<Vec<u32>>;

/// The columns whose values are never shown, under all the names that they take on their way.
#[derive(Default)]
pub struct Redactor(HashSet<String>);

impl Redactor {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| name.to_lowercase()).collect())
    }

    pub fn hides(&self, column: &str) -> bool {
        self.0.contains(&column.to_lowercase())
    }

    /// `lineages` are those of the transformers between the `schemas`.
    ///
    /// Where a transformer gives none, a column that it adds may be made from a hidden one, and one that
    /// it drops may have become a hidden one that it adds. Where every type keeps its place, the columns
    /// may only have traded names.
    pub fn follow(&mut self, schemas: &[Vec<Field>], lineages: &[Option<Lineage>]) {
        let only_in = |one: &[Field], other: &[Field]| -> Vec<String> {
            let others: HashSet<_> = other.iter().map(|field| field.name.to_lowercase()).collect();
            one.iter().map(|field| field.name.to_lowercase()).filter(|name| !others.contains(name)).collect()
        };
        let stages = || schemas.array_windows().zip(lineages);
        for ([input, output], lineage) in stages().rev() {
            if let Some(lineage) = lineage {
                self.spread(links(input, output, lineage).map(|(source, made)| (made, source)));
                continue;
            }
            self.join_places(input, output);
            if only_in(output, input).iter().any(|name| self.hides(name)) {
                self.0.extend(only_in(input, output));
            }
        }
        for ([input, output], lineage) in stages() {
            if let Some(lineage) = lineage {
                self.spread(links(input, output, lineage));
                continue;
            }
            self.join_places(input, output);
            if input.iter().any(|field| self.hides(&field.name)) {
                self.0.extend(only_in(output, input));
            }
        }
    }

    /// Hides the second name of each pair whose first is hidden.
    fn spread<'a>(&mut self, pairs: impl Iterator<Item = (&'a str, &'a str)>) {
        let reached = Vec::from_iter(pairs.filter(|(from, _)| self.hides(from)).map(|(_, to)| to.to_lowercase()));
        self.0.extend(reached);
    }

    fn join_places(&mut self, input: &[Field], output: &[Field]) {
        if input.iter().map(|field| &field.data_type).eq(output.iter().map(|field| &field.data_type)) {
            input.iter().zip(output).for_each(|(one, other)| self.join(&one.name, &other.name));
        }
    }

    /// For two names of one column.
    pub fn join(&mut self, one: &str, other: &str) {
        if self.hides(one) || self.hides(other) {
            self.0.extend([one, other].map(str::to_lowercase));
        }
    }

    /// For one that a plugin raised over its rows.
    pub fn redact_error(&self, cause: Error) -> Error {
        if self.0.is_empty() {
            return cause;
        }
        let covered = Error::new(without_quotations(&cause.to_string()));
        let covered = cause.kind().into_iter().fold(covered, Error::with_kind);
        cause.recovery().into_iter().fold(covered, Error::with_recovery)
    }

    pub fn redact(&self, bad: BadRow) -> BadRow {
        let mut bad = self.cover_columns(bad);
        for text in [&mut bad.reason].into_iter().chain(&mut bad.column) {
            *text = secrets::hide(text);
        }
        bad.value = bad.value.as_deref().map(secrets::hide_in_data);
        for (_, json) in &mut bad.values {
            // A number or a nested value that holds one becomes a string, and so stays JSON.
            let text: String = serde_json::from_str(json).unwrap_or_else(|_| json.clone());
            let shown = secrets::hide_in_data(&text);
            if shown != text {
                *json = json_string(&shown);
            }
        }
        bad
    }

    fn cover_columns(&self, mut bad: BadRow) -> BadRow {
        if self.0.is_empty() {
            return bad;
        }
        let mut secrets = Vec::new();
        for (_, json) in bad.values.iter_mut().filter(|(name, _)| self.hides(name)) {
            let json = std::mem::replace(json, json_string(HIDDEN));
            secrets.push(serde_json::from_str(&json).unwrap_or(json));
        }
        // With no column, the value may be a whole line, and a reader knows a column only by its name
        // in the file. A reason may quote a part of a value.
        if bad.values.is_empty() || bad.column.as_ref().is_none_or(|column| self.hides(column)) {
            secrets.extend(bad.value.as_mut().map(|value| std::mem::replace(value, HIDDEN.to_owned())));
            bad.reason = without_quotations(&bad.reason);
        }
        for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SOUGHT_BYTES) {
            bad.reason = bad.reason.replace(&Value::Text(secret).abridged(), HIDDEN).replace(secret, HIDDEN);
        }
        bad
    }
}

/// The name of each input column, with that of an output column that it goes into.
fn links<'a>(
    input: &'a [Field],
    output: &'a [Field],
    lineage: &'a Lineage,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    output.iter().zip(lineage).flat_map(move |(made, sources)| {
        sources.iter().map(move |&source| (input[source as usize].name.as_str(), made.name.as_str()))
    })
}

/// Drops all from the first opening quote to the last closing one, since a value may hold quotes.
pub fn without_quotations(text: &str) -> String {
    let is_opening = |&(at, _): &(usize, &str)| !text[..at].ends_with(char::is_alphanumeric);
    let Some((start, quote)) = text.match_indices(['\'', '"']).find(is_opening) else { return text.to_owned() };
    let quoted = &text[start + 1..];
    let end = start + 1 + quoted.rfind(quote).map_or(quoted.len(), |at| at + 1);
    format!("{}{HIDDEN}{}", &text[..start], &text[end..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::records::Origin;

    #[test]
    fn a_secret_stays_hidden_under_another_columns_name() {
        let schema = |names: [&str; 3]| Vec::from(names.map(|name| Field::new(name, "string".parse().unwrap())));
        let mut redactor = Redactor::new(&["phone".to_owned()]);
        redactor.follow(&[schema(["id", "phone", "contact"]), schema(["id", "contact", "phone"])], &[None]);
        assert!(redactor.hides("contact") && !redactor.hides("id"));

        let (column, value) = (Some("_col1".to_owned()), Some("555".to_owned()));
        let origin = Origin { split: 0, ordinal: 0 };
        let bad = BadRow { origin, column, value, reason: String::new(), values: Vec::new() };
        assert_eq!(redactor.redact(bad).value.as_deref(), Some(HIDDEN));
    }

    #[test]
    fn quoted_values_go_whatever_they_hold() {
        for (text, shown) in [
            ("'O'Hara for key 1' is no int", "(sensitive) is no int"),
            (
                "the column's type cannot hold \"1\\\"2\"; widen it",
                "the column's type cannot hold (sensitive); widen it",
            ),
            ("cut at '北京", "cut at (sensitive)"),
            ("int is NOT NULL here", "int is NOT NULL here"),
        ] {
            assert_eq!(without_quotations(text), shown);
        }
    }
}
