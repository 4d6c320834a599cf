//! Guards against reading what an upstream job has not finished, or has left out.

use std::collections::BTreeMap;

use rowferry_columns::Field;
use rowferry_core::connector::Source;
use rowferry_core::units::{Switch, Whole};
use rowferry_core::{CancelToken, Error, ErrorKind, Job, Result, counted, error};
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{FileSource, TableFile};
use crate::storage::{Listing, Storage, ancestors, is_partition};

const MARKER: &str = "_SUCCESS";
const ADDING_MODES: [&str; 4] = ["insert", "ignore", "append", "create"];

/// The keys in `[reader]`.
#[derive(Deserialize, JsonSchema)]
pub struct Guards {
    /// The fewest rows that the source may hold. Default: 0.
    min_rows: Option<Whole>,
    /// Whether each folder that is read must have a `_SUCCESS` file. Default: `false`.
    require_success_file: Option<Switch>,
}

impl Guards {
    pub fn requires_marker(&self) -> bool {
        is_on(self.require_success_file)
    }

    /// Checks each folder that the path named, or each partition below it.
    pub fn check_listing(&self, storage: &dyn Storage, listing: &Listing) -> Result<()> {
        if !self.requires_marker() {
            return Ok(());
        }
        let mut newest = BTreeMap::new();
        for file in listing.files.values() {
            let is_unit = |folder: &&str| listing.roots.contains(*folder) || is_partition(folder);
            let modified = newest.entry(ancestors(&file.path).skip(1).find(is_unit).unwrap_or_default()).or_insert(0);
            *modified = file.modified.max(*modified);
        }
        let holds_files = |root: &str| listing.files.range(format!("{root}/")..format!("{root}0")).next().is_some();
        let empty = listing.roots.iter().filter(|root| !holds_files(root)).map(|root| (root.as_str(), 0));
        newest.into_iter().chain(empty).try_for_each(|(folder, newest)| self.check_folder(storage, folder, newest))
    }

    /// A job that writes several partitions leaves one marker above them. It speaks for a partition
    /// only if it is no older than that one's `newest` file.
    pub fn check_folder(&self, storage: &dyn Storage, folder: &str, newest: u64) -> Result<()> {
        if !self.requires_marker() {
            return Ok(());
        }
        for above in ancestors(folder) {
            let marker = storage.stat(&format!("{above}/{MARKER}"))?;
            if marker.is_some_and(|marker| above == folder || marker.modified >= newest) {
                return Ok(());
            }
            if !is_partition(above) {
                break;
            }
        }
        let cause =
            error!("{} has no {MARKER} file; run again once the job that writes it is done", storage.show(folder));
        Err(cause.at_setting("require_success_file").with_kind(ErrorKind::NotReady))
    }

    /// Where the files do not tell, it reads until it has seen enough: no row must be written first.
    pub fn check_rows(&self, source: &FileSource, cancel: &CancelToken) -> Result<()> {
        let (least, sizes) = (self.min_rows.map_or(0, |rows| rows.0), source.splits());
        let told = sizes.iter().map(|size| size.rows.filter(|_| size.is_exact));
        let mut rows = told.clone().flatten().fold(0, u64::saturating_add);
        for (split, _) in (0..).zip(told).filter(|(_, told)| told.is_none()) {
            if rows >= least {
                break;
            }
            let here = |cause: Error| cause.within(source.locate_split(split));
            let mut reader = source.read(split, &[]).map_err(here)?;
            while rows < least
                && let Some(more) = reader.next().map_err(here)?
            {
                cancel.check()?;
                rows += (more.ordinals.len() + more.bad.len()) as u64;
            }
        }
        if rows >= least {
            return Ok(());
        }
        let advice = "run again once the job that writes it is done, or lower min_rows";
        let cause = error!("the source holds {}, fewer than {least}; {advice}", counted(rows, "row"));
        Err(cause.at_setting("min_rows").with_kind(ErrorKind::NotReady))
    }
}

/// A listed column that no file has reads as NULL, which must not take the place of a target's values.
pub fn refuse_missing(job: &Job, source: &FileSource, cancel: &CancelToken) -> Result<()> {
    let Some(first) = source.files.first().filter(|_| replaces_rows(job)) else { return Ok(()) };
    for (column, Field { name, .. }) in source.schema()[..first.mapping.sources.len()].iter().enumerate() {
        let may_lack =
            |file: &TableFile| file.mapping.sources[column].is_none() || file.data.sample.unseen.contains(&column);
        if source.files.iter().all(may_lack) && !has_value(source, column, cancel)? {
            let advice = "mend the files or columns, or set allow_missing_columns = true";
            let cause = error!("no file has the column {name}, so NULL would replace the target's values; {advice}");
            return Err(job.reader.locate(cause.at_setting("columns")));
        }
    }
    Ok(())
}

fn replaces_rows(job: &Job) -> bool {
    job.writer.as_ref().is_ok_and(|writer| {
        let mode = writer.get("mode").and_then(|mode| mode.as_str());
        let adds = mode.is_none_or(|mode| ADDING_MODES.iter().any(|adding| mode.eq_ignore_ascii_case(adding)));
        !adds || writer.get("pre_sql").is_some()
    })
}

/// Where a reader has seen only the first rows, a later one may have it.
fn has_value(source: &FileSource, column: usize, cancel: &CancelToken) -> Result<bool> {
    let splits = 0..source.splits().len() as u32;
    for split in splits.filter(|&split| source.parts(split).0.mapping.sources[column].is_some()) {
        let here = |cause: Error| cause.within(source.locate_split(split));
        let mut reader = source.scan(split, &[column], None).map_err(here)?;
        while let Some(rows) = reader.next().map_err(here)? {
            cancel.check()?;
            if (0..rows.batch.rows()).any(|row| !rows.batch.columns()[0].is_null(row)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

pub fn is_on(switch: Option<Switch>) -> bool {
    switch.is_some_and(|switch| switch.0)
}
