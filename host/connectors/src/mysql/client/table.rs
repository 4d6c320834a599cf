//! A table, as the server describes it.

use rowferry_core::Result;
use rowferry_core::connector::TargetColumn;

use super::connection::{Connection, TextRow};
use super::sql::{TableName, on_primary, quote_text};
use crate::sql::fault::Fault;

pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
    /// The primary key first.
    pub unique_keys: Vec<UniqueKey>,
    /// Not so in MyISAM, and not known of a view.
    pub has_transactions: bool,
}

pub struct Column {
    pub target: TargetColumn,
    pub collation: String,
    /// Whether a row can do without a value for it.
    pub is_optional: bool,
    pub is_generated: bool,
    /// As MySQL's generated primary key is. `*` leaves it out.
    pub is_invisible: bool,
    pub is_auto_increment: bool,
    /// Whether the server gives it values that differ from row to row, such as ids or the current time.
    pub is_automatic: bool,
    /// Whether all rows that leave it out get one value, and that is not NULL.
    pub has_constant_default: bool,
}

pub struct UniqueKey {
    pub name: String,
    pub parts: Vec<KeyPart>,
}

pub struct KeyPart {
    /// Empty for an expression.
    pub column: String,
    /// If only so many characters or bytes of the column count.
    pub prefix: Option<usize>,
}

impl Table {
    pub fn exists(connection: &mut Connection, name: &TableName) -> Result<bool, Fault> {
        match connection.query(&format!("SHOW COLUMNS FROM {}", name.quoted())) {
            Err(fault) if fault.code() == Some(1146) => Ok(false),
            // A missing grant or database comes up again, with advice, when the table is read.
            Err(fault) if !fault.is_denied() && fault.code() != Some(1049) => Err(fault),
            _ => Ok(true),
        }
    }

    pub fn read(connection: &mut Connection, name: &TableName) -> Result<Self> {
        let advised = |fault: Fault| {
            let advice = match fault.code() {
                Some(1049) => "; create the database first, or correct its name",
                Some(1146) => "; correct its name, create it first, or set create_table = true",
                Some(1044 | 1142) => "; check its name, and grant SELECT, INSERT, UPDATE and DELETE on it",
                _ => "",
            };
            fault.advising(advice).within(format_args!("cannot use the table {name}")).at_setting("table")
        };
        on_primary(connection, |connection| Self::describe(connection, name)).map_err(advised)
    }

    pub fn describe(connection: &mut Connection, name: &TableName) -> Result<Self, Fault> {
        let columns = connection.query(&format!("SHOW FULL COLUMNS FROM {}", name.quoted()))?;
        let index_parts = connection.query(&format!("SHOW INDEX FROM {}", name.quoted()))?;
        Ok(Self {
            name: name.clone(),
            columns: columns.iter().map(Column::from_row).collect(),
            unique_keys: unique_keys(&index_parts),
            has_transactions: Self::has_transactions(connection, name)? == Some(true),
        })
    }

    /// None for a view, or if there is no such table.
    pub fn has_transactions(connection: &mut Connection, name: &TableName) -> Result<Option<bool>, Fault> {
        connection
            .value::<u8>(&format!(
                "SELECT e.TRANSACTIONS = 'YES' FROM information_schema.TABLES t JOIN information_schema.ENGINES e \
             USING (ENGINE) WHERE t.TABLE_SCHEMA = {} AND t.TABLE_NAME = {}",
                quote_text(&name.database),
                quote_text(&name.table)
            ))
            .map(|answer| answer.map(|yes| yes == 1))
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.target.name == name)
    }

    pub fn timestamp_columns(&self) -> Vec<&str> {
        let columns = self.columns.iter().map(|column| &column.target);
        columns.filter(|column| column.sql_type.starts_with("timestamp")).map(|column| &*column.name).collect()
    }
}

impl Column {
    /// One with no default. Only text has a `collation`.
    pub fn new(name: &str, sql_type: String, nullable: bool, collation: &str) -> Self {
        let character_set = collation.split('_').next().filter(|name| !name.is_empty());
        let properties = Vec::from_iter(character_set.map(|name| ("character-set".to_owned(), name.to_owned())));
        Self {
            target: TargetColumn { name: name.to_owned(), sql_type, nullable, properties },
            collation: collation.to_owned(),
            is_optional: nullable,
            is_generated: false,
            is_invisible: false,
            is_auto_increment: false,
            is_automatic: false,
            has_constant_default: false,
        }
    }

    fn from_row(row: &TextRow) -> Self {
        let plain = Self::new(&row.text("Field"), row.text("Type"), row.text("Null") == "YES", &row.text("Collation"));
        let extra = row.text("Extra").to_lowercase();
        let (is_auto_increment, is_generated) = (extra.contains("auto_increment"), extra.contains(" generated"));
        let is_optional = plain.is_optional || is_auto_increment || is_generated || row.get("Default").is_some();
        // MariaDB and MySQL 5.7 tell an expression only by its text.
        let is_time = |default: &str| default == "CURRENT_TIMESTAMP" && plain.collation.is_empty();
        let is_constant =
            |default: String| !extra.contains("default_generated") && !default.ends_with(')') && !is_time(&default);
        let has_constant_default = !is_generated && row.get("Default").is_some_and(is_constant);
        let is_automatic = is_auto_increment
            || is_generated
            || extra.contains("on update")
            || row.get("Default").is_some() && !has_constant_default;
        let is_invisible = extra.contains("invisible");
        Self { is_optional, is_generated, is_invisible, is_auto_increment, is_automatic, has_constant_default, ..plain }
    }
}

fn unique_keys(index_parts: &[TextRow]) -> Vec<UniqueKey> {
    let indexes = index_parts.chunk_by(|a, b| a.text("Key_name") == b.text("Key_name"));
    let part = |row: &TextRow| KeyPart { column: row.text("Column_name"), prefix: row.text("Sub_part").parse().ok() };
    let key = |rows: &[TextRow]| UniqueKey { name: rows[0].text("Key_name"), parts: rows.iter().map(part).collect() };
    let mut keys: Vec<_> = indexes.filter(|rows| rows[0].text("Non_unique") == "0").map(key).collect();
    keys.sort_by_key(|key| key.name != "PRIMARY");
    keys
}
