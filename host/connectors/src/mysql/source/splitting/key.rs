//! The order in which a table is read and cut, and the SQL for a stretch of it.
//!
//! Only the server compares values, so any type and collation will do. A bound's two conditions,
//! "up to it" and "after it", are each other's opposite for every row, NULLs included.

use rowferry_columns::{Timestamp, same_name};
use rowferry_core::error::suggestion;
use rowferry_core::{Result, error};

use crate::mysql::client::{Column, Connection, Table, TextRow, quote_name};
use crate::mysql::source::clock::Clock;

/// An index serves an ENUM only for equality, so a range of them is spelt out, up to this many.
const MAX_LISTED_MEMBERS: usize = 1000;

/// A value for each of the key's columns, as [`Key::selected`] gives them.
pub type Bound = Vec<Option<String>>;

pub struct Key {
    columns: Vec<KeyColumn>,
    /// One that holds the rows in this order.
    pub index: Option<String>,
    /// What follows ORDER BY when rows are read.
    pub row_order: String,
    is_unique: bool,
}

#[derive(Clone)]
struct KeyColumn {
    /// With its table, so that no alias can stand for it.
    sql: String,
    name: String,
    kind: Kind,
    is_nullable: bool,
    is_descending: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum Kind {
    Integer,
    /// Also YEAR, BIT and SET.
    Number,
    Float,
    /// With at most this many members.
    Enum(usize),
    /// With the prefix that names its character set, if it has one.
    Bytes(String),
    Time,
    Date,
    Instant,
    /// Such as MariaDB's UUID and INET6.
    Other,
}

struct Index {
    name: String,
    columns: Vec<KeyColumn>,
    is_unique: bool,
    /// Not so if it is a hash, or holds only prefixes.
    is_ordered: bool,
}

impl Key {
    /// None if nothing tells the rows apart, and the job names no column.
    pub fn choose(connection: &mut Connection, table: &Table, split_by: Option<&str>) -> Result<Option<Self>> {
        let rows = connection.query(&format!("SHOW INDEX FROM {}", table.name.quoted()))?;
        let indexes = rows.chunk_by(|a, b| a.text("Key_name") == b.text("Key_name"));
        let indexes = Vec::from_iter(indexes.filter_map(|rows| Index::new(rows, table)));
        let identifying =
            indexes.iter().filter(|index| index.is_unique && index.columns.iter().all(|one| !one.is_nullable));
        let primary = identifying.min_by_key(|index| index.name != "PRIMARY");
        let whole = |index: &Index| Self {
            columns: index.columns.clone(),
            index: index.is_ordered.then(|| index.name.clone()),
            row_order: order(&index.columns),
            is_unique: true,
        };
        let Some(name) = split_by.map(|name| name.trim().trim_matches('`')) else { return Ok(primary.map(whole)) };
        if let Some(primary) = primary.filter(|index| same_name(&index.columns[0].name, name)) {
            return Ok(Some(whole(primary)));
        }

        let first = KeyColumn::new(table, name).ok_or_else(|| {
            let advice = suggestion(name, table.columns.iter().map(|column| &*column.target.name));
            let advice = advice.unwrap_or_else(|| "; name one that holds numbers, text, bytes or times".to_owned());
            error!("split_by cannot be \"{name}\": {} has no such column to split by{advice}", table.name)
                .at_setting("split_by")
        })?;
        // The primary key follows, to cut among the rows of one value. InnoDB ends each index with it.
        let rest = primary.iter().flat_map(|index| &index.columns).filter(|column| column.name != first.name);
        let columns = Vec::from_iter([&first].into_iter().chain(rest).cloned());
        let serves = |index: &&Index| {
            index.is_ordered && order(&index.columns) == order(&columns[..index.columns.len().min(columns.len())])
        };
        let index = indexes.iter().find(serves).map(|index| index.name.clone());
        let row_order = order(primary.filter(|_| index.is_none()).map_or(&columns, |primary| &primary.columns));
        Ok(Some(Self { columns, index, row_order, is_unique: false }))
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| &*column.name)
    }

