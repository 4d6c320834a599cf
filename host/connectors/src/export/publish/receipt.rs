//! What an `append` leaves in its hidden folder until its process exits, so that the retry
//! of a run that was killed after it had published does not add the rows again.

use std::sync::atomic::Ordering::Relaxed;

use rowferry_columns::{Batch, Value};
use rowferry_core::checkpoint::{Acknowledgement, Digest};
use rowferry_core::{CancelToken, Error, ErrorKind, Result, error};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Staging;
use super::cleanup::RECEIPT;
use super::journal::Journal;
use super::owner::Owner;
use super::target_folder::TargetFolder;

/// Within a version, fields are only added.
const VERSION: u32 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    version: u32,
    /// The job's identity.
    job: String,
    rows: Digest,
}

impl Receipt {
    pub fn new(job: &str, rows: Digest) -> Self {
        Self { version: VERSION, job: job.to_owned(), rows }
    }

    /// Of the rows, however they are cut into batches.
    pub fn digest(batch: &Batch) -> Digest {
        let mut rows = vec![0; batch.rows()];
        for column in batch.columns() {
            rows.iter_mut().zip(column.iter()).for_each(|(row, value)| *row = hash(&value, *row));
        }
        Digest { rows: rows.len() as u64, sum: rows.into_iter().fold(0, u64::wrapping_add) }
    }

    fn read(target: &TargetFolder, folder: &str) -> Result<Option<Self>> {
        Ok(target.read(&format!("{folder}/{RECEIPT}"))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

fn hash(value: &Value<'_>, seed: u64) -> u64 {
    let of = |bytes: &[u8]| xxh3_64_with_seed(bytes, seed);
    match value {
        Value::Null => of(&[]).rotate_left(1),
        Value::Int(number) => of(&number.to_le_bytes()),
        Value::Float64(number) => of(&number.to_le_bytes()),
        Value::Decimal(number) => of(&number.unscaled.to_be_bytes()),
        Value::Date(date) => of(&date.0.to_le_bytes()),
        Value::Timestamp(time) | Value::Instant(time) => of(&time.seconds.to_le_bytes()) ^ u64::from(time.nanos),
        Value::Text(text) | Value::Json(text) => of(text.as_bytes()),
        Value::Binary(bytes) => of(bytes),
        rare => of(rare.to_string().as_bytes()),
    }
}

impl Staging {
    /// Calls `publish`, unless a run that never reported its success has published the same rows. Unless it
    /// `restarts`, it fails if such a run has published others.
    pub fn publish_once(
        &self,
        receipt: &Receipt,
        restarts: bool,
        cancel: &CancelToken,
        publish: impl FnOnce() -> Result<()>,
    ) -> Result<Acknowledgement> {
        let (target, mut outdated) = (&self.target, Vec::new());
        for entry in target.storage.list(&target.path(""))? {
            let is_ended = Owner::of_folder(entry.name()).is_some_and(|owner| (target.is_alive)(&owner) != Some(true));
            let earlier = if is_ended { Receipt::read(target, &entry.path)? } else { None };
            let Some(earlier) = earlier.filter(|earlier| earlier.job == receipt.job) else { continue };
            // Another run may have moved its files aside, and may yet put them back.
            if !self.is_locked_early.load(Relaxed) {
                self.lock(cancel)?;
                self.is_locked_early.store(true, Relaxed);
            }
            let files = Journal::read(target, &entry.path)?.published(target);
            let kept = files.iter().map(|file| Ok(target.has(file)?.then_some(file))).collect::<Result<Vec<_>>>()?;
            match kept.iter().flatten().next().filter(|_| !restarts) {
                None => outdated.push(entry.path),
                Some(_) if earlier == *receipt && kept.iter().all(Option::is_some) => {
                    tracing::info!("a run that was killed before it could report its success has published these rows");
                    return Ok(acknowledgement(target, entry.path));
                }
                Some(file) => {
                    let cause = error!(
                        "the job's last run was killed after it had published {}, and its rows are not those of this \
                         run, which could double them; remove that run's files, or keep them and use --restart",
                        target.show(file)
                    );
                    return Err(cause.with_kind(ErrorKind::CannotResume));
                }
            }
        }
        target.write(&format!("{}/{RECEIPT}", self.run_folder()), serde_json::to_vec(receipt).map_err(Error::new)?)?;
        outdated.iter().for_each(|folder| target.discard(folder));
        publish()?;
        self.is_kept.store(true, Relaxed);
        Ok(acknowledgement(target, self.own_folder()))
    }
}

fn acknowledgement(target: &TargetFolder, folder: String) -> Acknowledgement {
    let target = target.clone();
    Some(Box::new(move || {
        if let Err(cause) = target.storage.remove_folder(&folder, true) {
            tracing::warn!("remove {}, or the next run takes this one for killed: {cause}", target.show(&folder));
        }
    }))
}
