//! Reading the keys that both writers have.

use std::collections::BTreeMap;

use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Error, Result};

const DEFAULT_GROUP_BYTES: usize = 32 << 20;
/// A group leaves the sandbox in one call.
const MAX_GROUP_BYTES: u64 = 64 << 20;
const MIN_GROUP_BYTES: u64 = 1 << 10;
/// For a batch, its values on their way through, and the codec.
const WORKING_BYTES: u64 = 16 << 20;

/// The size of a stripe or row group, from the setting `key`.
pub fn group_bytes(key: &str, size: Option<&str>) -> Result<usize> {
    match size.map(str::parse::<bytesize::ByteSize>) {
        None => Ok(DEFAULT_GROUP_BYTES),
        Some(Ok(bytesize::ByteSize(bytes @ MIN_GROUP_BYTES..=MAX_GROUP_BYTES))) => Ok(bytes as usize),
        Some(_) => Err(Error::new("expected a size from \"1KiB\" to \"64MiB\"").at_setting(key)),
    }
}

/// What a writer holds at most: a group in pieces, and the same joined.
pub fn memory(group_bytes: usize) -> u64 {
    2 * group_bytes as u64 + WORKING_BYTES
}

/// Whether Hive 3 or later made the table with these parameters. It gives each a bucketing version.
pub fn is_from_hive_3(properties: Option<&BTreeMap<String, String>>) -> bool {
    properties.is_some_and(|properties| properties.contains_key("bucketing_version"))
}

/// A Hive table gets the calendar that its Hive assumes. Hive 4 reads the file's mark.
pub fn table_calendar(serde: Option<&str>, properties: Option<&BTreeMap<String, String>>) -> Option<Calendar> {
    serde.map(|_| if is_from_hive_3(properties) { Calendar::Proleptic } else { Calendar::Hybrid })
}

/// The compression that a Hive table asks for in its parameter `key`, given the names that it may use.
pub fn table_compression<T: Copy>(
    properties: Option<&BTreeMap<String, String>>,
    key: &str,
    known: &[(&str, T)],
) -> Result<Option<T>> {
    let Some(asked) = properties.and_then(|properties| properties.get(key)) else { return Ok(None) };
    match known.iter().find(|(name, _)| name.eq_ignore_ascii_case(asked.trim())) {
        Some(&(_, compression)) => Ok(Some(compression)),
        None => Err(Error::new(format!("the table's {key} is {asked}, which cannot be written; set compression"))),
    }
}