    pub fn names(&self) -> String {
        Vec::from_iter(self.columns()).join(", ")
    }

    /// Differs if bounds that were found for it would mean something else.
    pub fn signature(&self) -> String {
        String::from_iter(self.columns.iter().map(|one| format!("{} {:?} {};", one.name, one.kind, one.is_descending)))
    }

    pub fn order(&self) -> String {
        order(&self.columns)
    }

    pub fn has_instants(&self) -> bool {
        self.columns.iter().any(|column| column.kind == Kind::Instant)
    }

    /// Whether it is one rising column that holds no integer twice.
    pub fn is_serial(&self) -> bool {
        self.is_unique && matches!(self.columns[..], [KeyColumn { kind: Kind::Integer, is_descending: false, .. }])
    }

    /// A select list that gives a row's key with nothing lost.
    pub fn selected(&self) -> String {
        let exact = |KeyColumn { sql, kind, .. }: &KeyColumn| match kind {
            Kind::Integer | Kind::Number | Kind::Enum(_) => format!("{sql} + 0"),
            Kind::Float => format!("{sql} + 0e0"),
            Kind::Bytes(_) => format!("HEX({sql})"),
            Kind::Time | Kind::Date | Kind::Instant | Kind::Other => sql.clone(),
        };
        Vec::from_iter(self.columns.iter().map(exact)).join(", ")
    }

    pub fn bound(&self, row: &TextRow) -> Bound {
        (0..self.columns.len()).map(|at| row.get(at)).collect()
    }

    /// Whether it is safe in SQL, and has one meaning there. A zero date has none under some modes, and
    /// a TIMESTAMP in the hour that comes twice has two.
    pub fn can_cut_at(&self, bound: &Bound, clock: Option<&Clock>) -> bool {
        let is_sound = |(column, text): (&KeyColumn, &Option<String>)| {
            let Some(text) = text else { return column.is_nullable };
            let time = || Timestamp::parse(text).filter(|time| time.date().is_some());
            match column.kind {
                Kind::Integer => text.parse::<i128>().is_ok(),
                Kind::Enum(_) => text.parse::<usize>().is_ok(),
                Kind::Number | Kind::Float => text.parse().is_ok_and(f64::is_finite),
                Kind::Bytes(_) => hex::decode(text).is_ok(),
                Kind::Date => time().is_some(),
                Kind::Instant => time().and_then(|time| clock?.instant(time)).is_some(),
                Kind::Time | Kind::Other => text.chars().all(|c| c.is_ascii_hexdigit() || "-:.".contains(c)),
            }
        };
        bound.len() == self.columns.len() && self.columns.iter().zip(bound).all(is_sound)
    }

    pub fn after(&self, bound: &Bound) -> String {
        self.beside(bound, true)
    }

    /// With the bound itself.
    pub fn up_to(&self, bound: &Bound) -> String {
        self.beside(bound, false)
    }

    /// Spelt out column by column, since servers use no index for `(a, b) > (1, 2)`.
    fn beside(&self, bound: &Bound, is_after: bool) -> String {
        let (mut equal, mut ways) = (Vec::new(), Vec::new());
        for (column, text) in self.columns.iter().zip(bound) {
            let beyond = column.beyond(text.as_deref(), is_after != column.is_descending);
            ways.extend(beyond.map(|beyond| [&equal[..], &[beyond]].concat().join(" AND ")));
            equal.push(match text {
                Some(text) => format!("{} = {}", column.sql, column.literal(text)),
                None => format!("{} IS NULL", column.sql),
            });
        }
        ways.push(if is_after { "FALSE".to_owned() } else { equal.join(" AND ") });
        format!("({})", ways.join(" OR "))
    }

