//! The first lines of a file: whether it is JSON Lines, and which columns it has.

use std::collections::{HashMap, HashSet};

use rowferry_lines::input::Lines;
use rowferry_sdk::{DataType, Error, Field, MAX_FIELDS, Result, Schema};

use crate::object::{Object, advance, current};
use crate::values::exact_double;

const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: u64 = 4 << 20;
const IS_ARRAY: &str = "it holds a JSON array, not one object on each line; jq -c '.[]' rewrites it";
const IS_SPREAD: &str = "an object is spread over several lines, as in pretty-printed JSON; jq -c . rewrites it";

pub struct Head {
    pub schema: Schema,
    /// The positions of the declared columns that no row has a key for, or of the others that are all `null`.
    pub unseen: Vec<usize>,
}

/// None for a file of no rows.
pub fn read(mut lines: Lines, declared: Option<&Schema>) -> Result<Option<Head>> {
    if !advance(&mut lines)? {
        return Ok(None);
    }
    let (place, first) = (lines.place(lines.count()), current(&lines).to_vec());
    let setting_error = |cause: &str| Err(Error::new(cause).within(&place));
    if first.starts_with(b"[") {
        return setting_error(IS_ARRAY);
    }
    let mut has_more = advance(&mut lines)?;
    let is_open = serde_json::from_slice::<Object<'_>>(&first).is_err_and(|error| error.is_eof());
    if is_open && has_more && Object::of_line(current(&lines)).is_err() {
        return setting_error(IS_SPREAD);
    }
    let mut sample = Sample::default();
    let mut lacking = Vec::from_iter(declared.into_iter().flatten().map(|field| field.name.to_lowercase()).enumerate());
    // Gives whether further rows could tell more.
    let mut add = |line: &[u8]| -> Result<bool> {
        if declared.is_none() {
            return sample.add(line).map(|()| true);
        }
        let keys = Object::of_line(line).into_iter().flat_map(|object| object.0);
        let keys = HashSet::<String>::from_iter(keys.map(|(key, _)| key.to_lowercase()));
        lacking.retain(|(_, name)| !keys.contains(name));
        Ok(!lacking.is_empty())
    };
    let mut wants_more = add(&first)?;
    for _ in 1..SAMPLE_ROWS {
        if !wants_more || !has_more || lines.bytes_passed() > SAMPLE_BYTES {
            break;
        }
        wants_more = add(current(&lines))?;
        has_more = advance(&mut lines)?;
    }
    if let Some(declared) = declared {
        let unseen = lacking.into_iter().map(|(position, _)| position).collect();
        return Ok(Some(Head { schema: declared.clone(), unseen }));
    }
    if sample.columns.is_empty() {
        return setting_error(
            &Object::of_line(&first).err().unwrap_or_else(|| "the rows have no keys; list columns".into()),
        );
    }
    let unseen = (0..sample.columns.len()).filter(|&position| !sample.columns[position].1.any).collect();
    let schema = sample.columns.into_iter().map(|(name, seen)| Field::new(name, seen.data_type())).collect();
    Ok(Some(Head { schema, unseen }))
}

#[derive(Default)]
struct Sample {
    columns: Vec<(String, Seen)>,
    positions: HashMap<String, usize>,
}

impl Sample {
    /// A bad line is for the scan to reject.
    fn add(&mut self, line: &[u8]) -> Result<()> {
        for (key, json) in Object::of_line(line).map_or_else(|_| Vec::new(), |object| object.0) {
            let position = *self.positions.entry(key.to_lowercase()).or_insert(self.columns.len());
            if position == MAX_FIELDS {
                return Err(Error::new(format!("its rows have over {MAX_FIELDS} keys, the most for a table")));
            }
            if position == self.columns.len() {
                self.columns.push((key.into_owned(), Seen::default()));
            }
            self.columns[position].1.add(json);
        }
        Ok(())
    }
}

/// Which types some value of a column has ruled out.
#[derive(Default)]
struct Seen {
    any: bool,
    nested: bool,
    not_boolean: bool,
    not_integer: bool,
    not_double: bool,
}

impl Seen {
    fn add(&mut self, json: &str) {
        if json != "null" {
            self.any = true;
            self.nested |= json.starts_with(['[', '{']);
            self.not_boolean |= !matches!(json, "true" | "false");
            self.not_integer |= json.parse::<i64>().is_err();
            self.not_double = self.not_double || exact_double(json).is_none();
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self { any: false, .. } => DataType::Text,
            Self { nested: true, .. } => DataType::Json,
            Self { not_boolean: false, .. } => DataType::Boolean,
            Self { not_integer: false, .. } => DataType::Int64,
            Self { not_double: false, .. } => DataType::Float64,
            _ => DataType::Text,
        }
    }
}
