//! Which of the table's rows an upsert may update.
//!
//! ON DUPLICATE KEY UPDATE takes the row that it meets on any unique key. That may be another record, whose id
//! it would rewrite, and so hand its other columns and its children to the source's row.

use rowferry_core::connector::TargetTable;

use crate::mysql::client::Table;
use crate::mysql::sink::encode::encoding::fields;
use crate::mysql::sink::encode::sort_key::SortKey;
use crate::mysql::sink::settings::Settings;

const OUT_OF_RANGE: u16 = 1690;

/// A mapped column, and how much of it counts if not all.
type Part = (usize, Option<usize>);

#[derive(Default)]
pub struct Identity {
    /// What the source fills of the primary key.
    primary: Vec<Part>,
    /// The key that rows are sorted by, if that is another.
    unique: Vec<Part>,
    generated_id: Option<usize>,
}

impl Identity {
    pub fn new(
        settings: &Settings,
        table: &Table,
        mapped: &TargetTable,
        key: Option<&SortKey>,
        generated_id: Option<usize>,
    ) -> Self {
        if !table.has_second_key(mapped) {
            return Self::default();
        }
        let parts = |name: &str| {
            let parts = table.unique_keys.iter().filter(|key| key.name == name).flat_map(|key| &key.parts);
            Vec::from_iter(parts.filter_map(|part| Some((mapped.position(&part.column)?, part.prefix))))
        };
        // In source order, meeting a row on any unique key has one outcome.
        let unique = key.filter(|key| key.name != "PRIMARY" && settings.keep_order != Some(true));
        Self { primary: parts("PRIMARY"), unique: unique.map(|key| parts(&key.name)).unwrap_or_default(), generated_id }
    }

    /// If not, the row may meet its earlier version on any unique key.
    pub fn is_in(&self, line: &[u8]) -> bool {
        let mut columns = self.unique.iter().map(|&(column, _)| column).chain(self.generated_id);
        columns.all(|column| fields(line).nth(column) != Some(None))
    }

    /// Gives the `old` row's columns the `new` values, or fails if it is another record. `has_key` is whether
    /// the identity [is in](Self::is_in) the new row.
    pub fn assignments(&self, old: &[String], new: &[String], has_key: bool) -> String {
        let kept = self.generated_id.filter(|_| !has_key);
        let parts = self.primary.iter().chain(self.unique.iter().filter(|_| has_key));
        let parts = Vec::from_iter(parts.filter(|(column, _)| Some(*column) != kept));
        let same = Vec::from_iter(parts.iter().map(|&&(column, prefix)| match prefix {
            Some(length) => format!("LEFT({}, {length}) <=> LEFT({}, {length})", old[column], new[column]),
            None => format!("{} <=> {}", old[column], new[column]),
        }));
        // SQL has no expression that raises an error, but adding to the greatest number does.
        let guard = parts
            .first()
            .map(|&&(column, _)| format!("{0} = IF(~0 + (NOT ({1})), {0}, NULL)", old[column], same.join(" AND ")));
        let assignment = |column: usize| {
            format!("{} = {}", old[column], if Some(column) == kept { &old[column] } else { &new[column] })
        };
        Vec::from_iter(guard.into_iter().chain((0..old.len()).map(assignment))).join(", ")
    }

    /// Whether this is how the [`assignments`](Self::assignments) fail.
    pub fn is_mismatch(code: Option<u16>, message: &str) -> bool {
        code == Some(OUT_OF_RANGE) && ["~(0) + ", "~0 + "].iter().any(|sum| message.contains(sum))
    }

    pub fn explain_mismatch(&self, mapped: &TargetTable) -> String {
        let names = self.primary.iter().chain(&self.unique).map(|&(column, _)| &*mapped.columns[column].name);
        let names = Vec::from_iter(names).join(", ");
        let way_out = match self.unique.is_empty() {
            true => format!("leave {names} out of it, so that rows meet on the other key"),
            false => "set keep_order = true, so that rows meet on any unique key".to_owned(),
        };
        format!(
            "a row with another {names} has one of its unique values, and an upsert never rewrites the key that it \
             finds rows by; correct the source, or {way_out}"
        )
    }
}
