//! Converting whole rows, of which some may not fit.

use std::collections::BTreeMap;

use rowferry_columns::{Batch, Column, DataType, Field};
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;
use rowferry_core::rows::bad_row::BadRow;
use rowferry_core::rows::records::Origin;

use super::Conversion;

impl Conversion {
    /// Gives the rows the types of the `wanted` columns, and makes bad rows of those that would lose by
    /// it. `advice` is the way out for a value of that type. A column that has its type costs nothing.
    pub fn fit(&self, split: u32, rows: Rows, wanted: &[Field], advice: impl Fn(&DataType) -> String) -> Result<Rows> {
        self.fit_and_count(split, rows, wanted, advice).map(|(rows, _)| rows)
    }

    /// Also gives how many values of the good rows were rounded.
    pub fn fit_and_count(
        &self,
        split: u32,
        rows: Rows,
        wanted: &[Field],
        advice: impl Fn(&DataType) -> String,
    ) -> Result<(Rows, u64)> {
        let mut rounded = 0;
        let convert = |(column, field): (&Column, &Field)| {
            let is_other = *column.data_type() != field.data_type;
            is_other.then(|| self.convert(column, &field.data_type, &mut rounded)).transpose()
        };
        let converted = Vec::from_iter(rows.batch.columns().iter().zip(wanted).map(convert));

        let mut misfits = BTreeMap::new();
        for ((column, field), _) in
            rows.batch.columns().iter().zip(wanted).zip(&converted).filter(|(_, new)| new.is_err())
        {
            for row in 0..column.len() {
                let Err(cause) = self.apply(&column.take(&[row as u32])?, &field.data_type) else { continue };
                misfits.entry(row).or_insert_with(|| {
                    let bad = BadRow {
                        origin: Origin { split, ordinal: rows.ordinals[row] },
                        column: Some(field.name.clone()),
                        value: Some(column.get(row).to_string()),
                        reason: format!("{cause}; {}", advice(column.data_type())),
                        values: Vec::new(),
                    };
                    bad.with_values(wanted, &rows.batch, row)
                });
            }
        }
        if !misfits.is_empty() {
            return self.fit_and_count(split, set_aside(rows, misfits)?, wanted, advice);
        }
        let count = rows.batch.rows();
        let columns = rows.batch.into_columns().into_iter().zip(converted).map(|(old, new)| Ok(new?.unwrap_or(old)));
        Ok((Rows { batch: Batch::new(count, columns.collect::<Result<_>>()?)?, ..rows }, rounded))
    }
}

/// By position and not by ordinal, which the rows that a transformer made of one share.
fn set_aside(mut rows: Rows, misfits: BTreeMap<usize, BadRow>) -> Result<Rows> {
    let kept = Vec::from_iter((0..rows.batch.rows() as u32).filter(|&row| !misfits.contains_key(&(row as usize))));
    rows.batch = rows.batch.take(&kept)?;
    rows.ordinals = kept.into_iter().map(|row| rows.ordinals[row as usize]).collect();
    rows.bad.extend(misfits.into_values());
    Ok(rows)
}
