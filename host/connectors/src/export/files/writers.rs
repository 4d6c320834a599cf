//! The files that are being written.
//!
//! An open file holds a plugin instance, so memory allows only so many. Each is in a slot that
//! belongs to one partition. Splits take turns at a partition's slots, so that many small splits make
//! one file, and a large partition gets a slot for each thread. A partition that finds no slot left
//! has its rows put into the spill buffer, and is written in one go at the end.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use rowferry_core::connector::ExportContext;
use rowferry_core::rows::BadRow;
use rowferry_core::tasks::cores;
use rowferry_core::{Result, Rows, lock};
use rowferry_sandbox::FileWriter;

use super::options::{Destination, Options};
use super::spill_buffer::SpillBuffer;
use crate::export::encoding::TypedRows;
use crate::export::publish::Staging;
use crate::storage::NewFile;

/// Each is a connection to a DataNode too.
const MAX_SLOTS: usize = 64;
/// HDFS takes up to half a second to close a file.
const CLOSERS: usize = 32;
/// A partition has taken so many bytes of rows for each of its slots before it gets another.
const BYTES_FOR_A_SLOT: usize = 16 << 20;

pub struct Writers<'a> {
    file_size: usize,
    context: ExportContext<'a>,
    partitions: Mutex<BTreeMap<String, Arc<Partition<'a>>>>,
    slots: usize,
    slots_taken: AtomicUsize,
    next_file: AtomicU32,
    spill_buffer: Mutex<SpillBuffer>,
    pub staging: Staging,
}

type Slot<'a> = Option<OpenFile<'a>>;

pub struct Partition<'a> {
    pub name: String,
    pub place: Destination<'a>,
    /// With none, its rows go to the spill buffer.
    slots: Mutex<Vec<Arc<Mutex<Slot<'a>>>>>,
    bytes_taken: AtomicUsize,
    /// The numbers of its finished files.
    pub files: Mutex<Vec<u32>>,
}

struct OpenFile<'a> {
    number: u32,
    writer: FileWriter<'a>,
    stored: Box<dyn NewFile>,
    rows: usize,
    bytes: usize,
}

impl<'a> Writers<'a> {
    /// Memory allows so many `slots`, and so many bytes for the spill buffer.
    pub fn new(options: &Options, slots: usize, buffer_memory: usize, context: ExportContext<'a>) -> Result<Self> {
        Ok(Self {
            file_size: options.file_size.0,
            context,
            partitions: Mutex::default(),
            slots: slots.clamp(1, MAX_SLOTS),
            slots_taken: 0.into(),
            next_file: 0.into(),
            spill_buffer: Mutex::new(SpillBuffer::new(buffer_memory, &options.settings.spill_dir)),
            staging: Staging::open(&options.target)?,
        })
    }

    /// Adds the rows that are refused to the `bad`.
    pub fn write(&self, partition: &Partition<'a>, split: u32, rows: Rows, bad: &mut Vec<BadRow>) -> Result<()> {
        let typed = partition.place.encoding.fit(split, rows, bad)?;
        let taken = partition.bytes_taken.fetch_add(typed.batch.byte_size(), Relaxed);
        let slots = lock(&partition.slots).clone();
        if slots.is_empty() {
            return lock(&self.spill_buffer).add(&partition.name, typed, self.context.metrics);
        }
        // A split keeps to one slot while it can, so that neighbouring rows stay together.
        let usual = split as usize % slots.len();
        if let Some(mut idle) = slots[usual..].iter().chain(&slots[..usual]).find_map(|slot| slot.try_lock().ok()) {
            return self.append(partition, &mut idle, typed, bad);
        }
        let added = (taken / BYTES_FOR_A_SLOT >= slots.len()).then(|| self.new_slot()).flatten();
        lock(&partition.slots).extend(added.clone());
        self.append(partition, &mut lock(added.as_ref().unwrap_or(&slots[usual])), typed, bad)
    }

    fn new_slot(&self) -> Option<Arc<Mutex<Slot<'a>>>> {
        (self.slots_taken.fetch_add(1, Relaxed) < self.slots).then(Arc::default)
    }

    /// A new one is where `find` says.
    pub fn partition(&self, name: &str, find: impl Fn(&str) -> Result<Destination<'a>>) -> Result<Arc<Partition<'a>>> {
        if let Some(known) = lock(&self.partitions).get(name) {
            return Ok(known.clone());
        }
        let place = find(name)?;
        let new = || {
            let slots = Mutex::new(Vec::from_iter(self.new_slot()));
            Arc::new(Partition { name: name.to_owned(), place, slots, bytes_taken: 0.into(), files: Mutex::default() })
        };
        Ok(lock(&self.partitions).entry(name.to_owned()).or_insert_with(new).clone())
    }

    fn open(&self, partition: &Partition<'a>) -> Result<OpenFile<'a>> {
        let number = self.next_file.fetch_add(1, Relaxed);
        let (writer, folder) = (partition.place.encoding.open(number)?, &partition.place.folder);
        Ok(OpenFile { number, writer, stored: self.staging.create(number, folder)?, rows: 0, bytes: 0 })
    }

    fn append(&self, to: &Partition<'a>, slot: &mut Slot<'a>, rows: TypedRows, bad: &mut Vec<BadRow>) -> Result<()> {
        if rows.origins.is_empty() {
            return Ok(());
        }
        // Out of its slot, so that a plugin that has failed is not called again.
        let mut file = slot.take().map_or_else(|| self.open(to), Ok)?;
        let (bytes, refused) = file.writer.write(rows.batch, &rows.origins)?;
        let written = rows.origins.len() - refused.len();
        (file.rows, file.bytes) = (file.rows + written, file.bytes + bytes.len());
        file.stored.write(bytes).map_err(|cause| self.staging.unwritable(cause))?;
        self.context.metrics.rows_written.add(written);
        bad.extend(refused);
        if file.bytes >= self.file_size {
            return self.close(self.end(to, file)?);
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

    /// Closes the open files, and then writes those of the spill buffer.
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
            let schema = &partition.place.encoding.format.schema;
            let next = || cancel.check().and_then(|()| lock(&self.spill_buffer).take(name, schema));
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
    pub fn write_empty(&self, partition: &Partition<'a>) -> Result<()> {
        let file = self.open(partition)?;
        lock(&partition.files).push(file.number);
        self.close(self.end(partition, file)?)
    }

    /// The partitions that have rows.
    pub fn written(&self) -> Vec<Arc<Partition<'a>>> {
        lock(&self.partitions).values().filter(|partition| !lock(&partition.files).is_empty()).cloned().collect()
    }
}
