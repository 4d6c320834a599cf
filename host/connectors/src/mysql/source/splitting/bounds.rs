//! Where to cut a table.
//!
//! The server counts off a split's rows along the key and sends only the last key, so skew does not
//! matter. Each bound is sought after the one before, so they rise whatever is written meanwhile.

use super::key::{Bound, Key};
use super::selection::Selection;
use crate::mysql::client::Connection;
use crate::mysql::source::clock::Clock;
use crate::sql::fault::Fault;

/// Bounds are stored with a run. A larger table gets larger splits.
const MAX_SPLITS: usize = 1024;
/// Each of them may cost the server a pass over the table.
const MAX_SPLITS_WITHOUT_INDEX: u64 = 8;
/// The share of a split that is counted to learn whether its ids are dense.
const SAMPLE_PARTS: u64 = 128;

pub struct Search<'a> {
    pub connection: &'a mut Connection,
    pub selection: &'a Selection,
    pub key: &'a Key,
    pub clock: Option<&'a Clock>,
}

impl Search<'_> {
    /// The last key of each split but the last.
    pub fn bounds(&mut self, mut rows: u64) -> Result<Vec<Bound>, Fault> {
        if self.key.index.is_none() {
            let count = self.count(&[])?;
            if count <= rows {
                return Ok(Vec::new());
            }
            rows = rows.max(count.div_ceil(MAX_SPLITS_WITHOUT_INDEX));
        }
        let mut bounds: Vec<Bound> = Vec::new();
        loop {
            let next = match self.leap(bounds.last(), rows)? {
                None => self.walk(bounds.last(), rows)?,
                found => found,
            };
            let Some(next) = next.filter(|next| Some(next) != bounds.last()) else { return Ok(bounds) };
            bounds.push(next);
            if bounds.len() == MAX_SPLITS {
                bounds = bounds.into_iter().skip(1).step_by(2).collect();
                rows = rows.saturating_mul(2);
            }
        }
    }

    /// None if no row would be left after it.
    fn walk(&mut self, last: Option<&Bound>, mut rows: u64) -> Result<Option<Bound>, Fault> {
        let from = self.selection.from(&Vec::from_iter(last.map(|last| self.key.after(last))));
        let (selected, order) = (self.key.selected(), self.key.order());
        loop {
            let sql = format!("SELECT {selected} {from} ORDER BY {order} LIMIT 2 OFFSET {}", rows - 1);
            let [row, _] = &self.connection.query(&sql)?[..] else { return Ok(None) };
            let bound = self.key.bound(row);
            if self.key.can_cut_at(&bound, self.clock) {
                return Ok(Some(bound));
            }
            rows += rows.div_ceil(2);
        }
    }

    /// Where ids are dense, a sum finds the bound without reading the rows before it. Such a split may
    /// hold fewer rows than it should, but never more.
    fn leap(&mut self, last: Option<&Bound>, rows: u64) -> Result<Option<Bound>, Fault> {
        let reach = rows / SAMPLE_PARTS;
        let is_worth_trying = reach > 0 && self.key.is_serial() && self.selection.takes_all_rows();
        let id = last.filter(|_| is_worth_trying).and_then(|last| last.first()?.as_ref()?.parse::<i128>().ok());
        let Some(id) = id else { return Ok(None) };
        let ahead = |by: u64| vec![Some((id + i128::from(by)).to_string())];
        let around = self.count(&[self.key.after(&ahead(rows - reach)), self.key.up_to(&ahead(rows + reach))])?;
        Ok((around > reach * 3 / 2).then(|| ahead(rows)))
    }

    fn count(&mut self, conditions: &[String]) -> Result<u64, Fault> {
        Ok(self.connection.value(&format!("SELECT COUNT(*) {}", self.selection.from(conditions)))?.unwrap_or(0))
    }
}
