//! One table or query.

use mysql_async::Column;
use rowferry_columns::DataType;
use rowferry_core::{Error, Result, Section, ensure, error};
use serde::{Deserialize, Serialize};

use super::endpoint::Planner;
use super::settings::{Settings, Shard};
use super::splitting::{bounds::Search, key::Bound, key::Key, selection::Selection};
use super::types::type_of;
use crate::mysql::client::TableName;
use crate::sql::fault::Fault;

pub struct Part {
    /// For messages.
    pub name: String,
    /// Which of the source's endpoints has it.
    pub endpoint: usize,
    /// The one in which its SQL looks for tables.
    pub database: Option<String>,
    /// Their names and types, as the server gives them.
    pub columns: Vec<(String, Option<DataType>)>,
    /// Whether those are a table's own, and not a list that someone has put in order.
    pub has_all_columns: bool,
    /// Not known of a view or a query.
    pub has_transactions: Option<bool>,
    pub cuts: Cuts,
    rows: Rows,
    section: Section,
    /// Where the section names it.
    setting: String,
}

enum Rows {
    Table(Selection, Option<Key>),
    Query(String),
}

/// What a run stores of a part, to cut it in the same places again.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Cuts {
    key: String,
    bounds: Vec<Bound>,
}

impl Part {
    /// The shard's table or query at that `index`, as one split.
    pub fn plan(planner: &mut Planner, shard: &Shard, index: usize, settings: &Settings) -> Result<Self> {
        let setting = format!("{}[{index}]", if shard.queries.is_empty() { "table" } else { "query" });
        let here = |cause: Error| shard.section.locate(cause.or_at_setting(&setting));
        let (rows, columns, has_transactions) = match shard.queries.get(index) {
            Some(query) => plan_query(planner, query),
            None => plan_table(planner, &shard.tables[index], shard, settings),
        }
        .map_err(here)?;
        let described = |column: &Column| (column.name_str().into(), type_of(column, settings.timestamp_as_datetime));
        let columns: Vec<(String, _)> = columns.iter().map(described).collect();
        if columns.iter().any(|(_, data_type)| *data_type == Some(DataType::Instant)) {
            planner.learn_clock().map_err(here)?;
        }
        Ok(Self {
            name: if let Rows::Table(selection, _) = &rows { selection.table.to_string() } else { "query".to_owned() },
            endpoint: planner.number,
            database: planner.database.clone(),
            columns,
            has_all_columns: shard.queries.is_empty() && shard.columns.is_empty(),
            has_transactions,
            cuts: Cuts::default(),
            rows,
            section: shard.section.clone(),
            setting,
        })
    }

    /// Cuts it into splits: as an `earlier` run did, or else into so many `rows` each.
    pub fn cut(&mut self, planner: &mut Planner, earlier: Option<&Cuts>, rows: u64) -> Result<()> {
        let Rows::Table(selection, Some(key)) = &self.rows else { return Ok(()) };
        let (signature, clock) = (key.signature(), planner.endpoint.clock.as_deref());
        self.cuts = match earlier {
            Some(cuts) if cuts.key == signature && cuts.bounds.iter().all(|bound| key.can_cut_at(bound, clock)) => {
                cuts.clone()
            }
            Some(_) => return Err(error!("{} was split by another key then", self.name)),
            None => {
                let bounds = Search { connection: &mut planner.connection, selection, key, clock }.bounds(rows);
                let failed =
                    |fault: Fault| self.locate(Error::from(fault).within(format_args!("cannot split {}", self.name)));
                Cuts { key: signature, bounds: bounds.map_err(failed)? }
            }
        };
        Ok(())
    }

    pub fn locate(&self, cause: Error) -> Error {
        self.section.locate(cause.or_at_setting(&self.setting))
    }

    pub fn splits(&self) -> usize {
        self.cuts.bounds.len() + 1
    }

    pub fn table(&self) -> Option<&TableName> {
        if let Rows::Table(selection, _) = &self.rows { Some(&selection.table) } else { None }
    }

    pub fn key(&self) -> Option<&Key> {
        if let Rows::Table(_, key) = &self.rows { key.as_ref() } else { None }
    }

    /// Whether it reads nothing but one table, so that a lock on that holds its rows still.
    pub fn can_be_locked(&self) -> bool {
        self.has_transactions.is_some()
            && matches!(&self.rows, Rows::Table(selection, _) if !selection.may_read_other_tables)
    }

    /// The key after which a split starts, for a message.
    pub fn start_of(&self, split: usize) -> Option<String> {
        Some(self.key()?.show(self.cuts.bounds.get(split.checked_sub(1)?)?))
    }

    /// Whether a result has the `wanted` columns in their `places`. A table may be altered after planning.
    pub fn still_has(&self, wanted: &[usize], places: &[usize], found: &[Column]) -> bool {
        let is_there = |(&column, &place): (&usize, &usize)| {
            let is_same =
                |found: &Column| found.org_name_ref().is_empty() || found.name_str() == self.columns[column].0;
            found.get(place).is_some_and(is_same)
        };
        wanted.iter().zip(places).all(is_there)
    }

    /// The query for one split, and the place of each `wanted` column in its rows.
    pub fn select(&self, split: usize, wanted: &[usize]) -> (String, Vec<usize>) {
        match &self.rows {
            Rows::Query(query) => (query.clone(), wanted.to_vec()),
            Rows::Table(selection, None) => selection.select(wanted, &[]),
            Rows::Table(selection, Some(key)) => {
                let after = split.checked_sub(1).map(|before| key.after(&self.cuts.bounds[before]));
                let up_to = self.cuts.bounds.get(split).map(|last| key.up_to(last));
                let (sql, places) = selection.select(wanted, &Vec::from_iter(after.into_iter().chain(up_to)));
                (format!("{sql} ORDER BY {}", key.row_order), places)
            }
        }
    }
}

type Planned = (Rows, Vec<Column>, Option<bool>);

fn plan_query(planner: &mut Planner, query: &str) -> Result<Planned> {
    let columns =
        planner.connection.columns_of(query).map_err(|fault| Error::from(fault).within("cannot run the query"))?;
    ensure!(!columns.is_empty(), "the query gives no columns; it must be one SELECT");
    planner.note_query(query)?;
    Ok((Rows::Query(query.to_owned()), columns.to_vec(), None))
}

fn plan_table(planner: &mut Planner, written: &str, shard: &Shard, settings: &Settings) -> Result<Planned> {
    let name = TableName::parse(written, planner.database.as_deref())?;
    let (table, has_transactions) = planner.describe(&name).map_err(|fault| {
        let advice = if fault.is_denied() { "; check its name, and grant SELECT on it" } else { "" };
        fault.advising(advice).within(format_args!("cannot read the table {name}"))
    })?;
    let (mut selection, columns) = Selection::plan(&mut planner.connection, name, shard)?;
    shard.columns.iter().chain(&shard.condition).for_each(|sql| planner.note_sql(sql, &table.timestamp_columns()));
    let key = Key::choose(&mut planner.connection, &table, shard.split_by.as_deref())?;
    let key = key.filter(|_| selection.is_row_by_row);
    if let Some(key) = &key {
        selection.read_along(key);
        if key.has_instants() {
            planner.learn_clock()?;
        }
    }
    for (position, column) in columns.iter().enumerate() {
        let is_instant = type_of(column, settings.timestamp_as_datetime) == Some(DataType::Instant);
        if is_instant && has_transactions.is_some() && !planner.learn_clock()?.is_fixed() {
            selection.count_seconds(position, column);
        }
    }
    Ok((Rows::Table(selection, key), columns, has_transactions))
}
