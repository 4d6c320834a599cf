//! What a plugin made of its rows, and what the tests made of that.

use std::collections::BTreeMap;

use rowferry_core::{Result, Rows, error};

/// Each rule, and why it is broken.
pub type TestResults = Vec<(&'static str, Result<()>)>;

/// What became of each input row, by its ordinal: the rows made of it, or none if it was rejected.
#[derive(Default, PartialEq)]
pub struct Outcomes(pub BTreeMap<u64, Option<Vec<Vec<String>>>>);

impl Outcomes {
    pub fn add(&mut self, rows: &Rows) {
        for (row, &ordinal) in rows.ordinals.iter().enumerate() {
            let json = |value: rowferry_columns::Value<'_>| {
                let mut json = String::new();
                value.write_json(&mut json);
                json
            };
            self.0.entry(ordinal).or_default().get_or_insert_default().push(rows.batch.row(row).map(json).collect());
        }
        self.0.extend(rows.bad.iter().map(|bad| (bad.origin.ordinal, None)));
    }

    pub fn must_equal(&self, other: Result<Self>) -> Result<()> {
        let other = other?;
        match self.0.keys().chain(other.0.keys()).filter(|row| self.0.get(row) != other.0.get(row)).min() {
            Some(row) => Err(error!("row {} came out differently", row + 1)),
            None => Ok(()),
        }
    }
}
