//! A worker's place in a run that `plan` has opened.
//!
//! Each worker keeps its progress as a job of its own would. The run's own head stays `writing` until
//! `finish`, and every transaction of a worker reads it under a shared lock. So no worker can add a row
//! to a run that has been closed or replaced. The run's first entry says how many workers there are,
//! and each adds one when it is complete, with [`Samples`] of its rows.

use rowferry_core::checkpoint::{CommitRecord, Completion, WorkerSlice};
use rowferry_core::{error, lock};
use serde_json::Value;

use super::dialect::{Connection, ProgressTable};
use super::evidence::Samples;
use super::fault::Fault;
use super::progress::{FINISHED, Head, Progress, WRITING};

const COUNT_ENTRY: u64 = 1;

pub struct Membership<'a, T> {
    whole: Progress<'a, T>,
    worker: WorkerSlice,
    pub head: Head,
    pub samples: Samples,
}

fn closed() -> Fault {
    Fault::Final(error!("the plan's run is no longer open, since another has taken its place; make a new plan"))
}

fn entry_of(worker: &WorkerSlice) -> u64 {
    COUNT_ENTRY + 1 + worker.index as u64
}

impl<'a, C: Connection, T: ProgressTable<Connection = C>> Membership<'a, T> {
    /// Gives the worker's totals too, if there is nothing left for it to do.
    pub fn join(
        connection: &mut C,
        whole: Progress<'a, T>,
        worker: &WorkerSlice,
    ) -> Result<(Self, Option<Value>), Fault> {
        let (head, totals) = connection.in_transaction(|connection| {
            let held = whole.hold_head(connection)?;
            let (status, head) = held.filter(|(_, head)| head.header.id == worker.run).ok_or_else(closed)?;
            if status == FINISHED {
                return Ok((head, Some(serde_json::json!({}))));
            }
            let own = CommitRecord { shares: Some(worker.count), ..CommitRecord::default() };
            let first = whole.put_entry(connection, COUNT_ENTRY, &own)?;
            if let Some(count) = first.shares.filter(|&count| count != worker.count) {
                let cause = error!("the first worker divided this plan into {count} shares; use --worker I/{count}");
                return Err(Fault::Final(cause));
            }
            let completion = whole.entry(connection, entry_of(worker))?.and_then(|entry| entry.complete);
            Ok((head, completion.map(|completion| completion.totals)))
        })?;
        let samples = Samples { drawn: Default::default(), hides_keys: head.header.hides_keys };
        Ok((Self { whole, worker: worker.clone(), head, samples }, totals))
    }

    /// Keeps the run open until the transaction ends.
    pub fn fence(&self, connection: &mut C) -> Result<(), Fault> {
        if self.whole.hold_status(connection, &self.worker.run)? == WRITING { Ok(()) } else { Err(closed()) }
    }

    pub fn complete(&self, connection: &mut C, totals: Value, written: u64) -> Result<(), Fault> {
        let complete =
            Completion { share: self.worker.index, totals, written, samples: lock(&self.samples.drawn).clone() };
        let entry = CommitRecord { complete: Some(complete), ..CommitRecord::default() };
        connection.in_transaction(|connection| match &*self.whole.hold_status(connection, &self.worker.run)? {
            WRITING => self.whole.put_entry(connection, entry_of(&self.worker), &entry).map(drop),
            // Only a run whose workers are all complete is finished.
            FINISHED => Ok(()),
            _ => Err(closed()),
        })
    }
}