    /// Such as `id 7`, for a message.
    pub fn show(&self, bound: &Bound) -> String {
        let show = |(column, text): (&KeyColumn, &Option<String>)| {
            format!("{} {}", column.name, text.as_ref().map_or("NULL".to_owned(), |text| column.literal(text)))
        };
        Vec::from_iter(self.columns.iter().zip(bound).map(show)).join(" and ")
    }
}

fn order(columns: &[KeyColumn]) -> String {
    let term = |column: &KeyColumn| format!("{}{}", column.sql, if column.is_descending { " DESC" } else { "" });
    Vec::from_iter(columns.iter().map(term)).join(", ")
}

impl Index {
    /// None if it is hidden, or on an expression or a column that the account cannot see.
    fn new(rows: &[TextRow], table: &Table) -> Option<Self> {
        let first = rows.first().filter(|row| row.text("Visible") != "NO" && row.text("Ignored") != "YES")?;
        let column = |row: &TextRow| {
            let column = KeyColumn::new(table, &row.get("Column_name")?)?;
            Some(KeyColumn { is_descending: row.text("Collation") == "D", ..column })
        };
        Some(Self {
            name: first.text("Key_name"),
            columns: rows.iter().map(column).collect::<Option<_>>()?,
            is_unique: first.text("Non_unique") == "0",
            is_ordered: rows.iter().all(|row| row.get("Sub_part").is_none() && row.get("Collation").is_some()),
        })
    }
}

impl KeyColumn {
    fn new(table: &Table, name: &str) -> Option<Self> {
        let Column { target, collation, .. } = table.columns.iter().find(|one| same_name(&one.target.name, name))?;
        let kind = match target.sql_type.split(['(', ' ']).next()? {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Kind::Integer,
            "decimal" | "year" | "bit" | "set" => Kind::Number,
            "float" | "double" => Kind::Float,
            "enum" => Kind::Enum(target.sql_type.matches(',').count() + 1),
            "time" => Kind::Time,
            "date" | "datetime" => Kind::Date,
            "timestamp" => Kind::Instant,
            "uuid" | "inet4" | "inet6" => Kind::Other,
            name if name.ends_with("binary") || name.ends_with("blob") => Kind::Bytes(String::new()),
            name if name.ends_with("char") || name.ends_with("text") => {
                Kind::Bytes(format!("_{} ", collation.split('_').next()?))
            }
            _ => return None,
        };
        let sql = format!("{}.{}", quote_name(&table.name.table), quote_name(&target.name));
        Some(Self { sql, name: target.name.clone(), kind, is_nullable: target.nullable, is_descending: false })
    }

    /// It means the same under every `sql_mode`.
    fn literal(&self, text: &str) -> String {
        match &self.kind {
            Kind::Float if !text.contains('e') => format!("{text}e0"),
            Kind::Integer | Kind::Number | Kind::Float | Kind::Enum(_) => text.to_owned(),
            Kind::Bytes(character_set) => format!("{character_set}X'{text}'"),
            Kind::Time => format!("TIME '{text}'"),
            Kind::Date | Kind::Instant | Kind::Other => format!("'{text}'"),
        }
    }

    /// That it is above or below a value. NULL is the least. None if nothing is.
    fn beyond(&self, text: Option<&str>, is_above: bool) -> Option<String> {
        let sql = &self.sql;
        let Some(text) = text else { return is_above.then(|| format!("{sql} IS NOT NULL")) };
        let strict = match (&self.kind, text.parse::<usize>()) {
            (&Kind::Enum(members @ ..=MAX_LISTED_MEMBERS), Ok(member)) => {
                let others = (0..=members).filter(|&other| if is_above { other > member } else { other < member });
                let list = Vec::from_iter(others.map(|other| other.to_string())).join(",");
                if list.is_empty() { "FALSE".to_owned() } else { format!("{sql} IN ({list})") }
            }
            _ => format!("{sql} {} {}", if is_above { '>' } else { '<' }, self.literal(text)),
        };
        Some(if self.is_nullable && !is_above { format!("({strict} OR {sql} IS NULL)") } else { strict })
    }
}
