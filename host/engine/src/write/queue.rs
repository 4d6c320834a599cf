//! Records on their way from the readers to the channels, when nothing sorts them.

use std::sync::mpsc::Receiver;

use rowferry_core::rows::{Record, RecordStream, Records};
use rowferry_core::{CancelToken, Result};

use crate::input::memory::Reservation;

/// Records that count against the queue's bytes until they are dropped.
pub type QueuedBatch<'a> = (Records, Reservation<'a>);

pub struct Queue<'a> {
    batches: Receiver<QueuedBatch<'a>>,
    open: Option<QueuedBatch<'a>>,
    offset: usize,
    cancel: &'a CancelToken,
}

impl<'a> Queue<'a> {
    pub fn new(batches: Receiver<QueuedBatch<'a>>, cancel: &'a CancelToken) -> Self {
        Self { batches, open: None, offset: 0, cancel }
    }

    /// Waits for a record. None once the readers have ended.
    pub fn peek(&mut self) -> Result<Option<Record<'_>>> {
        while self.rest().is_empty() {
            // Dropped before the wait, since a reader may need its bytes to send the next.
            (self.open, self.offset) = (None, 0);
            let Ok(batch) = self.batches.recv() else { return self.cancel.check().map(|()| None) };
            self.open = Some(batch);
        }
        Ok(Record::first(self.rest()))
    }

    fn rest(&self) -> &[u8] {
        self.open.as_ref().map_or(&[], |(records, _)| &records.bytes()[self.offset..])
    }
}

impl RecordStream for Queue<'_> {
    fn next(&mut self) -> Result<Option<Record<'_>>> {
        let length = self.peek()?.map_or(0, |record| record.bytes().len());
        let start = self.offset;
        self.offset += length;
        Ok(self.open.as_ref().and_then(|(records, _)| Record::first(&records.bytes()[start..])))
    }
}
