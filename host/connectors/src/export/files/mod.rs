//! Rows on their way into files.
//!
//! A batch gets the columns of the [`projection`] and is split by partition. The connector's [`Layout`] says where
//! each partition is. A few have [`writers`] at once, while the rows of the others wait in the [`spill_buffer`].
//! At last the files are published, in place of the [`existing_files`] of their folders.

mod existing_files;
mod options;
mod projection;
mod spill_buffer;
mod writers;

use std::sync::{Arc, Mutex};

use rowferry_core::checkpoint::{Acknowledgement, Digest};
use rowferry_core::connector::{ExportContext, ExportInput, ExportRun, Exporter};
use rowferry_core::rows::BadRow;
use rowferry_core::tasks::{cores, waiters};
use rowferry_core::{CancelToken, Result, Rows, error, lock};

use super::encoding::Encoding;
use super::publish::receipt::Receipt;
use super::publish::{Change, TargetFolder};
use existing_files::ExistingFiles;
pub use options::{Config, Destination, MODES, Mode, Options, Scope};
pub use projection::{Level, Projection, folder_name};
use writers::{Partition, Writers};

/// Where a target keeps its partitions. They go by their escaped names, which is `""` if it has none.
pub trait Layout: Send + Sync {
    /// For the plan, if the target is more than a folder.
    fn name(&self) -> Option<String> {
        None
    }

    /// That of a new partition.
    fn usual_encoding(&self) -> &Encoding;

    fn place(&self, target: &TargetFolder, partition: &str) -> Result<Destination<'_>>;

    /// Those of the partitions that hold files, each with its rows if they can be counted.
    fn count_rows(&self, _partitions: &[&str], _cancel: &CancelToken) -> Result<Vec<(String, Option<u64>)>> {
        Ok(Vec::new())
    }

    /// Called before the first file of these partitions moves.
    fn before_publish(&self, _partitions: &[&str]) -> Result<()> {
        Ok(())
    }

    /// Called after the last. If it fails, they are moved back.
    fn after_publish(&self, _partitions: &[&str]) -> Result<()> {
        Ok(())
    }
}

pub struct Files {
    options: Options,
    projection: Projection,
    layout: Box<dyn Layout>,
    existing: ExistingFiles,
    memory: usize,
    /// The job's identity, if it appends.
    appender: Option<String>,
}

impl Files {
    pub fn plan(
        options: Options,
        columns: Projection,
        layout: Box<dyn Layout>,
        input: &ExportInput<'_>,
    ) -> Result<Self> {
        let existing = ExistingFiles::new(&options, input.source)?;
        let appender = (options.mode == Mode::Append).then(input.identity).transpose()?;
        let files = Self { options, projection: columns, layout, existing, memory: input.memory, appender };
        if input.source.splits().is_empty() {
            files.options.refuse_empty()?;
        }
        if matches!(files.options.scope, Scope::File(_)) && !files.projection.has_columns() {
            return Err(error!("the source has no files to tell its columns; list them in columns"));
        }
        match files.projection.only_partition() {
            Some(partition) => drop(files.check_partition(&partition)?),
            None => {
                let (options, level) = (&files.options, files.projection.outermost_level());
                let extension = options.extension(files.layout.usual_encoding());
                existing_files::refuse_unpartitioned(options, &options.target.path(""), &level, extension)?;
            }
        }
        Ok(files)
    }

    /// Finds a partition, and refuses early what publishing would.
    fn check_partition(&self, partition: &str) -> Result<Destination<'_>> {
        let place = self.layout.place(&self.options.target, partition)?;
        match self.existing.to_replace(&self.options, &place) {
            // What is there is not settled yet.
            Err(_) if self.options.target.lock_holder()?.is_some() => Ok(place),
            to_replace => to_replace.map(|_| place),
        }
    }
}

impl Exporter for Files {
    fn describe(&self) -> Vec<(&'static str, String)> {
        let Options { target, scope, mode, .. } = &self.options;
        let (encoding, levels) = (self.layout.usual_encoding(), self.projection.describe_levels());
        let path = target.show(&target.path(if let Scope::File(name) = scope { name } else { "" }));
        let target =
            self.layout.name().into_iter().chain([path]).chain(levels.map(|levels| format!("in folders {levels}")));
        let target = format!("{}, written by {}", Vec::from_iter(target).join(", "), encoding.plugin.describe());
        let mode = match mode {
            Mode::Create => "create: refuses a folder that has such files",
            Mode::Append => "append: adds files",
            Mode::Overwrite => "overwrite: replaces the files of each folder that it writes to",
        };
        let columns = self.projection.has_columns().then(|| encoding.describe());
        [("target", target), ("mode", mode.to_owned())].into_iter().chain(columns).collect()
    }

