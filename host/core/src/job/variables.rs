//! `${name}` and `${name:-default}` in a job's strings. `$${` stands for a plain `${`.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::quoting::SqlText;
use crate::error::{Result, error};
use crate::secrets;
use crate::tasks::lock;

const ALL_BUT_COLON: &AsciiSet = &NON_ALPHANUMERIC.remove(b':');

/// The values given with `-D`, with the environment behind them.
#[derive(Clone, Default)]
pub struct Variables {
    given: Arc<HashMap<String, String>>,
    unused: Arc<Mutex<BTreeSet<String>>>,
    /// Those that a string has asked for, and that were not given.
    not_given: Arc<Mutex<BTreeSet<String>>>,
}

/// What a string is, and so how a value stays one value in it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Filling {
    Plain,
    Url,
    Path,
    Sql,
    /// In the SQL of `map`.
    Expression,
    /// Code with a `${` of its own, which takes no variables.
    Verbatim,
}

impl Filling {
    /// For a path in a section, such as `shards[0].pre_sql[1]`.
    pub fn of_key(path: &str, is_database: bool) -> Self {
        let within_shard =
            path.strip_prefix("shards[").and_then(|rest| rest.split_once("].")).map_or(path, |(_, key)| key);
        match within_shard.split(['.', '[']).next().unwrap_or_default() {
            "url" | "replicas" => Self::Url,
            "path" | "file" => Self::Path,
            "pre_sql" | "post_sql" | "session" | "partitions" | "where" => Self::Sql,
            "query" | "columns" if is_database => Self::Sql,
            "shard_by" => Self::Expression,
            _ => Self::Plain,
        }
    }

    /// For a plugin's setting, if its JSON Schema says.
    pub fn of_schema(schema: &serde_json::Value) -> Option<Self> {
        match schema["format"].as_str()? {
            "expression" => Some(Self::Expression),
            "verbatim" => Some(Self::Verbatim),
            _ => None,
        }
    }
}

enum Piece<'a> {
    /// By the job's author, as is a default.
    Written(&'a str),
    /// A variable's name and value.
    Filled(&'a str, String),
    /// The value of a `${name:sql}`, which the author trusts to be SQL.
    Pasted(String),
}

impl Variables {
    /// Any process can read a command line, but DataX jobs have no other way to take a password. So a value whose
    /// name says that it is secret is hidden too.
    pub fn new(given: impl IntoIterator<Item = (String, String)>) -> Self {
        let given: HashMap<_, _> = given.into_iter().collect();
        for (name, value) in given.iter().filter(|(name, _)| secrets::has_secret_name(name)) {
            secrets::register_secret(name, value);
        }
        let unused = Arc::new(Mutex::new(given.keys().cloned().collect()));
        Self { unused, not_given: Arc::default(), given: given.into() }
    }

    /// Those given with `-D` that no string has asked for.
    pub fn unused(&self) -> BTreeSet<String> {
        lock(&self.unused).clone()
    }

    /// With `-D Day=…` for `${day:-…}`, the job would run on another day than it was told to.
    pub fn refuse_misspellings(&self) -> Result<()> {
        let plain = |name: &str| name.to_lowercase().replace(['_', '-', '.'], "");
        let not_given = lock(&self.not_given);
        for given in self.unused() {
            if let Some(wanted) = not_given.iter().find(|wanted| plain(wanted) == plain(&given)) {
                return Err(error!("the job uses ${{{wanted}}}, but -D sets \"{given}\"; pass -D {wanted}=VALUE"));
            }
        }
        Ok(())
    }

    /// A `${` inside a value is not filled again.
    pub fn fill(&self, filling: Filling, template: &str) -> Result<String> {
        if filling == Filling::Verbatim {
            return Ok(template.to_owned());
        }
        let pieces = self.pieces(template)?;
        for piece in &pieces {
            if let Piece::Written(text) = piece {
                secrets::register_written(text);
            }
        }
        let plain = || pieces.iter().map(Piece::text).collect();
        match filling {
            Filling::Url => Ok(fill_url(&pieces)),
            // A string that is only a variable is the caller's own SQL.
            Filling::Sql | Filling::Expression if pieces.len() > 1 => fill_sql(&pieces, filling == Filling::Expression),
            Filling::Path if is_windows_path(template) => Err(error!(
                "this is a Windows path, with a drive and backslashes; write it as this machine names it, with /"
            )),
            Filling::Path => match pieces.iter().find(|piece| piece.text().is_empty()) {
                Some(Piece::Filled(name, _)) => Err(error!(
                    "the variable \"{name}\" is empty, so the path would name another folder; \
                     if that is meant, write ${{{name}:-}}"
                )),
                _ => Ok(plain()),
            },
            _ => Ok(plain()),
        }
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
            pieces.extend([Piece::Written(before), self.value(reference)?]);
            rest = after;
        }
        pieces.push(Piece::Written(rest));
        pieces.retain(|piece| !matches!(piece, Piece::Written("")));
        Ok(pieces)
    }

    fn value<'a>(&self, reference: &'a str) -> Result<Piece<'a>> {
        let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
        let (name, is_sql) = name.strip_suffix(":sql").map_or((name, false), |name| (name, true));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
            return Err(error!("a variable is written ${{name}} or ${{name:-default}}, with no spaces in the name"));
        }
        if default.is_some_and(|text| text.contains("${")) {
            return Err(error!("the default of the variable \"{name}\" cannot hold another variable"));
        }
        lock(&self.unused).remove(name);
        let value = match self.given.get(name) {
            Some(value) => Some(value.clone()),
            None => {
                lock(&self.not_given).insert(name.to_owned());
                from_environment(name)?
            }
        };
        // As in the shell, the default also stands in for an empty value.
        match (value, default) {
            (Some(value), _) if default.is_none() || !value.is_empty() => {
                Ok(if is_sql { Piece::Pasted(value) } else { Piece::Filled(name, value) })
            }
            (_, Some(default)) => Ok(Piece::Written(default)),
            (_, None) => Err(error!(
                "the variable \"{name}\" is not set; set it in the environment, pass -D {name}=VALUE unless it is a \
                 secret, or write ${{{name}:-default}}"
            )),
        }
    }
}

