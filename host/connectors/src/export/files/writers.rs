//! The files that are being written.
//!
//! An open file holds a plugin instance, so memory allows only so many. Each is in a slot that
//! belongs to one partition. Splits take turns at a partition's slots, so that many small splits make
//! one file, and a large partition gets a slot for each thread. A partition that finds no slot left
//! has its rows put into the backlog, and is written in one go at the end.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use rowferry_core::connector::export::ExportContext;
use rowferry_core::error::Result;
use rowferry_core::rows::Rows;
use rowferry_core::rows::bad_row::BadRow;
use rowferry_core::tasks::{cores, lock};
use rowferry_sandbox::FileWriter;

use super::backlog::Backlog;
use super::{Files, Place};
use crate::export::Encoding;
use crate::export::encoding::Fitted;
use crate::export::publish::Staging;
use crate::storage::NewFile;

/// Each is a connection to a DataNode too.
const MAX_SLOTS: usize = 64;
/// HDFS takes up to half a second to close a file.
const CLOSERS: usize = 32;
/// A partition has taken so many bytes of rows for each of its slots before it gets another.
const BYTES_FOR_A_SLOT: usize = 16 << 20;

pub struct Writers<'a> {
    files: &'a Files,
    context: ExportContext<'a>,
    partitions: Mutex<BTreeMap<String, Arc<Partition<'a>>>>,
    slots: usize,
    slots_taken: AtomicUsize,
    next_file: AtomicU32,
    backlog: Mutex<Backlog>,
    staging: Arc<Staging>,
}

type Slot<'a> = Mutex<Option<OpenFile<'a>>>;

struct Partition<'a> {
    folder: String,
    encoding: &'a Encoding,
    /// With none, its rows go to the backlog.
    slots: Mutex<Vec<Arc<Slot<'a>>>>,
    bytes_taken: AtomicUsize,
    /// The numbers of its finished files.
    files: Mutex<Vec<u32>>,
}

struct OpenFile<'a> {
    number: u32,
    writer: FileWriter<'a>,
    stored: Box<dyn NewFile>,
    rows: usize,
    bytes: usize,
}

pub struct Written<'a> {
    pub name: String,
    pub place: Place<'a>,
    pub files: Vec<u32>,
}

impl<'a> Writers<'a> {
    pub fn new(files: &'a Files, staging: Arc<Staging>, context: ExportContext<'a>) -> Self {
        let for_backlog = if files.shape.only_partition().is_some() { 0 } else { files.memory / 8 };
        let slots = (files.memory - for_backlog) / files.layout.usual_encoding().format.memory.max(1);
        Self {
            files,
            context,
            partitions: Mutex::default(),
            slots: slots.clamp(1, MAX_SLOTS),
            slots_taken: 0.into(),
            next_file: 0.into(),
            backlog: Mutex::new(Backlog::new(for_backlog, &files.options.spill_dir)),
            staging,
        }
    }

    /// Adds the rows that are refused to the `bad`.
    pub fn write(&self, name: &str, split: u32, rows: Rows, bad: &mut Vec<BadRow>) -> Result<()> {
        let partition = self.partition(name)?;
        let fitted = partition.encoding.fit(split, rows, bad)?;
        let taken = partition.bytes_taken.fetch_add(fitted.batch.byte_size(), Relaxed);
        let slots = lock(&partition.slots).clone();
        if slots.is_empty() {
            return lock(&self.backlog).add(name, fitted, self.context.metrics);
        }
        // A split keeps to one slot while it can, so that neighbouring rows stay together.
        let usual = split as usize % slots.len();
        if let Some(mut idle) = slots[usual..].iter().chain(&slots[..usual]).find_map(|slot| slot.try_lock().ok()) {
            return self.append(&partition, &mut idle, fitted, bad);
        }
        let added = (taken / BYTES_FOR_A_SLOT >= slots.len()).then(|| self.new_slot()).flatten();
        lock(&partition.slots).extend(added.clone());
        self.append(&partition, &mut lock(added.as_ref().unwrap_or(&slots[usual])), fitted, bad)
    }

