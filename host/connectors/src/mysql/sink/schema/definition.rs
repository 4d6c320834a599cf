//! The table that `create_table` makes: one that holds every value of the source's types.

use rowferry_columns::{DataType, Field};
use rowferry_core::error::suggestion;
use rowferry_core::{Result, error};

use crate::mysql::client::{Column, Connection, KeyPart, Table, UniqueKey, quote_name};
use crate::mysql::sink::settings::Settings;

/// InnoDB's limit of 3,072 bytes for a key, in characters, less some room for other columns.
const KEY_CHARS: u32 = 750;
const USUAL_KEY_CHARS: u32 = 255;
/// MySQL's limit of 65,535 bytes for a row, likewise. TEXT does not count.
const ROW_CHARS: u32 = 12_000;
/// InnoDB's limit for what a row keeps in its page. A string of [`OFF_PAGE_CHARS`] or more may move
/// out, and then leaves at most [`COLUMN_BYTES`], which is also more than any other type takes.
const PAGE_BYTES: u32 = 8000;
const OFF_PAGE_CHARS: u32 = 64;
const COLUMN_BYTES: u32 = 42;
const TABLE_EXISTS: u16 = 1050;

pub struct Definition {
    pub sql: String,
    /// What the server would say of it.
    pub table: Table,
}

impl Definition {
    pub fn new(input: &[Field], settings: &Settings, connection: &mut Connection) -> Result<Self> {
        let names = match settings.columns.as_ref().filter(|listed| **listed != ["*"]) {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => Vec::from_iter(input.iter().map(|field| field.name.as_str())),
        };
        let columns =
            Vec::from_iter(names.iter().zip(input).map(|(name, field)| Field::new(*name, field.data_type.clone())));
        let key = key_of(&columns, &settings.primary_key)?;
        if key.is_empty() && settings.mode.meets_old_rows() {
            let (table, mode) = (&settings.table, settings.mode);
            let cause =
                error!("mode {mode} finds rows by a key, and {table} would be created with none; set primary_key");
            return Err(cause.at_setting("create_table"));
        }
        // Keys that differ in Hive, if only by case or a trailing space, must differ here.
        let exact: Option<String> = connection.value(
            "SELECT COLLATION_NAME FROM information_schema.COLLATIONS \
             WHERE COLLATION_NAME IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin') LIMIT 1",
        )?;
        let exact = exact.as_deref().unwrap_or("utf8mb4_bin");

        let strings = key.iter().filter(|field| field.data_type.is_text() || field.data_type == DataType::Binary);
        let (key_chars, mut row_chars) = (KEY_CHARS / strings.count().max(1) as u32, ROW_CHARS);
        let (mut lines, mut described) = (Vec::new(), Vec::new());
        let mut page_bytes = PAGE_BYTES.saturating_sub(COLUMN_BYTES * columns.len() as u32);
        for field in &columns {
            let is_key = key.contains(&field);
            let data_type = within_page(&field.data_type, &mut page_bytes);
            let sql_type = sql_type(&data_type, is_key.then_some(key_chars), &mut row_chars);
            let is_text = sql_type.contains("char") || sql_type.contains("text");
            let collate = if is_key && is_text { format!(" COLLATE {exact}") } else { String::new() };
            let not_null = if is_key { " NOT NULL" } else { "" };
            lines.push(format!("  {} {sql_type}{collate}{not_null}", quote_name(&field.name)));
            described.push(Column::new(&field.name, sql_type, !is_key, if is_text { exact } else { "" }));
        }
        let mut unique_keys = Vec::new();
        if !key.is_empty() {
            lines.push(format!(
                "  PRIMARY KEY ({})",
                Vec::from_iter(key.iter().map(|field| quote_name(&field.name))).join(", ")
            ));
            let parts = key.iter().map(|field| KeyPart { column: field.name.clone(), prefix: None }).collect();
            unique_keys.push(UniqueKey { name: "PRIMARY".to_owned(), parts });
        }
        let (name, lines) = (settings.table.clone(), lines.join(",\n"));
        Ok(Self {
            sql: format!("CREATE TABLE {} (\n{lines}\n) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4", name.quoted()),
            table: Table { name, columns: described, unique_keys, has_transactions: true },
        })
    }

