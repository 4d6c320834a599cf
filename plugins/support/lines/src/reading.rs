//! What every reader of lines needs, between the lines and its batches.

use rowferry_sdk::{Batch, Column, ColumnPath, DataType, Decimal, Error, Reject, Result, Rows};

/// What a value is taken to add to a batch besides its text: the most that any slot takes.
pub const SLOT_BYTES: usize = 16;

/// The property of a layout whose columns and types were taken from the file's first rows.
pub const INFERRED: &str = "rowferry.inferred";

/// The property of a layout that lists the columns of which the file's first rows tell nothing.
pub fn unseen(columns: impl Iterator<Item = usize>) -> (String, String) {
    ("rowferry.unseen".into(), Vec::from_iter(columns.map(|column| column.to_string())).join(","))
}

pub fn changed() -> Error {
    Error::new("the file has changed since the run was planned; run the job again")
}

/// The `good` ones of the `built` rows. Each column is the one in which its wanted path starts.
pub fn rows(
    columns: Vec<Column>,
    wanted: &[ColumnPath],
    built: usize,
    good: &[u32],
    rejects: Vec<Reject>,
) -> Result<Rows> {
    let columns = columns.into_iter().zip(wanted).map(|(column, path)| member(column, &path[1..]));
    let batch = Batch::new(built, columns.collect::<Result<_>>()?)?;
    let mut rows = Rows::from(if good.len() == built { batch } else { batch.take(good)? });
    rows.rejects = rejects;
    Ok(rows)
}

/// The members of a null struct were built as nulls, so they need nothing from it.
fn member(column: Column, path: &[usize]) -> Result<Column> {
    let Some((&index, below)) = path.split_first() else { return Ok(column) };
    let child = column.children().get(index).filter(|_| matches!(column.data_type(), DataType::Struct(_)));
    member(child.ok_or_else(changed)?.clone(), below)
}

/// Reads `-1.5` or `15e-1`, with every digit.
pub fn decimal(text: &str) -> Option<Decimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let Decimal { unscaled, scale } = Decimal::parse(mantissa)?;
    let scale = i32::from(scale) - i32::from(exponent.parse::<i8>().ok()?);
    match u8::try_from(scale) {
        Ok(scale) => Some(Decimal::new(unscaled, scale)).filter(|_| scale <= Decimal::MAX_DIGITS),
        Err(_) => Some(Decimal::new(Decimal::new(unscaled, 0).with_scale(u8::try_from(-scale).ok()?)?.unscaled, 0)),
    }
}
