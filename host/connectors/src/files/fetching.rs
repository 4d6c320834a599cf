//! Foresees what plugins will read of files, so that it can be fetched [`Ahead`].
//!
//! The host knows no format, so it goes by what it has seen. A file is likely to be inspected at the
//! same [`Ends`] as the one before, a split reads those of its file again, and it needs about as
//! much of its chunks as the splits before it did.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rowferry_core::connector::source::Fetching;
use rowferry_core::error::Result;
use rowferry_core::metrics::Counter;
use rowferry_core::tasks::{CancelToken, lock};
use rowferry_sandbox::{Chunk, GuestFile};

use super::{DataFile, Listed};
use crate::storage::{Ahead, Errand, OpenFile};

const MAX_END_BYTES: u64 = 1 << 20;
/// The rest of a larger split is read as it is needed, in pieces so large that a round trip is little.
const MAX_BODY_BYTES: u64 = 16 << 20;
/// Such a split comes in about the time of a round trip, so picking its columns would gain nothing.
const SMALL_BODY_BYTES: u64 = 512 << 10;

/// How many bytes were read at a file's start and at its end.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ends {
    head: u64,
    tail: u64,
}

impl Ends {
    fn note(&mut self, read: &Range<u64>, size: u64) {
        if read.start <= self.head && (read.end < size || self.head > 0) {
            self.head = self.head.max(read.end.min(MAX_END_BYTES));
        } else if size - read.start <= MAX_END_BYTES {
            self.tail = self.tail.max(size - read.start);
        }
    }

    /// For these ends of a file, and for its `body` or the first `most` bytes of that.
    fn errand(self, Listed { storage, entry, length }: &Listed, body: &Range<u64>, most: u64) -> Errand {
        let body = body.start..body.end.min(body.start.saturating_add(most));
        Errand::new(storage, entry, *length, [0..self.head, body, length.saturating_sub(self.tail)..*length])
    }
}

/// An open file, which several instances may read in turn.
pub struct Opened {
    name: String,
    size: u64,
    watched: Arc<Mutex<Watched>>,
}

struct Watched {
    file: Box<dyn OpenFile>,
    ends: Ends,
    /// A split's chunks, and how many bytes of them were read.
    body: Range<u64>,
    body_read: u64,
    appetite: Option<Arc<Appetite>>,
}

impl Opened {
    fn new(listed: &Listed, file: Box<dyn OpenFile>, split: Option<(&Range<u64>, &Arc<Appetite>)>) -> Self {
        let (body, appetite) = split.map(|(body, appetite)| (body.clone(), appetite.clone())).unzip();
        let watched = Watched { file, ends: Ends::default(), body: body.unwrap_or(0..0), body_read: 0, appetite };
        Self { name: listed.entry.name().to_owned(), size: listed.length, watched: Arc::new(Mutex::new(watched)) }
    }

    /// With only its ends foreseen.
    pub fn alone(file: &DataFile) -> Result<Self> {
        Ok(Self::new(&file.listed, file.ends.errand(&file.listed, &(0..0), 0).run()?, None))
    }

    pub(super) fn for_guest(&self) -> GuestFile {
        let (watched, size) = (self.watched.clone(), self.size);
        let read = move |offset: u64, length| {
            let (mut watched, read) = (lock(&watched), offset..offset + length as u64);
            watched.ends.note(&read, size);
            watched.body_read += read.end.min(watched.body.end).saturating_sub(offset.max(watched.body.start));
            watched.file.read(offset, length)
        };
        GuestFile { name: self.name.clone(), size, read: Box::new(read) }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let offered = self.body.end - self.body.start;
        if let Some(appetite) = self.appetite.as_ref().filter(|_| offered > SMALL_BODY_BYTES) {
            appetite.read.add(self.body_read.min(offered));
            appetite.offered.add(offered);
        }
    }
}

/// How much the splits that are done have read of their chunks.
#[derive(Default)]
struct Appetite {
    offered: Counter,
    read: Counter,
}

