//! Opens remote files and fetches their bytes before they are needed.
//!
//! Fetchers run a list of fetches in order, as far ahead of the readers as memory allows. A reader
//! that comes to a fetch first runs it itself, so none waits for memory, and timing changes nothing
//! but speed. Fetchers are never waited for: one whose server is silent must not delay a cancellation.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use rowferry_core::logging::in_current_span;
use rowferry_core::tasks::POLL;
use rowferry_core::{CancelToken, Result, error, lock};

use super::coalescing::{CoalescingFile, requests};
use super::file_system::{ListedFile, OpenFile};

/// At three round trips of 10 ms to a file, so many keep up with 2,000 files a second.
const MAX_FETCHERS: usize = 64;
const MAX_FILES_AHEAD: usize = 2 * MAX_FETCHERS;
/// An open file's block locations, and its fetcher's stack.
const BYTES_PER_FILE: usize = 64 << 10;

type OpenResult = Result<Box<dyn OpenFile>>;

/// A file to open, and what will be read of it.
pub struct Fetch {
    file: ListedFile,
    requests: Vec<Range<u64>>,
}

impl Fetch {
    /// Nothing is read past the file's length.
    pub fn new(file: &ListedFile, expected: [Range<u64>; 3]) -> Self {
        let requests = if file.storage.is_remote() { requests(expected, file.length) } else { Vec::new() };
        Self { file: file.clone(), requests }
    }

    /// The bytes that it fetches.
    pub fn bytes(&self) -> usize {
        self.requests.iter().map(|range| (range.end - range.start) as usize).sum()
    }

    /// Bytes on their way may also lie in the client's queue of packets.
    fn memory(&self) -> usize {
        2 * self.bytes() + BYTES_PER_FILE
    }

    pub fn run(self) -> OpenResult {
        let file = self.file.storage.open(&self.file.entry)?;
        if !self.file.storage.is_remote() {
            return Ok(file);
        }
        let mut file = CoalescingFile::new(file, self.file.length);
        // No failure yet, since the bytes may not be needed. A read of them tries again.
        if let Err(cause) = self.requests.iter().try_for_each(|range| file.fetch_ahead(range)) {
            tracing::debug!("{} was not fetched ahead: {cause}", self.file.show());
        }
        Ok(Box::new(file))
    }
}

/// Fetches until it is dropped.
pub struct PrefetchQueue(Arc<Shared>);

struct Shared {
    /// Asked as late as can be, since it may learn from the files that were read.
    fetch: Box<dyn Fn(usize) -> Fetch + Send + Sync>,
    count: usize,
    memory: usize,
    cancel: CancelToken,
    /// Held by the one fetcher that waits for room, so that a change wakes no other.
    turn: Mutex<()>,
    queue: Mutex<Queue>,
    room: Condvar,
}

#[derive(Default)]
struct Queue {
    next: usize,
    /// The fetches that were begun and not yet taken, with their memory.
    begun: HashMap<usize, (usize, Receiver<OpenResult>)>,
    held: usize,
}

impl PrefetchQueue {
    /// For the fetches below `count`. What is not yet taken holds at most `memory`.
    pub fn start(
        count: usize,
        fetch: impl Fn(usize) -> Fetch + Send + Sync + 'static,
        memory: usize,
        cancel: &CancelToken,
    ) -> Self {
        let remote = (1..count).map(&fetch).filter(|fetch| fetch.file.storage.is_remote());
        let (files, bytes) = remote.fold((0, 0), |(files, bytes), fetch| (files + 1, bytes + fetch.memory()));
        // No more than can be busy, since the allocator keeps what each thread has used.
        let fetchers = (memory / (bytes / files.max(1)).max(1)).clamp(2, MAX_FETCHERS).min(files);
        let (fetch, cancel, turn, queue, room) =
            (Box::new(fetch), cancel.child(), Mutex::default(), Mutex::default(), Condvar::new());
        let shared = Arc::new(Shared { fetch, count, memory, cancel, turn, queue, room });
        for shared in std::iter::repeat_n(shared.clone(), fetchers) {
            // Short of threads, the readers fetch for themselves.
            drop(std::thread::Builder::new().spawn(in_current_span(move || {
                while let Some((fetch, reader)) = shared.begin_next() {
                    drop(reader.send(fetch.run()));
                }
            })));
        }
        Self(shared)
    }

    /// From here on, what the file holds is for the caller to count.
    pub fn take(&self, index: usize) -> OpenResult {
        let shared = &*self.0;
        let begun = {
            let mut queue = lock(&shared.queue);
            queue.next = queue.next.max(index + 1);
            queue.begun.remove(&index).inspect(|(memory, _)| queue.held -= memory)
        };
        shared.room.notify_one();
        while let Some((_, outcome)) = &begun {
            match outcome.recv_timeout(POLL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => shared.cancel.check()?,
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        (shared.fetch)(index).run()
    }
}

impl Drop for PrefetchQueue {
    fn drop(&mut self) {
        self.0.cancel.raise(error!("nothing more is read"));
        lock(&self.0.queue).begun.clear();
        self.0.room.notify_one();
    }
}

impl Shared {
    /// Waits for room. None once there is no more to do.
    fn begin_next(&self) -> Option<(Fetch, SyncSender<OpenResult>)> {
        let (_turn, mut queue) = (lock(&self.turn), lock(&self.queue));
        while queue.next < self.count && self.cancel.check().is_ok() {
            let (index, fetch) = (queue.next, (self.fetch)(queue.next));
            if queue.begun.len() < MAX_FILES_AHEAD && queue.held + fetch.memory() <= self.memory {
                let (reader, outcome) = sync_channel(1);
                queue.begun.insert(index, (fetch.memory(), outcome));
                (queue.next, queue.held) = (index + 1, queue.held + fetch.memory());
                return Some((fetch, reader));
            }
            (queue, _) = self.room.wait_timeout(queue, POLL).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}