fn from_environment(name: &str) -> Result<Option<String>> {
    let value = std::env::var_os(name).map(std::ffi::OsString::into_string).transpose();
    let value = value.map_err(|_| error!("the environment variable \"{name}\" is not UTF-8 text"))?;
    Ok(value.inspect(|value| secrets::register_variable(name, value)))
}

/// Between double quotes, TOML has made a tab of the `\t` in `C:\temp`.
fn is_windows_path(path: &str) -> bool {
    matches!(path.as_bytes(), [drive, b':', next, ..] if drive.is_ascii_alphabetic() && (*next == b'\\' || next.is_ascii_control()))
}

/// A value between `://` and `@` is escaped, so that any password can come from a variable. One
/// after it cannot bring an `@` of its own, and so another host.
fn fill_url(pieces: &[Piece<'_>]) -> String {
    let holds = |symbol| move |piece: &Piece<'_>| matches!(piece, Piece::Written(text) if text.contains(symbol));
    let (Some(start), Some(end)) = (pieces.iter().position(holds("://")), pieces.iter().rposition(holds("@"))) else {
        return pieces.iter().map(Piece::text).collect();
    };
    let escaped = pieces.iter().enumerate().map(|(index, piece)| match piece {
        // The first colon ends the user, also if one variable holds both that and the password.
        Piece::Filled(_, value) if (start..end).contains(&index) => {
            utf8_percent_encode(value, ALL_BUT_COLON).to_string()
        }
        Piece::Filled(_, value) if index > end => value.replace('@', "%40"),
        _ => piece.text().to_owned(),
    });
    escaped.collect()
}

fn fill_sql(pieces: &[Piece<'_>], is_for_map: bool) -> Result<String> {
    let mut sql = SqlText::new(is_for_map);
    for piece in pieces {
        match piece {
            Piece::Written(_) | Piece::Pasted(_) => sql.push_sql(piece.text()),
            Piece::Filled(name, value) => sql.push_value(value).ok_or_else(|| {
                error!("the value of \"{name}\" is more than a name or numbers, and would become SQL; write '${{{name}}}' in quotes")
            })?,
        }
    }
    Ok(sql.finish())
}

impl Piece<'_> {
    fn text(&self) -> &str {
        match self {
            Self::Written(text) => text,
            Self::Filled(_, value) | Self::Pasted(value) => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Variables {
        let given = [
            ("day", "2024-01-31"),
            ("blank", ""),
            ("nested", "${day}"),
            ("secret", "p@ss/%41#"),
            ("account", "u:p/"),
            ("city", "Xi'an"),
        ];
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
            assert_eq!(variables().fill(Filling::Plain, template).unwrap(), filled);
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
            assert!(variables().fill(Filling::Plain, template).unwrap_err().to_string().contains(cause), "{template}");
        }
    }

    #[test]
    fn escapes_only_the_account_of_a_url() {
        let filled = |template| variables().fill(Filling::Url, template).unwrap();
        assert_eq!(filled("mysql://u:${secret}@h/${day}"), "mysql://u:p%40ss%2F%2541%23@h/2024-01-31");
        assert_eq!(filled("${rowferry_unset:-mysql://u:p@h}/db"), "mysql://u:p@h/db");
        assert_eq!(filled("mysql://${account}@h/${secret}"), "mysql://u:p%2F@h/p%40ss/%41#");
    }

    #[test]
    fn values_stay_values_in_sql_and_paths() {
        let filled =
            |key, template| variables().fill(Filling::of_key(key, false), template).map_err(|cause| cause.to_string());
        assert_eq!(filled("pre_sql[1]", "DO '${city}', '${day}'").unwrap(), "DO 'Xi''an', '2024-01-31'");
        assert_eq!(filled("pre_sql", "${city}").unwrap(), "Xi'an");
        assert!(filled("partitions", "city = ${city}").unwrap_err().contains("write '${city}' in quotes"));
        assert!(filled("path[0]", "t/${blank}").unwrap_err().contains("\"blank\" is empty"));
        assert_eq!(filled("path", "t/${blank:-}").unwrap(), "t/");
    }
}