impl Appetite {
    fn wants_most(&self) -> Option<bool> {
        Some(self.offered.get()).filter(|&offered| offered > 0).map(|offered| self.read.get() >= offered / 3 * 2)
    }
}

/// Files of which only the ends are foreseen, to be opened in about their order.
pub struct FilesAhead {
    files: Arc<[Listed]>,
    ends: Arc<Mutex<Ends>>,
    ahead: Ahead,
}

impl FilesAhead {
    pub fn start(files: impl Iterator<Item = Listed>, memory: usize, cancel: &CancelToken) -> Self {
        let (files, ends) = (Arc::<[Listed]>::from_iter(files), Arc::<Mutex<Ends>>::default());
        let (its_files, its_ends) = (files.clone(), ends.clone());
        let errand = move |index: usize| lock(&its_ends).errand(&its_files[index], &(0..0), 0);
        Self { ahead: Ahead::start(files.len(), errand, memory, cancel), files, ends }
    }

    /// Also gives the ends that `work` read.
    pub fn with<T>(&self, index: usize, work: impl FnOnce(&Opened) -> Result<T>) -> Result<(T, Ends)> {
        let opened = Opened::new(&self.files[index], self.ahead.take(index)?, None);
        let (result, ends) = (work(&opened)?, lock(&opened.watched).ends);
        *lock(&self.ends) = ends;
        Ok((result, ends))
    }
}

/// What a split may read.
pub struct Extent {
    listed: Listed,
    ends: Ends,
    body: Range<u64>,
}

impl Extent {
    pub fn of(file: &DataFile, chunks: &[Chunk]) -> Self {
        let start = chunks.iter().map(|chunk| chunk.offset).min().unwrap_or(0);
        let end = chunks.iter().map(|chunk| chunk.offset.saturating_add(chunk.length)).max().unwrap_or(0);
        let size = file.listed.length;
        Self { listed: file.listed.clone(), ends: file.ends, body: start.min(size)..end.min(size) }
    }
}

/// Splits, to be opened in about their order.
pub struct SplitsAhead {
    positions: HashMap<u32, usize>,
    extents: Arc<[Extent]>,
    /// Of one split's chunks.
    most: u64,
    appetite: Arc<Appetite>,
    ahead: Ahead,
}

impl SplitsAhead {
    /// Whether it `reads_all` columns counts until the first split has shown how many bytes that is.
    pub fn start(splits: &[u32], extents: Arc<[Extent]>, reads_all: bool, memory: usize, cancel: &CancelToken) -> Self {
        let appetite = Arc::<Appetite>::default();
        let (its_extents, its_appetite) = (extents.clone(), appetite.clone());
        let most = MAX_BODY_BYTES.min(memory as u64 / 4);
        let errand = move |index: usize| {
            let Extent { listed, ends, body } = &its_extents[index];
            let is_small = body.end - body.start <= SMALL_BODY_BYTES;
            ends.errand(listed, body, if is_small || its_appetite.wants_most().unwrap_or(reads_all) { most } else { 0 })
        };
        let positions = splits.iter().copied().zip(0..).collect();
        Self { positions, ahead: Ahead::start(extents.len(), errand, memory, cancel), extents, most, appetite }
    }

    /// None if it is not among them.
    pub fn open(&self, split: u32) -> Option<Result<Opened>> {
        let &index = self.positions.get(&split)?;
        let Extent { listed, body, .. } = &self.extents[index];
        Some(self.ahead.take(index).map(|file| Opened::new(listed, file, Some((body, &self.appetite)))))
    }
}

impl Fetching for SplitsAhead {
    fn memory_of(&self, split: u32) -> usize {
        let extent = self.positions.get(&split).map(|&index| &self.extents[index]);
        extent.map_or(0, |Extent { listed, ends, body }| ends.errand(listed, body, self.most).bytes())
    }
}
