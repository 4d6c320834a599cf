//! `${name}` and `${name:-default}` in a job's strings. `$${` stands for a plain `${`.

use std::collections::HashMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{Result, error};

/// The values given with `-D`, with the environment behind them.
#[derive(Default)]
pub struct Variables(HashMap<String, String>);

enum Piece<'a> {
    Written(&'a str),
    Filled(String),
}

impl Variables {
    pub fn new(given: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(given.into_iter().collect())
    }

    /// A value is taken as it is: a `${` inside it is not filled again.
    pub fn fill(&self, template: &str) -> Result<String> {
        Ok(self.pieces(template)?.iter().map(Piece::text).collect())
    }

    /// Like [`fill`](Self::fill), but a value between `://` and `@` is escaped, so that any
    /// password can come from a variable.
    pub fn fill_url(&self, template: &str) -> Result<String> {
        let pieces = self.pieces(template)?;
        let holds = |symbol| move |piece: &Piece<'_>| matches!(piece, Piece::Written(text) if text.contains(symbol));
        let start = pieces.iter().position(holds("://")).unwrap_or(usize::MAX);
        let account = start..pieces.iter().rposition(holds("@")).unwrap_or(0);
        let escaped = pieces.iter().enumerate().map(|(index, piece)| match piece {
            Piece::Filled(value) if account.contains(&index) => {
                utf8_percent_encode(value, NON_ALPHANUMERIC).to_string()
            }
            _ => piece.text().to_owned(),
        });
        Ok(escaped.collect())
    }

    fn pieces<'a>(&self, mut rest: &'a str) -> Result<Vec<Piece<'a>>> {
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                pieces.extend([Piece::Written(before), Piece::Written("${")]);
                rest = after;
                continue;
            }
            let unclosed = || error!("a \"${{\" has no closing \"}}\"; write \"$${{\" for a plain \"${{\"");
            let (reference, after) = after.split_once('}').ok_or_else(unclosed)?;
            pieces.extend([Piece::Written(before), Piece::Filled(self.value(reference)?)]);
            rest = after;
        }
        pieces.push(Piece::Written(rest));
        Ok(pieces)
    }

    fn value(&self, reference: &str) -> Result<String> {
        let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
            return Err(error!("a variable is written ${{name}} or ${{name:-default}}, with no spaces in the name"));
        }
        if default.is_some_and(|text| text.contains("${")) {
            return Err(error!("the default of the variable \"{name}\" cannot hold another variable"));
        }
        // As in the shell, the default also stands in for an empty value.
        match (self.0.get(name).cloned().or_else(|| std::env::var(name).ok()), default) {
            (Some(value), None) => Ok(value),
            (Some(value), Some(_)) if !value.is_empty() => Ok(value),
            (_, Some(default)) => Ok(default.to_owned()),
            (None, None) => Err(error!(
                "the variable \"{name}\" is not set; pass -D {name}=VALUE, set it in the environment, \
                 or write ${{{name}:-default}}"
            )),
        }
    }
}

impl Piece<'_> {
    fn text(&self) -> &str {
        match self {
            Self::Written(text) => text,
            Self::Filled(value) => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Variables {
        let given = [("day", "2024-01-31"), ("blank", ""), ("nested", "${day}"), ("secret", "p@ss/%41#")];
        Variables::new(given.map(|(name, value)| (name.to_owned(), value.to_owned())))
    }

    #[test]
    fn fills_values_and_defaults() {
        for (template, filled) in [
            ("dt=${day}/${day}", "dt=2024-01-31/2024-01-31"),
            ("${day:-x} ${rowferry_unset:-a:-b} ${blank:-y} [${blank}]", "2024-01-31 a:-b y []"),
            ("${nested}", "${day}"),
            ("$${day} $day $ {}", "${day} $day $ {}"),
        ] {
            assert_eq!(variables().fill(template).unwrap(), filled);
        }
    }

    #[test]
    fn refuses_what_it_cannot_fill() {
        for (template, cause) in [
            ("${rowferry_unset}", "-D rowferry_unset=VALUE"),
            ("${day", "no closing"),
            ("${ day }", "no spaces"),
            ("${}", "is written"),
            ("${blank:-${day}}", "another variable"),
        ] {
            assert!(variables().fill(template).unwrap_err().to_string().contains(cause), "{template}");
        }
    }

    #[test]
    fn escapes_only_the_account_of_a_url() {
        let filled = |template| variables().fill_url(template).unwrap();
        assert_eq!(filled("mysql://u:${secret}@h/${day}"), "mysql://u:p%40ss%2F%2541%23@h/2024-01-31");
        assert_eq!(filled("${rowferry_unset:-mysql://u:p@h}/db"), "mysql://u:p@h/db");
    }
}
