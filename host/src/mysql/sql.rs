//! The text of the statements that carry rows. Every name in them is quoted.

use std::fmt::{self, Display};

use super::connection::Connection;
use super::encoding::{Encoding, push_escaped};
use super::fault::Fault;
use super::identity::Identity;
use super::session::Session;
use super::settings::{Mode, Settings};
use crate::error::{Result, error};
use crate::sink::TargetTable;

/// A temporary table, and so each connection's own.
const STAGE: &str = "_rowferry_stage";
const NEW_ROW: &str = "`_rowferry_new`";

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

pub struct Statements {
    /// What stands before and after the tuples of a multi-row INSERT.
    pub insert: (String, String),
    /// What stands after those that have a NULL in their key, or take a new id.
    pub after_keyless: String,
    /// Into the table, or for `upsert` into the stage.
    pub load: String,
    pub load_replacing: String,
    pub create_stage: String,
    pub empty_stage: String,
    pub upsert_from_stage: String,
    columns: usize,
}

impl Statements {
    pub fn new(
        name: &TableName,
        mode: Mode,
        mapped: &TargetTable,
        encodings: &[Encoding],
        identity: &Identity,
        session: &Session,
    ) -> Self {
        let table = name.quoted();
        let stage = TableName { table: STAGE.to_owned(), ..name.clone() }.quoted();
        let names: Vec<String> = mapped.columns.iter().map(|column| quote_name(&column.name)).collect();
        let list = names.join(", ");
        let old = Vec::from_iter(names.iter().map(|name| format!("{table}.{name}")));
        let update = |new: &dyn Fn(&String) -> String| {
            let new = Vec::from_iter(names.iter().map(new));
            [true, false]
                .map(|has_key| format!(" ON DUPLICATE KEY UPDATE {}", identity.assignments(&old, &new, has_key)))
        };
        let aliased = update(&|name| format!("{NEW_ROW}.{name}"));
        let (upsert_from_stage, nothing) = (&aliased[0], <[String; 2]>::default());

        let (verb, [after_tuples, after_keyless], load_into) = match mode {
            Mode::Insert | Mode::Overwrite | Mode::Mirror => ("INSERT", nothing, format!("INTO TABLE {table}")),
            Mode::Ignore => ("INSERT IGNORE", nothing, format!("IGNORE INTO TABLE {table}")),
            Mode::Replace => ("REPLACE", nothing, format!("REPLACE INTO TABLE {table}")),
            Mode::Upsert if session.has_row_aliases() => (
                "INSERT",
                aliased.each_ref().map(|update| format!(" AS {NEW_ROW}{update}")),
                format!("INTO TABLE {stage}"),
            ),
            Mode::Upsert => ("INSERT", update(&|name| format!("VALUES({name})")), format!("INTO TABLE {stage}")),
        };
        let load = |into| {
            format!("LOAD DATA LOCAL INFILE 'rows' {into} CHARACTER SET utf8mb4 {}", load_fields(&names, encodings))
        };
        Self {
            insert: (format!("{verb} INTO {table} ({list}) VALUES "), after_tuples),
            after_keyless,
            load: load(load_into),
            load_replacing: load(format!("REPLACE INTO TABLE {table}")),
            // With no key, InnoDB keeps the rows in the order that they came in.
            create_stage: format!("CREATE TEMPORARY TABLE {stage} ENGINE = InnoDB SELECT {list} FROM {table} LIMIT 0"),
            empty_stage: format!("TRUNCATE TABLE {stage}"),
            upsert_from_stage: format!(
                "INSERT INTO {table} ({list}) SELECT {list} FROM {stage} AS {NEW_ROW}{upsert_from_stage}"
            ),
            columns: names.len(),
        }
    }

    /// Finds a missing grant now, and not after the source has been read and `pre_sql` has run.
    pub fn check_allowed(&self, connection: &mut Connection, settings: &Settings) -> Result<()> {
        let (before, after) = &self.insert;
        match connection.rehearse(&format!("{before}({}){after}", vec!["NULL"; self.columns].join(","))) {
            Err(fault) if matches!(fault.code(), Some(1142 | 1143)) => {
                let grants = match settings.mode {
                    Mode::Insert | Mode::Ignore | Mode::Overwrite => "INSERT",
                    Mode::Upsert | Mode::Mirror => "SELECT, INSERT and UPDATE",
                    Mode::Replace => "INSERT and DELETE",
                };
                Err(error!("{fault}; mode {} needs {grants} on {}", settings.mode, settings.table).at_setting("url"))
            }
            // Any other refusal may be of preparing alone, as by a proxy.
            Ok(()) | Err(Fault::Refused(_)) => Ok(()),
            Err(fault) => Err(fault.into()),
        }
    }
}

/// `(a, @v1) SET b = UNHEX(@v1)`
fn load_fields(names: &[String], encodings: &[Encoding]) -> String {
    let (mut fields, mut assignments) = (Vec::new(), Vec::new());
    for (index, (name, encoding)) in names.iter().zip(encodings).enumerate() {
        let variable = format!("@rowferry_{index}");
        let expression = match encoding {
            Encoding::Hex => Some(format!("UNHEX({variable})")),
            Encoding::Bits => Some(format!("CAST({variable} AS UNSIGNED)")),
            _ => None,
        };
        fields.push(if expression.is_some() { variable } else { name.clone() });
        assignments.extend(expression.map(|expression| format!("{name} = {expression}")));
    }
    format!("({}){}{}", fields.join(", "), if assignments.is_empty() { "" } else { " SET " }, assignments.join(", "))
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