    fn column_names(&self) -> Vec<&String> {
        self.projection.names()
    }

    fn replaces(&self) -> bool {
        self.options.mode == Mode::Overwrite
    }

    fn splits_at_once(&self) -> usize {
        if let Scope::File(_) = self.options.scope { 1 } else { cores() }
    }

    fn is_all_or_nothing(&self) -> bool {
        true
    }

    fn try_rows(&self, split: u32, rows: Rows) -> Result<Vec<BadRow>> {
        let mut bad = Vec::new();
        for (partition, rows) in self.projection.partition_rows(split, rows, &mut bad)? {
            self.layout.place(&self.options.target, &partition)?.encoding.try_rows(split, rows, &mut bad)?;
        }
        Ok(bad)
    }

    fn begin<'a>(&'a self, context: ExportContext<'a>) -> Result<Box<dyn ExportRun + 'a>> {
        let buffer_memory = if self.projection.only_partition().is_some() { 0 } else { self.memory / 8 };
        let slots = (self.memory - buffer_memory) / self.layout.usual_encoding().format.memory.max(1);
        let writers = Writers::new(&self.options, slots, buffer_memory, context)?;
        Ok(Box::new(Export { files: self, writers, context, digest: Mutex::default() }))
    }
}

struct Export<'a> {
    files: &'a Files,
    writers: Writers<'a>,

    context: ExportContext<'a>,
    /// Of the rows, if they are appended.
    digest: Mutex<Digest>,
}

impl ExportRun for Export<'_> {
    fn write(&self, split: u32, rows: Rows) -> Result<Vec<BadRow>> {
        if self.files.appender.is_some() {
            let digest = Receipt::digest(&rows.batch);
            lock(&self.digest).merge(digest);
        }
        let mut bad = Vec::new();
        for (partition, rows) in self.files.projection.partition_rows(split, rows, &mut bad)? {
            self.writers.write(&*self.partition(&partition)?, split, rows, &mut bad)?;
        }
        Ok(bad)
    }

    fn flush(&self) -> Result<()> {
        self.writers.finish()
    }

    fn abort(&self) -> Result<()> {
        tracing::info!("no file was published, so the target is as it was");
        Ok(())
    }

    fn commit(&self) -> Result<Acknowledgement> {
        let Some(job) = &self.files.appender else { return self.publish().map(|()| None) };
        let receipt = Receipt::new(job, *lock(&self.digest));
        self.writers.staging.publish_once(&receipt, self.context.restarts, self.context.cancel, || self.publish())
    }
}

impl<'a> Export<'a> {
    fn partition(&self, name: &str) -> Result<Arc<Partition<'a>>> {
        self.writers.partition(name, |name| self.files.check_partition(name))
    }

    fn publish(&self) -> Result<()> {
        let Files { options, projection, layout, existing, .. } = self.files;
        let (writers, cancel) = (&self.writers, self.context.cancel);
        let mut written = writers.written();
        if self.context.metrics.rows_written.get() == 0 {
            options.refuse_empty()?;
            if let Some(partition) = projection.only_partition() {
                let partition = written.push_mut(self.partition(&partition)?);
                // It tells readers the columns, where nothing else does.
                if projection.has_columns() && options.mode != Mode::Append && options.scope != Scope::Table {
                    writers.write_empty(partition)?;
                }
            }
        }
        let names = Vec::from_iter(written.iter().map(|partition| &*partition.name));
        let replaced = match options.mode {
            Mode::Overwrite => layout.count_rows(&names, cancel)?,
            Mode::Create | Mode::Append => Vec::new(),
        };
        let changes = || {
            let changes = CancelToken::default().map(waiters(), &written, |(): &mut (), partition| {
                let (place, extension) = (&partition.place, options.extension(partition.place.encoding));
                let named = |&file: &u32| (file, options.scope.file_name(writers.staging.id(), file, extension));
                let new = lock(&partition.files).iter().map(named).collect();
                Ok(Change { folder: place.folder.clone(), old: existing.to_replace(options, place)?, new })
            })?;
            layout.before_publish(&names).map(|()| changes)
        };
        match &options.scope {
            // One rename over the old file would leave nothing for the trash.
            Scope::File(name) if options.mode == Mode::Overwrite && options.target.has_trash()? => {
                writers.staging.publish(name, changes, || Ok(()), cancel)
            }
            Scope::File(_) => writers.staging.publish_one(changes, cancel),
            scope => writers.staging.publish(&scope.prefix(), changes, || layout.after_publish(&names), cancel),
        }?;
        self.context.metrics.note_replaced(replaced);
        Ok(())
    }
}
