//! Variables that have no value. DataX leaves them as text, so that a forgotten `-Ddt` selects no row, deletes
//! none or is stored in every one, and the job succeeds.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::parse::diagnostics::{Diagnostics, Severity};
use super::parse::variables::name_of;
use super::translate::Translation;

/// These bear on no row, and a `$` is common in passwords.
const ACCOUNT_KEYS: [&str; 5] = ["user", "password", "kerberos_principal", "kerberos_keytab", "hadoop"];

/// `unset` has their lines, and how they are written.
pub fn check(unset: &[(usize, String)], translation: &Translation, diagnostics: &Diagnostics) {
    let Translation { reader, transformer, writer, .. } = translation;
    let mut texts = Vec::new();
    // A stream's rows are made up anyway.
    let sections = [reader, writer].into_iter().chain(transformer);
    let checked = sections.filter(|section| section.values.get("plugin").is_none_or(|name| name != "generate"));
    checked.for_each(|section| gather(&section.values, &mut texts));

    let mut checked = BTreeSet::new();
    for (line, written) in unset.iter().filter(|(_, written)| checked.insert(written)) {
        let name = name_of(written);
        if texts.iter().any(|text| holds(text, written)) {
            let advice = format!("pass -D{name}=VALUE, or write its $ as \\u0024 if it is text");
            diagnostics.add(
                Severity::Refusal,
                *line,
                format_args!("the variable \"{name}\" is not set, or blank; {advice}"),
            );
        } else if written.ends_with('}') {
            let warning = format!("the variable \"{name}\" is not set, and stays as written");
            diagnostics.add(Severity::Warning, *line, warning);
        }
    }
}

fn gather<'a>(table: &'a Map<String, Value>, texts: &mut Vec<&'a str>) {
    for (_, value) in table.iter().filter(|(key, _)| !ACCOUNT_KEYS.contains(&key.as_str())) {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            texts.extend(item.as_str());
            item.as_object().into_iter().for_each(|inner| gather(inner, texts));
        }
    }
}

/// Within a word, a quoted name or a JSON path, a `$name` is as likely to be text.
fn holds(text: &str, written: &str) -> bool {
    text.match_indices(written).any(|(at, _)| {
        let goes_on = text[at + written.len()..].starts_with(|next: char| next.is_ascii_alphanumeric() || next == '_');
        written.ends_with('}')
            || !goes_on && !text[..at].ends_with(|last: char| last.is_alphanumeric() || "`.".contains(last))
    })
}