    fn new_slot(&self) -> Option<Arc<Slot<'a>>> {
        (self.slots_taken.fetch_add(1, Relaxed) < self.slots).then(Arc::default)
    }

    fn partition(&self, name: &str) -> Result<Arc<Partition<'a>>> {
        if let Some(known) = lock(&self.partitions).get(name) {
            return Ok(known.clone());
        }
        let Place { folder, encoding } = self.files.look_at(name)?;
        let new = || {
            let slots = Mutex::new(Vec::from_iter(self.new_slot()));
            Arc::new(Partition { folder, encoding, slots, bytes_taken: 0.into(), files: Mutex::default() })
        };
        Ok(lock(&self.partitions).entry(name.to_owned()).or_insert_with(new).clone())
    }

    fn open(&self, partition: &Partition<'a>) -> Result<OpenFile<'a>> {
        let number = self.next_file.fetch_add(1, Relaxed);
        Ok(OpenFile {
            number,
            writer: partition.encoding.open(number)?,
            stored: self.staging.create(number, &partition.folder)?,
            rows: 0,
            bytes: 0,
        })
    }

    fn append(
        &self,
        partition: &Partition<'a>,
        slot: &mut Option<OpenFile<'a>>,
        rows: Fitted,
        bad: &mut Vec<BadRow>,
    ) -> Result<()> {
        if rows.origins.is_empty() {
            return Ok(());
        }
        // Out of its slot, so that a plugin that has failed is not called again.
        let mut file = slot.take().map_or_else(|| self.open(partition), Ok)?;
        let (bytes, refused) = file.writer.write(rows.batch, &rows.origins)?;
        let written = rows.origins.len() - refused.len();
        (file.rows, file.bytes) = (file.rows + written, file.bytes + bytes.len());
        file.stored.write(bytes).map_err(|cause| self.staging.unwritable(cause))?;
        self.context.metrics.rows_written.add(written);
        bad.extend(refused);
        if file.bytes >= self.files.options.file_size.0 {
            return self.close(self.end(partition, file)?);
        }
        *slot = Some(file);
        Ok(())
    }

    /// Lets its plugin go, and gives what is left to close. One whose rows were all refused is not
    /// published, and so replaces nothing.
    fn end(&self, partition: &Partition<'a>, mut file: OpenFile<'a>) -> Result<Box<dyn NewFile>> {
        lock(&partition.files).extend((file.rows > 0).then_some(file.number));
        file.stored.write(file.writer.finish()?).map_err(|cause| self.staging.unwritable(cause))?;
        Ok(file.stored)
    }

    fn close(&self, mut stored: Box<dyn NewFile>) -> Result<()> {
        stored.close().map_err(|cause| self.staging.unwritable(cause))
    }

    /// Closes the open files, and then writes those of the backlog.
    pub fn finish(&self) -> Result<()> {
        let (partitions, cancel) = (lock(&self.partitions).clone(), self.context.cancel);
        let (mut open, mut waiting) = (Vec::new(), Vec::new());
        for (name, partition) in &partitions {
            let slots = lock(&partition.slots);
            open.extend(slots.iter().map(|slot| (partition, slot.clone())));
            waiting.extend(slots.is_empty().then_some((name, partition)));
        }
        cancel.distribute(CLOSERS, open.len(), |(): &mut (), index| {
            let (partition, slot) = &open[index];
            lock(slot).take().map_or(Ok(()), |file| self.close(self.end(partition, file)?))
        })?;

        let turns = Vec::from_iter((0..cores().min(self.slots)).map(|_| Mutex::new(())));
        cancel.distribute(CLOSERS.max(turns.len()), waiting.len(), |(): &mut (), index| {
            let (name, partition) = waiting[index];
            let (turn, mut slot, mut bad) = (lock(&turns[index % turns.len()]), None, Vec::new());
            let next =
                || cancel.check().and_then(|()| lock(&self.backlog).take(name, &partition.encoding.format.schema));
            while let Some(rows) = next()? {
                self.append(partition, &mut slot, rows, &mut bad)?;
                (self.context.reject)(std::mem::take(&mut bad))?;
            }
            let stored = slot.map(|file| self.end(partition, file)).transpose()?;
            drop(turn);
            stored.map_or(Ok(()), |stored| self.close(stored))
        })
    }

    /// For a partition that no row has gone to.
    pub fn write_empty(&self, name: &str, needs_file: bool) -> Result<Written<'a>> {
        let (partition, mut files) = (self.partition(name)?, Vec::new());
        if needs_file {
            let file = self.open(&partition)?;
            files.push(file.number);
            self.close(self.end(&partition, file)?)?;
        }
        Ok(Written { name: name.to_owned(), place: partition.place(), files })
    }

    /// The partitions that have rows.
    pub fn written(&self) -> Vec<Written<'a>> {
        let written = |(name, partition): (&String, &Arc<Partition<'a>>)| {
            let files = lock(&partition.files).clone();
            (!files.is_empty()).then(|| Written { name: name.clone(), place: partition.place(), files })
        };
        lock(&self.partitions).iter().filter_map(written).collect()
    }
}

impl<'a> Partition<'a> {
    fn place(&self) -> Place<'a> {
        Place { folder: self.folder.clone(), encoding: self.encoding }
    }
}
