//! Whether a table still has what an unfinished run has written to it.
//!
//! Others may be writing to it too, so this looks only for signs that it was emptied or replaced.

use std::sync::Mutex;

use rowferry_core::checkpoint::Completion;
use rowferry_core::connector::{Mode, OnRepeat};
use rowferry_core::lock;
use rowferry_core::rows::{Record, Records};

use super::dialect::{Dialect, Relation, Table};
use super::fault::Fault;

/// Without a key, each costs a scan of the table.
const SAMPLES_WITHOUT_KEY: usize = 3;
const SAMPLES_OF_A_WORKER: usize = 8;
/// Keeps an entry far below any server's limit for a statement.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

impl<D: Dialect> Table<D> {
    /// Whether it has room for so many `written` rows, and has the `samples`.
    pub fn has_rows(
        &self,
        connection: &mut D::Connection,
        relation: Relation<'_>,
        written: u64,
        samples: &Records,
    ) -> Result<bool, Fault> {
        let least = match self.info.mode {
            Mode::Insert | Mode::Overwrite => written,
            // It compares again, whatever the table holds.
            Mode::Mirror => 0,
            _ => written.min(1),
        };
        if least > 0 && !self.dialect.has_at_least(connection, relation, least)? {
            return Ok(false);
        }
        let most = if self.info.key_columns.is_empty() { SAMPLES_WITHOUT_KEY } else { usize::MAX };
        for sample in samples.iter().step_by(samples.count().div_ceil(most).max(1)) {
            if !self.dialect.contains(connection, relation, sample.payload())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The same for the rows of these `workers`. Rows with no key are looked for only if it `may_be_another` by now.
    pub fn has_rows_of(
        &self,
        connection: &mut D::Connection,
        relation: Relation<'_>,
        workers: &[Completion],
        may_be_another: bool,
    ) -> Result<bool, Fault> {
        // By another unique key, a later row may have taken a sample's place.
        let may_displace = self.info.mode.on_repeat() == OnRepeat::LastWins && self.options.has_several_unique_keys;
        for Completion { samples, .. } in workers.iter().filter(|_| may_be_another || !self.info.key_columns.is_empty())
        {
            let mut found = 0;
            for sample in samples {
                found += usize::from(self.dialect.contains(connection, relation, sample.as_bytes())?);
            }
            if found < samples.len() && (found == 0 || !may_displace) {
                return Ok(false);
            }
        }
        self.has_rows(connection, relation, workers.iter().map(|worker| worker.written).sum(), &Records::default())
    }
}

/// The rows by which `finish`, which does not read the source, knows that a worker's are still in the table.
/// They are among the first that it wrote, since emptying the table at any later time takes those.
pub struct Samples {
    pub drawn: Mutex<Vec<String>>,
    pub hides_keys: bool,
}

impl Samples {
    /// Draws on `rows` that were written, until it has enough.
    pub fn draw<D: Dialect>(
        &self,
        table: &Table<D>,
        connection: &mut D::Connection,
        relation: Relation<'_>,
        rows: &[Record<'_>],
    ) -> Result<(), Fault> {
        // Without a key a sample is a whole row, and finding it costs a scan.
        let has_key = !table.info.key_columns.is_empty();
        let most = match has_key {
            true if self.hides_keys => 0,
            true => SAMPLES_OF_A_WORKER,
            false => usize::from(!table.options.has_secrets),
        };
        for row in rows.iter().step_by(rows.len().div_ceil(SAMPLES_OF_A_WORKER).max(1)) {
            if lock(&self.drawn).len() >= most {
                break;
            }
            let sample = table.dialect.sample_of(row.payload());
            // It may have been ignored, or have got another key from the server.
            if sample.len() <= MAX_SAMPLE_BYTES
                && (!has_key || table.dialect.contains(connection, relation, sample.as_bytes())?)
            {
                lock(&self.drawn).push(sample);
            }
        }
        Ok(())
    }
}