    pub fn create(&self, connection: &mut Connection) -> Result<()> {
        match connection.run(&self.sql) {
            Ok(_) => tracing::info!("created the table {}", self.table.name),
            Err(fault) if fault.code() == Some(TABLE_EXISTS) => {}
            Err(fault) => {
                let advice = "; `rowferry check` prints the statement, to amend or to hand to a DBA";
                let cause = fault.advising(advice).within(format_args!("cannot create {}", self.table.name));
                return Err(cause.at_setting("create_table"));
            }
        }
        Ok(())
    }
}

fn key_of<'a>(columns: &'a [Field], names: &[String]) -> Result<Vec<&'a Field>> {
    let mut key = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let fault = match columns.iter().find(|column| column.is_named(name)) {
            None => {
                let advice = suggestion(name, columns.iter().map(|column| column.name.as_str()));
                format!("is no column of the source{}", advice.unwrap_or_default())
            }
            Some(column) if key.contains(&column) => "is listed twice".to_owned(),
            Some(column) if column.data_type.is_nested() || column.data_type == DataType::Json => {
                format!("is of type {}, which no key can hold", column.data_type)
            }
            Some(column) => {
                key.push(column);
                continue;
            }
        };
        return Err(error!("primary_key: \"{name}\" {fault}").at_setting(format!("primary_key[{index}]")));
    }
    Ok(key)
}

/// Lengthens a short string once the page is full.
fn within_page(data_type: &DataType, page_bytes: &mut u32) -> DataType {
    let (length, longer) = match *data_type {
        DataType::Char(length @ ..OFF_PAGE_CHARS) => (length, DataType::Char(OFF_PAGE_CHARS)),
        DataType::Varchar(length @ ..OFF_PAGE_CHARS) => (length, DataType::Varchar(OFF_PAGE_CHARS)),
        _ => return data_type.clone(),
    };
    let Some(left) = page_bytes.checked_sub((4 * length + 1).saturating_sub(COLUMN_BYTES)) else { return longer };
    *page_bytes = left;
    data_type.clone()
}

/// `key_chars` is the room for a part of the key, and `row_chars` what is left for other strings.
fn sql_type(data_type: &DataType, key_chars: Option<u32>, row_chars: &mut u32) -> String {
    use DataType as T;
    let name = match (data_type, key_chars) {
        (T::Text, Some(room)) => return format!("varchar({})", room.min(USUAL_KEY_CHARS)),
        (T::Binary, Some(room)) => return format!("varbinary({})", room.min(USUAL_KEY_CHARS)),
        (&T::Char(length @ ..=255), _) if length <= key_chars.unwrap_or(*row_chars) => {
            *row_chars = row_chars.saturating_sub(length);
            return format!("char({length})");
        }
        (&T::Varchar(length) | &T::Char(length), Some(room)) => return format!("varchar({})", length.min(room)),
        (&T::Varchar(length), None) if length <= *row_chars => {
            *row_chars -= length;
            return format!("varchar({length})");
        }
        (T::Decimal { precision: precision @ ..=65, scale: scale @ ..=30 }, _) => {
            return format!("decimal({precision},{scale})");
        }
        (T::Bit(bits), _) => return format!("bit({bits})"),
        (T::Decimal { .. }, _) => "varchar(80)",
        (T::Text | T::Varchar(_) | T::Char(_), _) => "longtext",
        (T::Binary, _) => "longblob",
        (T::Boolean, _) => "tinyint(1)",
        (T::Int8, _) => "tinyint",
        (T::Int16, _) => "smallint",
        (T::Int32, _) => "int",
        (T::Int64, _) => "bigint",
        (T::UInt8, _) => "tinyint unsigned",
        (T::UInt16, _) => "smallint unsigned",
        (T::UInt32, _) => "int unsigned",
        (T::UInt64, _) => "bigint unsigned",
        (T::Float32, _) => "float",
        (T::Float64, _) => "double",
        (T::Date, _) => "date",
        (T::Time, _) => "time(6)",
        // MySQL's TIMESTAMP would end in 2038.
        (T::Timestamp | T::Instant, _) => "datetime(6)",
        (T::Json | T::List(_) | T::Map(..) | T::Struct(_) | T::Union(_), _) => "json",
    };
    name.to_owned()
}
