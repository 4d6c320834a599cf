//! SQL conditions that find given rows again.

use rowferry_core::rows::is_unique;

use crate::mysql::client::quote_name;
use crate::mysql::sink::encode::encoding::{self, Encoding, NULL};
use crate::mysql::sink::encode::spelling::{Spelling, without_last};
use crate::mysql::sink::table::MySqlTable;

/// Past its memory for ranges, which holds some ten thousand, the server would scan the whole table.
pub const KEYS_PER_STATEMENT: usize = 1000;

/// Starts an address that is a whole condition. One that starts otherwise is a key's line.
const CONDITION: u8 = 0;

/// The fields of a key's columns.
pub type Key<'a> = Vec<Option<&'a [u8]>>;

/// `line` has every mapped column.
pub fn key_in<'a>(sink: &MySqlTable, line: &'a [u8]) -> Key<'a> {
    key_columns(sink).map(|column| encoding::fields(line).nth(column).flatten()).collect()
}

fn key_columns(sink: &MySqlTable) -> impl Iterator<Item = usize> {
    sink.key.iter().flat_map(|key| key.columns())
}

fn name(sink: &MySqlTable, column: usize) -> String {
    quote_name(&sink.mapped.columns[column].name)
}

/// In quotes, a long number might be compared as a double, and so match its neighbours.
pub fn write_literal(sink: &MySqlTable, column: usize, field: Option<&[u8]>, sql: &mut Vec<u8>) {
    let is_numeral =
        |field: &[u8]| str::from_utf8(field).is_ok_and(|text| rowferry_columns::Decimal::parse(text).is_some());
    let spelling = sink.spellings[column];
    match (spelling, field, field.and_then(|field| spelling.stored_float(field)).filter(|float| float.is_finite())) {
        (.., Some(float)) => sql.extend(format!("{float:e}").bytes()),
        (Spelling::Integer { .. } | Spelling::Decimal, Some(field), _) if is_numeral(field) => sql.extend(field),
        (Spelling::Padded, Some(field), _) => {
            encoding::write_literal(Encoding::Text, Some(without_last(b' ', field)), sql)
        }
        _ => encoding::write_literal(sink.encodings[column], field, sql),
    }
}

/// What follows a column's name. Given `<=>` on a unique key that holds a NULL, MySQL 5.7's DELETE misses rows.
fn write_equality(sink: &MySqlTable, column: usize, field: Option<&[u8]>, sql: &mut Vec<u8>) {
    sql.extend(if field.is_some() { " = " } else { " IS " }.bytes());
    write_literal(sink, column, field, sql);
}

