//! Finds the files of one partition that a snapshot reads, while Hive goes on writing and cleaning.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rowferry_core::connector::FileManifest;
use rowferry_core::error::Recovery;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Error, ErrorKind, Result, error};

use super::layers::{self, Layer};
use super::snapshot::Snapshot;
use crate::files::transactional::{FolderKind, FolderName, refuse_folders};
use crate::storage::{self, Entry, ListedFile, Listing, Location, Storage};

const SIDE_FILE: &str = "_flush_length";
const PAUSE: Duration = Duration::from_millis(500);
/// Far more than `_metadata_acid` holds.
const MAX_MARKER_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Contents {
    /// In the order of the layers, and then of paths. One with no layer is an original.
    pub files: Vec<(ListedFile, Option<Layer>)>,
    /// The identities of the layers' folders.
    pub folders: Vec<String>,
    /// Whether it has any base or delta, read or not.
    pub is_transactional: bool,
    /// A folder that is [`superseding`](layers::superseding) the snapshot.
    pub superseding: Option<String>,
}

/// For what is too early to tell, so that the listing is tried again.
fn too_early(why: Error) -> Error {
    why.with_kind(ErrorKind::NotReady).with_recovery(Recovery::Retry)
}

fn is_too_early(why: &Error) -> bool {
    why.kind() == Some(ErrorKind::NotReady) && why.recovery() == Some(Recovery::Retry)
}

/// None if the folder does not exist. It waits up to `max_wait` for files that are still open.
pub fn list(
    location: &Location,
    snapshot: &Snapshot,
    planned: Option<&FileManifest>,
    max_wait: Timeout,
    cancel: &CancelToken,
) -> Result<Option<Contents>> {
    let Some(folder) = location.storage.stat(&location.path())? else { return Ok(None) };
    let (partition, started) = (Partition { storage: &location.storage, folder, snapshot, planned }, Instant::now());
    let mut has_said = false;
    loop {
        let why = match partition.try_list() {
            Err(why) if is_too_early(&why) => why,
            listed => return listed.map(Some),
        };
        if started.elapsed() > max_wait.0 {
            let cause = error!("{why}, even after {max_wait}; run again later, or raise streaming_wait");
            return Err(cause.with_kind(ErrorKind::NotReady));
        }
        if !std::mem::replace(&mut has_said, true) {
            tracing::info!("{why}; waiting up to {max_wait}");
        }
        cancel.sleep(PAUSE)?;
    }
}

struct Partition<'a> {
    storage: &'a Arc<dyn Storage>,
    folder: Entry,
    snapshot: &'a Snapshot,
    /// All else is passed over, even a compaction that the snapshot could read.
    planned: Option<&'a FileManifest>,
}

type Layers = Vec<(Entry, Layer)>;

