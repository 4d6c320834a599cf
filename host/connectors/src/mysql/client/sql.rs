//! Names and texts within SQL, and the statements that frame others.

use std::fmt::{self, Display};

use rowferry_core::{Result, error};

use super::connection::Connection;
use crate::sql::fault::Fault;

fn is_escaped(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'\t' | b'\n' | 0)
}

/// With no early exit, so that it is compiled to vector instructions.
pub fn needs_escapes(bytes: &[u8]) -> bool {
    bytes.iter().fold(false, |needs, &byte| needs | is_escaped(byte))
}

pub fn push_escaped(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = text.iter().copied().position(is_escaped) {
        out.extend_from_slice(&text[..at]);
        out.push(b'\\');
        out.push(match text[at] {
            b'\t' => b't',
            b'\n' => b'n',
            0 => b'0',
            same => same,
        });
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Only for a connection that [`Session::apply`] has been run on, where backslashes escape.
pub fn quote_text(text: &str) -> String {
    let mut escaped = Vec::new();
    push_escaped(text.as_bytes(), &mut escaped);
    format!("'{}'", String::from_utf8_lossy(&escaped))
}

/// A proxy that splits reads from writes sends a SELECT to a replica, which may lag, unless a transaction is open.
pub fn begin_on_primary(connection: &mut Connection) -> Result<(), Fault> {
    connection.run("BEGIN").map(drop)
}

/// Not within another transaction, which it would commit.
pub fn on_primary<T>(
    connection: &mut Connection,
    read: impl FnOnce(&mut Connection) -> Result<T, Fault>,
) -> Result<T, Fault> {
    begin_on_primary(connection)?;
    let (answer, ended) = (read(connection), connection.run("ROLLBACK"));
    answer.and_then(|answer| ended.map(|_| answer))
}

/// A table may have dates such as 0000-00-00, in its rows or as defaults, which the usual mode lets no statement
/// name or copy.
pub fn with_any_date<T>(
    connection: &mut Connection,
    work: impl FnOnce(&mut Connection) -> Result<T, Fault>,
) -> Result<T, Fault> {
    connection.run("SET @rowferry_mode = @@sql_mode, sql_mode = 'ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'")?;
    let done = work(connection);
    let restored = connection.run("SET sql_mode = @rowferry_mode").inspect_err(|_| connection.abandon());
    done.and_then(|done| restored.map(|_| done))
}

#[derive(Debug, Clone, PartialEq)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    /// Reads `table` or `database.table`. A name with a dot in it needs backticks.
    pub fn parse(written: &str, usual_database: Option<&str>) -> Result<Self> {
        let mut is_quoted = false;
        let is_separator = |c| {
            is_quoted ^= c == '`';
            c == '.' && !is_quoted
        };
        let unquoted = |name: &str| match name.strip_prefix('`').and_then(|name| name.strip_suffix('`')) {
            Some(inner) => inner.replace("``", "`"),
            None => name.to_owned(),
        };
        let names: Vec<String> = written.trim().split(is_separator).map(unquoted).collect();
        match (&names[..], usual_database) {
            _ if names.len() > 2 || names.iter().any(String::is_empty) => {
                Err(error!("\"{written}\" is no table's name; write it as table or database.table"))
            }
            ([database, table], _) => Ok(Self { database: database.clone(), table: table.clone() }),
            ([table], Some(database)) => Ok(Self { database: database.to_owned(), table: table.clone() }),
            _ => Err(error!("the job names no database; end url with /DATABASE, or write table as database.table")),
        }
    }

    pub fn quoted(&self) -> String {
        format!("{}.{}", quote_name(&self.database), quote_name(&self.table))
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_table_names() {
        for (written, quoted) in [
            ("t", "`crm`.`t`"),
            (" other.t ", "`other`.`t`"),
            ("`a.b`.`c``d`", "`a.b`.`c``d`"),
            ("t`; DROP TABLE u; --", "`crm`.`t``; DROP TABLE u; --`"),
        ] {
            assert_eq!(TableName::parse(written, Some("crm")).unwrap().quoted(), quoted);
        }
        for written in ["", "a.", "a.b.c", "t"] {
            assert!(TableName::parse(written, None).is_err(), "{written}");
        }
    }
}