/// Matches the rows that have any of these keys, as the server compares them. NULL matches NULL.
pub fn any_of(sink: &MySqlTable, keys: &[Key<'_>]) -> Vec<u8> {
    let names = Vec::from_iter(key_columns(sink).map(|column| (column, name(sink, column))));
    let is_list = names.len() == 1 && keys.iter().all(|key| key[0].is_some());
    let mut sql = if is_list { format!("{} IN (", names[0].1).into_bytes() } else { b"(".to_vec() };
    for (index, key) in keys.iter().enumerate() {
        sql.extend(
            if index == 0 {
                ""
            } else if is_list {
                ","
            } else {
                " OR "
            }
            .bytes(),
        );
        for (part, ((column, name), field)) in names.iter().zip(key).enumerate() {
            if is_list {
                write_literal(sink, *column, *field, &mut sql);
            } else {
                sql.extend([if part == 0 { "" } else { " AND " }, name].concat().bytes());
                write_equality(sink, *column, *field, &mut sql);
            }
        }
    }
    sql.push(b')');
    sql
}

/// Matches about the rows from one key to another: their shared start, and a range of the next column.
/// None if the index cannot find that range.
pub fn between(sink: &MySqlTable, first: &Key<'_>, last: &Key<'_>) -> Option<Vec<u8>> {
    let mut sql = Vec::new();
    for (column, (&first, &last)) in key_columns(sink).zip(first.iter().zip(last)) {
        sql.extend(name(sink, column).bytes());
        if first == last {
            write_equality(sink, column, first, &mut sql);
            sql.extend(b" AND ");
            continue;
        }
        // The index has such values in the order of their numbers, and BETWEEN goes by their text.
        if ["enum", "set"].iter().any(|kind| sink.mapped.columns[column].sql_type.starts_with(kind)) {
            return None;
        }
        for (word, field) in [(" BETWEEN ", first?), (" AND ", last?)] {
            sql.extend(word.bytes());
            write_literal(sink, column, Some(field), &mut sql);
        }
        return Some(sql);
    }
    None
}

/// An expression for a condition on the table's integer primary key, in the rows whose key has a NULL.
pub fn handle(sink: &MySqlTable) -> String {
    let nullable = key_columns(sink).filter(|&column| sink.mapped.columns[column].nullable);
    let has_null = Vec::from_iter(nullable.map(|column| format!("{} IS NULL", name(sink, column))));
    match sink.table.integer_id().filter(|_| !has_null.is_empty()) {
        Some(id) => format!("IF({}, {}, NULL)", has_null.join(" OR "), quote_name(id)),
        None => "NULL".to_owned(),
    }
}

/// Writes what finds the row with this comparable `key` and these cells, and only rows that are like it. `id` is its [`handle`].
pub fn write_address<'r>(
    sink: &MySqlTable,
    key: &[u8],
    cell: impl Fn(usize) -> Option<&'r [u8]>,
    id: Option<&[u8]>,
    address: &mut Vec<u8>,
) {
    address.clear();
    if is_unique(key) {
        for column in key_columns(sink) {
            address.extend(cell(column).unwrap_or(NULL.as_bytes()));
            address.push(b'\t');
        }
        return;
    }
    address.push(CONDITION);
    if let Some((name, id)) = sink.table.integer_id().zip(id) {
        return address.extend([quote_name(name).as_bytes(), b" = ", id].concat());
    }
    address.extend(any_of(sink, &[key_columns(sink).map(&cell).collect()]));
    for (column, spelling) in sink.spellings.iter().enumerate() {
        let (name, cell) = (name(sink, column), cell(column));
        match (spelling, cell) {
            // By its bytes, since the collation may hold other texts equal to it.
            (Spelling::Exact | Spelling::Padded, Some(text)) if sink.encodings[column] != Encoding::Hex => {
                let bytes = hex::encode(encoding::unescape(text));
                address.extend(format!(" AND CAST(CONVERT({name} USING utf8mb4) AS BINARY) = X'{bytes}'").bytes());
            }
            (Spelling::Json, Some(json)) => {
                address.extend([format!(" AND {name} = CAST('").as_bytes(), json, b"' AS JSON)"].concat());
            }
            _ => {
                address.extend(format!(" AND {name}").bytes());
                write_equality(sink, column, cell, address);
            }
        }
    }
}

/// Conditions that together find the rows at these addresses, each with how many it stands for.
pub fn of_addresses<'a>(sink: &MySqlTable, addresses: impl Iterator<Item = &'a [u8]>) -> Vec<(Vec<u8>, usize)> {
    let (mut conditions, mut keys) = (Vec::new(), Vec::new());
    for address in addresses {
        match address {
            [CONDITION, condition @ ..] => conditions.push((condition.to_vec(), 1)),
            line => keys.push(encoding::fields(line).take(key_columns(sink).count()).collect()),
        }
    }
    conditions.extend(chunks(sink, &keys).map(|keys| (any_of(sink, keys), keys.len())));
    conditions
}

/// As many keys at a time as one statement takes.
pub fn chunks<'k, 'a>(sink: &MySqlTable, keys: &'k [Key<'a>]) -> impl Iterator<Item = &'k [Key<'a>]> {
    /// For a column's name, and the words around it.
    const BYTES_BESIDE_A_FIELD: usize = 280;
    let bytes = |key: &Key<'_>| key.iter().map(|field| field.map_or(0, <[u8]>::len) + BYTES_BESIDE_A_FIELD).sum();
    let widest: usize = keys.iter().map(bytes).max().unwrap_or(0);
    keys.chunks((sink.session.max_packet_bytes / 2 / widest.max(1)).clamp(1, KEYS_PER_STATEMENT))
}
