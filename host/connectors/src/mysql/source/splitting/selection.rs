//! What is read from one table, as SQL. The job's own SQL ends with a line break, for a `--` comment.

use mysql_async::Column;
use rowferry_core::{Error, Result};

use super::key::Key;
use crate::mysql::client::{Connection, TableName, quote_name};
use crate::mysql::source::settings::Shard;
use crate::sql::fault::Fault;

pub struct Selection {
    pub table: TableName,
    /// The select list.
    items: Vec<String>,
    /// Whether each item is one column, which can be left out.
    is_itemised: bool,
    condition: Option<String>,
    /// The index to read along. With a condition, the server may know a better one.
    forced_index: Option<String>,
    /// Whether each row comes from one of the table's alone, so that the table can be cut.
    pub is_row_by_row: bool,
    /// By a subquery or a stored function.
    pub may_read_other_tables: bool,
}

impl Selection {
    /// Also gives its columns.
    pub fn plan(connection: &mut Connection, table: TableName, shard: &Shard) -> Result<(Self, Vec<Column>)> {
        let items = if shard.columns.is_empty() { vec!["*".to_owned()] } else { shard.columns.clone() };
        let mut selection = Self {
            table,
            items,
            is_itemised: false,
            condition: None,
            forced_index: None,
            is_row_by_row: true,
            may_read_other_tables: false,
        };
        let blame = |key: &'static str, table: &TableName, fault: Fault| {
            Error::from(fault).within(format_args!("cannot read {table} with these {key}")).at_setting(key)
        };
        let unfiltered = selection.select(&[], &[]).0;
        let columns = connection.columns_of(&unfiltered).map_err(|fault| match shard.columns.is_empty() {
            true => Error::from(fault).within(format_args!("cannot read {}", selection.table)),
            false => blame("columns", &selection.table, fault),
        })?;
        if shard.columns.is_empty() {
            selection.items = columns.iter().map(|column| quote_name(&column.name_str())).collect();
        } else {
            // An aggregate gives a row even from none.
            let is_aggregate = !connection.query(&format!("{unfiltered} WHERE FALSE"))?.is_empty();
            // A comment such as `/*!50000DISTINCT*/` puts digits before a word.
            let spans_rows = shard.columns.iter().flat_map(|item| words(item)).any(|word| {
                matches!(word.trim_start_matches(char::is_numeric), "distinct" | "distinctrow" | "over" | "union")
            });
            let has_variable = shard.columns.iter().any(|item| item.contains(":="));
            selection.is_row_by_row = !(is_aggregate || spans_rows || has_variable);
        }
        selection.is_itemised = selection.is_row_by_row && selection.items.len() == columns.len();
        selection.condition.clone_from(&shard.condition);
        if let Some(condition) = &selection.condition {
            let place = format!("cannot read {} with this where", selection.table);
            let refused = |fault: Fault| Error::from(fault).within(&place).at_setting("where");
            // If it parses within one pair of parentheses, as `a) OR (b` does, it cannot leave two.
            connection.columns_of(&format!("{unfiltered} WHERE ({condition}\n)")).map_err(refused)?;
            connection.columns_of(&selection.select(&[], &[]).0).map_err(refused)?;
        }
        selection.may_read_other_tables = may_read_tables(connection, shard.columns.iter().chain(&shard.condition))?;
        Ok((selection, columns.to_vec()))
    }

    pub fn read_along(&mut self, key: &Key) {
        self.forced_index = key.index.clone().filter(|_| self.takes_all_rows());
    }

    /// If the item is just that TIMESTAMP column, has the server send its seconds since 1970.
    pub fn count_seconds(&mut self, position: usize, column: &Column) {
        let name = column.org_name_str();
        let is_plain = |item: &&mut String| item.trim().trim_matches('`').eq_ignore_ascii_case(&name);
        if let Some(item) = self.items.get_mut(position).filter(|_| self.is_itemised).filter(is_plain) {
            *item = format!("UNIX_TIMESTAMP({}) AS {}", quote_name(&name), quote_name(&column.name_str()));
        }
    }

    pub fn takes_all_rows(&self) -> bool {
        self.condition.is_none()
    }

    /// The FROM and WHERE clauses, with these `conditions` beside the job's.
    pub fn from(&self, conditions: &[String]) -> String {
        let index = self.forced_index.as_ref().map(|index| format!(" FORCE INDEX ({})", quote_name(index)));
        let own = self.condition.iter().map(|condition| format!("(({condition}\n))"));
        let all = Vec::from_iter(own.chain(conditions.iter().cloned())).join(" AND ");
        let filter = if all.is_empty() { all } else { format!(" WHERE {all}") };
        format!("FROM {}{}{filter}", self.table.quoted(), index.unwrap_or_default())
    }

    /// A query for at least the `wanted` columns, or all if none is, and the place of each in its rows.
    pub fn select(&self, wanted: &[usize], conditions: &[String]) -> (String, Vec<usize>) {
        let (items, places) = match self.is_itemised && !wanted.is_empty() {
            true => (wanted.iter().map(|&column| self.items[column].clone()).collect(), (0..wanted.len()).collect()),
            false => (self.items.clone(), wanted.to_vec()),
        };
        (format!("SELECT {}\n{}", items.join("\n,"), self.from(conditions)), places)
    }
}

fn may_read_tables<'a>(connection: &mut Connection, sql: impl Iterator<Item = &'a String>) -> Result<bool, Fault> {
    let words = Vec::from_iter(sql.filter(|sql| sql.contains('(')).flat_map(|sql| words(sql)));
    if words.is_empty() || words.iter().any(|word| word == "select") {
        return Ok(!words.is_empty());
    }
    // An account sees the functions that it may call.
    let query = format!("SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_NAME IN ('{}')", words.join("','"));
    match connection.query(&query) {
        Err(fault @ Fault::Refused(_)) if !fault.is_outage() => Ok(true),
        functions => Ok(!functions?.is_empty()),
    }
}

/// In lower case. Those in strings count too, which errs on the safe side.
fn words(sql: &str) -> impl Iterator<Item = String> {
    sql.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).map(str::to_lowercase)
}
