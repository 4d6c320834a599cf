//! What a run writes down about all its rows, so that its retry can tell that there is nothing left to do.

use std::sync::Mutex;

use rowferry_core::checkpoint::{Digest, RunDigest};
use rowferry_core::error::Recovery;
use rowferry_core::rows::{Record, Records};
use rowferry_core::{Metrics, Result, error, lock};
use xxhash_rust::xxh3::xxh3_64;

use crate::plan::table::TablePlan;

const SAMPLES: usize = 16;

#[derive(Default)]
pub struct Digester(Mutex<RunDigest>);

impl Digester {
    /// Is given every record of the source.
    pub fn add(&self, records: &Records) {
        let mut digest = Digest::default();
        records.iter().for_each(|record| digest.merge(Digest { rows: 1, sum: xxh3_64(record.payload()) }));
        lock(&self.0).payloads.merge(digest);
    }

    /// Is offered records that the target has taken.
    pub fn sample<'a>(&self, taken: impl IntoIterator<Item = Record<'a>>) {
        let samples = &mut lock(&self.0).samples;
        let wanted = SAMPLES - samples.len();
        samples.extend(taken.into_iter().take(wanted).map(|record| xxh3_64(record.payload())));
    }

    pub fn digest(&self) -> RunDigest {
        lock(&self.0).clone()
    }
}

impl TablePlan {
    /// Reads the source, which must give the rows of a finished run. Gives its samples.
    pub(crate) fn read_as(&self, finished: &RunDigest) -> Result<Records> {
        let (digester, found) = (Digester::default(), Mutex::new((finished.samples.clone(), Records::default())));
        self.fit_all(&self.input.budget(&self.settings), &Metrics::default(), |placement, rows| {
            let records = self.sink.encode(placement, &rows, false);
            digester.add(&records);
            let (wanted, samples) = &mut *lock(&found);
            for record in records.iter() {
                let digest = xxh3_64(record.payload());
                if let Some(index) = wanted.iter().position(|&wanted| wanted == digest) {
                    wanted.swap_remove(index);
                    samples.push_record(record);
                }
            }
            Ok(())
        })?;
        if digester.digest().payloads != finished.payloads {
            return Err(error!("the source has changed since").with_recovery(Recovery::StartOver));
        }
        Ok(std::mem::take(&mut lock(&found).1))
    }
}
