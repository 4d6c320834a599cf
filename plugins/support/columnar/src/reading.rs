//! The limits, errors and rejects that both readers have.

use rowferry_sdk::{Batch, Error, Reject, Result, Rows, zones};

/// The host takes 128 MiB from one call.
pub const MAX_ROW_BYTES: usize = 120 << 20;

/// An error for bytes that break the format.
#[cold]
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("{cause}; the file is damaged, so restore it or write it again"))
}

pub fn changed() -> Error {
    Error::new("the file has changed since the run was planned; run the job again")
}

pub fn check_assumed_zone(zone: Option<&str>) -> Result<()> {
    let checked = zone.map(|zone| zones::offsets_at_instants(zone, &[0])).transpose();
    checked.map(drop).map_err(|error| error.at_setting("assume_time_zone"))
}

/// Takes the rejected rows out of the batch. A row with several faults is rejected for its first.
pub fn without_rejects(batch: Batch, mut rejects: Vec<Reject>) -> Result<Rows> {
    if rejects.is_empty() {
        return Ok(batch.into());
    }
    rejects.sort_by_key(|reject| reject.row);
    rejects.dedup_by_key(|reject| reject.row);
    let is_good = |row: &usize| rejects.binary_search_by_key(row, |reject| reject.row).is_err();
    let good: Vec<_> = (0..batch.rows()).filter(is_good).map(|row| row as u32).collect();
    let mut rows = Rows::from(batch.take(&good)?);
    rows.rejects = rejects;
    Ok(rows)
}