impl Partition<'_> {
    fn try_list(&self) -> Result<Contents> {
        let (layers, originals, mut contents) = self.choose()?;
        contents.files.extend(self.plain_files(originals, true)?.into_iter().map(|file| (file, None)));
        // A failure in any layer comes before a reason to wait.
        let listed =
            self.storage.map_parallel(&layers, |(folder, layer)| match self.layer_files(folder, layer.name) {
                Err(cause) if !is_too_early(&cause) => Err(cause),
                files => Ok(files),
            })?;
        for (files, (_, layer)) in listed.into_iter().zip(&layers) {
            contents.files.extend(files?.into_iter().map(|file| (file, Some(*layer))));
        }
        // A listing comes in pages, between which a compaction and its cleaning could hide writes.
        let paths = |layers: &[(Entry, Layer)]| Vec::from_iter(layers.iter().map(|(folder, _)| folder.path.clone()));
        if contents.is_transactional && !paths(&self.choose()?.0).starts_with(&paths(&layers)) {
            return Err(too_early(error!("{} is being compacted", self.storage.show(&self.folder.path))));
        }
        contents.files.retain(|(file, _)| self.is_planned(&file.entry));
        contents.folders = layers.iter().map(|(folder, _)| self.storage.identity(&folder.path)).collect();
        Ok(contents)
    }

    fn is_planned(&self, entry: &Entry) -> bool {
        self.planned.is_none_or(|planned| planned.has(&self.storage.identity(&entry.path)))
    }

    /// The layers, the originals, and the contents as far as the folder itself tells them.
    fn choose(&self) -> Result<(Layers, Vec<Entry>, Contents)> {
        let inside = match self.folder.is_folder {
            true => storage::visible(&**self.storage, &self.folder.path)?,
            false => vec![self.folder.clone()],
        };
        let (mut folders, mut names, mut originals) = (Vec::new(), Vec::new(), Vec::new());
        for entry in inside {
            match FolderName::parse(entry.name()).filter(|_| entry.is_folder) {
                Some(_) if !self.is_planned(&entry) => {}
                Some(name) => {
                    names.push(name);
                    folders.push(entry);
                }
                None if entry.is_folder && FolderName::is_resembled_by(entry.name()) => {
                    let folder = self.storage.show(&entry.path);
                    return Err(error!("{folder} is not named as Hive names its writes; move it out of the table"));
                }
                None => originals.push(entry),
            }
        }
        let chosen = layers::choose(&names, self.snapshot, |base| self.is_compacted(&folders[base]));
        let chosen = chosen.map_err(|cause| cause.within(self.storage.show(&self.folder.path)))?;
        if chosen.iter().any(|(_, layer)| layer.name.kind == FolderKind::Base) {
            originals.clear();
        }
        let superseding = layers::superseding(&names, self.snapshot, chosen.is_empty() && originals.is_empty());
        let superseding = superseding.map(|position| self.storage.show(&folders[position].path));
        let layers = chosen.into_iter().map(|(position, layer)| (folders[position].clone(), layer)).collect();
        Ok((layers, originals, Contents { is_transactional: !names.is_empty(), superseding, ..Contents::default() }))
    }

    /// Before Hive 3 only a compactor writes a base. From then on one that does so marks it.
    fn is_compacted(&self, base: &Entry) -> Result<bool> {
        let inside = self.storage.list(&base.path)?;
        if let Some(marker) = inside.iter().find(|entry| entry.name() == "_metadata_acid") {
            let bytes = self.storage.read(marker, 0, marker.size.min(MAX_MARKER_BYTES))?;
            let facts: serde_json::Value = serde_json::from_slice(&bytes)
                .map_err(|cause| error!("{} is damaged: {cause}; restore it", self.storage.show(&marker.path)))?;
            return Ok(facts["dataFormat"] == "compacted");
        }
        if inside.is_empty() && !self.snapshot.is_from_metastore() {
            let base = self.storage.show(&base.path);
            return Err(error!("only a metastore can tell whether the empty {base} stands; use one, or remove it"));
        }
        let is_of_hive_3 = |entry: &Entry| match entry.name() {
            "_orc_acid_version" => true,
            name if name.starts_with(['.', '_']) => false,
            name => name.strip_prefix("bucket_").is_none_or(|rest| rest.contains('_')),
        };
        Ok(!self.snapshot.has_write_ids && !inside.iter().any(is_of_hive_3))
    }

    fn plain_files(&self, entries: Vec<Entry>, are_originals: bool) -> Result<Vec<ListedFile>> {
        let mut listing = Listing::default();
        listing.add(&**self.storage, entries, 0)?;
        if are_originals {
            refuse_folders(listing.folders.iter().chain([&self.folder.path]).map(|path| self.storage.show(path)))?;
        }
        Ok(listing.files.into_values().map(|entry| ListedFile::whole(self.storage, entry)).collect())
    }

    fn layer_files(&self, folder: &Entry, name: FolderName) -> Result<Vec<ListedFile>> {
        let inside = storage::visible(&**self.storage, &folder.path)?;
        let (sides, mut rest): (Vec<_>, Vec<_>) = inside.into_iter().partition(|entry| entry.path.ends_with(SIDE_FILE));
        let mut streamed = Vec::new();
        for side in &sides {
            let bucket = rest.iter().position(|entry| side.path.strip_suffix(SIDE_FILE) == Some(&entry.path));
            streamed.extend(self.streamed_file(side, bucket.map(|position| rest.remove(position)))?);
        }
        // Since Hive 3 a batch of one transaction has no side file, and its bucket file stays open after the commit.
        let may_be_streamed = name.kind == FolderKind::Delta
            && name.statement.is_none()
            && name.visibility.is_none()
            && (self.snapshot.has_write_ids || !self.snapshot.is_from_metastore());
        let mut may_be_open = rest.iter().filter(|entry| !entry.is_folder && (may_be_streamed || entry.size == 0));
        may_be_open.try_for_each(|file| self.check_closed(file))?;
        let mut files = self.plain_files(rest, false)?;
        files.extend(streamed);
        files.sort_by(|a, b| a.entry.path.cmp(&b.entry.path));
        refuse_second_attempts(&files).map(|()| files)
    }

    /// Too early if a writer has the file open, or has closed it since it was listed.
    fn check_closed(&self, file: &Entry) -> Result<()> {
        let is_open = self.storage.is_open(&file.path).map_err(|cause| cause.within(self.storage.show(&file.path)))?;
        if is_open || self.storage.stat(&file.path)?.as_ref() != Some(file) {
            return Err(too_early(error!("a streaming writer has {} open", self.storage.show(&file.path))));
        }
        Ok(())
    }

    /// At each commit a streaming writer adds a footer to its bucket file, and that one's end to the
    /// `side` file. HDFS does not let us read either while it is open, but the snapshot stays true
    /// however long we wait.
    fn streamed_file(&self, side: &Entry, bucket: Option<Entry>) -> Result<Option<ListedFile>> {
        let ends = side.size / 8;
        self.check_closed(side)?;
        if ends == 0 {
            return Ok(None);
        }
        bucket.iter().try_for_each(|bucket| self.check_closed(bucket))?;
        let length =
            self.storage.read(side, (ends - 1) * 8, 8)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        match bucket {
            _ if length == 0 => Ok(None),
            Some(entry) if length <= entry.size => {
                Ok(Some(ListedFile { storage: self.storage.clone(), entry, length }))
            }
            _ => Err(error!(
                "{} says that {length} bytes were committed, but its bucket file lacks them; restore that file",
                self.storage.show(&side.path)
            )),
        }
    }
}

/// Hive 4 names a file `bucket_B_ATTEMPT`, and should have removed those of the attempts that failed.
fn refuse_second_attempts(files: &[ListedFile]) -> Result<()> {
    let mut seen = HashSet::new();
    for file in files {
        let Some((folder, name)) = file.entry.path.rsplit_once("/bucket_") else { continue };
        let bucket = name.split('_').next().and_then(|bucket| bucket.parse::<u32>().ok());
        if bucket.is_some_and(|bucket| !seen.insert((folder, bucket))) {
            return Err(error!("{} is a second file of its bucket; remove the one of the failed attempt", file.show()));
        }
    }
    Ok(())
}
