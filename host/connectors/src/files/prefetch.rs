//! Predicts what plugins will read of files, so that it can be prefetched.
//!
//! The host knows no format, so it goes by what it has seen. A file is likely to be inspected at the
//! same [`HeadTail`] as the one before, a split reads those of its file again, and it needs about as
//! much of its chunks as the splits before it did.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rowferry_core::connector::Fetching;
use rowferry_core::metrics::Counter;
use rowferry_core::{CancelToken, Result, lock};
use rowferry_sandbox::GuestFile;

use crate::storage::{Fetch, ListedFile, OpenFile, PrefetchQueue};

const MAX_END_BYTES: u64 = 1 << 20;
/// The rest of a larger split is read as it is needed, in pieces so large that a round trip is little.
const MAX_BODY_BYTES: u64 = 16 << 20;
/// Such a split comes in about the time of a round trip, so picking its columns would gain nothing.
const SMALL_BODY_BYTES: u64 = 512 << 10;

/// How many bytes were read at a file's start and at its end.
#[derive(Debug, Clone, Copy, Default)]
pub struct HeadTail {
    head: u64,
    tail: u64,
}

impl HeadTail {
    fn note(&mut self, read: &Range<u64>, size: u64) {
        if read.start <= self.head && (read.end < size || self.head > 0) {
            self.head = self.head.max(read.end.min(MAX_END_BYTES));
        } else if size - read.start <= MAX_END_BYTES {
            self.tail = self.tail.max(size - read.start);
        }
    }
}

/// What may be read of a file.
pub struct Extent {
    pub listed: ListedFile,
    /// None is those of the file that was read last.
    pub ends: Option<HeadTail>,
    /// A split's chunks.
    pub body: Range<u64>,
}

impl Extent {
    /// For its ends, and for the first `most` bytes of its body.
    fn fetch(&self, history: &ReadHistory, most: u64) -> Fetch {
        let (HeadTail { head, tail }, size) = (self.ends.unwrap_or_else(|| *lock(&history.ends)), self.listed.length);
        let body = self.body.start..self.body.end.min(self.body.start.saturating_add(most));
        Fetch::new(&self.listed, [0..head, body, size.saturating_sub(tail)..size])
    }

    /// With only its ends fetched ahead.
    pub fn open(&self) -> Result<SharedFile> {
        let history = Arc::default();
        Ok(self.track(self.fetch(&history, 0).run()?, history))
    }

    fn track(&self, file: Box<dyn OpenFile>, history: Arc<ReadHistory>) -> SharedFile {
        let tracked = TrackedFile { file, ends: HeadTail::default(), body: self.body.clone(), body_read: 0, history };
        SharedFile { listed: self.listed.clone(), tracked: Arc::new(Mutex::new(tracked)) }
    }
}

/// An open file, which several instances may read in turn.
pub struct SharedFile {
    listed: ListedFile,
    tracked: Arc<Mutex<TrackedFile>>,
}

struct TrackedFile {
    file: Box<dyn OpenFile>,
    ends: HeadTail,
    /// A split's chunks, and how many bytes of them were read.
    body: Range<u64>,
    body_read: u64,
    history: Arc<ReadHistory>,
}

impl SharedFile {
    pub(super) fn for_guest(&self) -> GuestFile {
        let (tracked, size) = (self.tracked.clone(), self.listed.length);
        let read = move |offset: u64, length| {
            let (mut tracked, read) = (lock(&tracked), offset..offset + length as u64);
            tracked.ends.note(&read, size);
            tracked.body_read += read.end.min(tracked.body.end).saturating_sub(offset.max(tracked.body.start));
            tracked.file.read(offset, length)
        };
        GuestFile { name: self.listed.entry.name().to_owned(), size, read: Box::new(read) }
    }
}

impl Drop for TrackedFile {
    fn drop(&mut self) {
        let offered = self.body.end - self.body.start;
        if offered > SMALL_BODY_BYTES {
            self.history.read.add(self.body_read.min(offered));
            self.history.offered.add(offered);
        }
    }
}

/// What was read so far.
#[derive(Default)]
struct ReadHistory {
    /// Of the latest file.
    ends: Mutex<HeadTail>,
    /// The bytes in the chunks of the splits that are done, and how many of them were read.
    offered: Counter,
    read: Counter,
}

/// Files or splits, to be opened in about their order.
pub struct Prefetcher {
    /// By the caller's number for each.
    positions: HashMap<u32, usize>,
    extents: Arc<[Extent]>,
    /// Of one split's chunks.
    most: u64,
    history: Arc<ReadHistory>,
    queue: PrefetchQueue,
}

impl Prefetcher {
    /// Only their ends are fetched. They are numbered from 0.
    pub fn of_files(files: impl Iterator<Item = ListedFile>, memory: usize, cancel: &CancelToken) -> Self {
        let extents = files.map(|listed| Extent { listed, ends: None, body: 0..0 });
        Self::start((0..).zip(extents).collect(), false, memory, cancel)
    }

    /// Whether it `reads_all` columns counts until the first split has shown how many bytes that is.
    pub fn start(splits: Vec<(u32, Extent)>, reads_all: bool, memory: usize, cancel: &CancelToken) -> Self {
        let positions = splits.iter().map(|(number, _)| *number).zip(0..).collect();
        let extents = Arc::<[Extent]>::from_iter(splits.into_iter().map(|(_, extent)| extent));
        let (history, most) = (Arc::<ReadHistory>::default(), MAX_BODY_BYTES.min(memory as u64 / 4));
        let (its_extents, its_history) = (extents.clone(), history.clone());
        let fetch = move |index: usize| {
            let (extent, offered) = (&its_extents[index], its_history.offered.get());
            let is_small = extent.body.end - extent.body.start <= SMALL_BODY_BYTES;
            let needs_most = if offered == 0 { reads_all } else { its_history.read.get() >= offered / 3 * 2 };
            extent.fetch(&its_history, if is_small || needs_most { most } else { 0 })
        };
        Self { positions, queue: PrefetchQueue::start(extents.len(), fetch, memory, cancel), extents, most, history }
    }

    /// None if it is not among them.
    pub fn open(&self, split: u32) -> Option<Result<SharedFile>> {
        let &index = self.positions.get(&split)?;
        Some(self.queue.take(index).map(|file| self.extents[index].track(file, self.history.clone())))
    }

    /// Opens the file at a position. Also gives the ends that `work` read.
    pub fn with<T>(&self, index: usize, work: impl FnOnce(&SharedFile) -> Result<T>) -> Result<(T, HeadTail)> {
        let opened = self.extents[index].track(self.queue.take(index)?, self.history.clone());
        let (result, ends) = (work(&opened)?, lock(&opened.tracked).ends);
        *lock(&self.history.ends) = ends;
        Ok((result, ends))
    }
}

impl Fetching for Prefetcher {
    fn memory_of(&self, split: u32) -> usize {
        self.positions.get(&split).map_or(0, |&index| self.extents[index].fetch(&self.history, self.most).bytes())
    }
}
