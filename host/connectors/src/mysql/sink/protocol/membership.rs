//! A worker's place in a run that `plan` has opened.
//!
//! Each share keeps its progress as a job of its own would. The run's own head stays `writing` until
//! `finish`, and every transaction of a share reads it under a shared lock. So no worker can add a row
//! to a run that has been closed or replaced. The run's first entry says how many shares there are,
//! and each share adds one when it is complete, with [`samples`](super::samples) of its rows.

use rowferry_core::checkpoint::{CommitRecord, Completion, WorkerSlice};
use rowferry_core::error::error;
use serde_json::Value;

use super::progress::{FINISHED, Head, Progress, WRITING};
use super::samples::Samples;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;

const COUNT_ENTRY: u64 = 1;

pub struct Membership {
    whole: Progress,
    share: WorkerSlice,
    pub head: Head,
    pub samples: Samples,
}

fn closed() -> Fault {
    Fault::Final(error!("the plan's run is no longer open, since another has taken its place; make a new plan"))
}

impl Membership {
    /// Gives the share's books too, if there is nothing left for it to do.
    pub fn join(
        connection: &mut Connection,
        whole: Progress,
        share: &WorkerSlice,
    ) -> Result<(Self, Option<Value>), Fault> {
        let (head, totals) = connection.in_transaction(|connection| {
            let (status, head) =
                whole.hold_head(connection)?.filter(|(_, head)| head.header.id == share.run).ok_or_else(closed)?;
            if status == FINISHED {
                return Ok((head, Some(serde_json::json!({}))));
            }
            let first = whole.put_entry(
                connection,
                COUNT_ENTRY,
                &CommitRecord { shares: Some(share.count), ..CommitRecord::default() },
            )?;
            if let Some(count) = first.shares.filter(|&count| count != share.count) {
                return Err(Fault::Final(error!(
                    "the first worker divided this plan into {count} shares; use --worker I/{count}"
                )));
            }
            Ok((
                head,
                whole
                    .entry(connection, entry_of(share))?
                    .and_then(|entry| entry.complete)
                    .map(|complete| complete.totals),
            ))
        })?;
        let samples = Samples::new(head.header.hides_keys);
        Ok((Self { whole, share: share.clone(), head, samples }, totals))
    }

    /// Keeps the run open until the transaction ends.
    pub fn fence(&self, connection: &mut Connection) -> Result<(), Fault> {
        if self.whole.hold_status(connection, &self.share.run)? == WRITING { Ok(()) } else { Err(closed()) }
    }

    pub fn complete(&self, connection: &mut Connection, totals: Value, written: u64) -> Result<(), Fault> {
        let complete = Completion { share: self.share.index, totals, written, samples: self.samples.lines() };
        let entry = CommitRecord { complete: Some(complete), ..CommitRecord::default() };
        connection.in_transaction(|connection| match &*self.whole.hold_status(connection, &self.share.run)? {
            WRITING => self.whole.put_entry(connection, entry_of(&self.share), &entry).map(drop),
            // Only a run whose shares are all complete is finished.
            FINISHED => Ok(()),
            _ => Err(closed()),
        })
    }
}

fn entry_of(share: &WorkerSlice) -> u64 {
    COUNT_ENTRY + 1 + share.index as u64
}
