//! A listed column that no file has. It reads as NULL, which must not take the place of a target's values.

use rowferry_core::connector::source::Source;
use rowferry_core::error::{Error, Result, error};
use rowferry_core::job::Job;
use rowferry_core::tasks::CancelToken;

use crate::files::{FileSource, TableFile};

const ADDING_MODES: [&str; 4] = ["insert", "ignore", "append", "create"];

pub fn refuse_missing(job: &Job, source: &FileSource, cancel: &CancelToken) -> Result<()> {
    let Some(first) = source.files.first().filter(|_| replaces_rows(job)) else { return Ok(()) };
    for column in 0..first.mapping.sources.len() {
        if source.files.iter().all(|file| may_lack(file, column)) && !has_value(source, column, cancel)? {
            let cause = error!(
                "no file has the column {}, so NULL would replace the target's values; mend the files or columns, or \
                 set allow_missing_columns = true",
                source.schema[column].name
            );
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

fn may_lack(file: &TableFile, column: usize) -> bool {
    file.mapping.sources[column].is_none() || file.data.sample.unseen.contains(&column)
}

/// Where a reader has seen only the first rows, a later one may have it.
fn has_value(source: &FileSource, column: usize, cancel: &CancelToken) -> Result<bool> {
    let splits = 0..source.splits.len() as u32;
    for split in splits.filter(|&split| source.parts(split).0.mapping.sources[column].is_some()) {
        let here = |cause: Error| cause.within(source.locate_split(split));
        let mut reader = source.read(split, &[column]).map_err(here)?;
        while let Some(rows) = reader.next().map_err(here)? {
            cancel.check()?;
            if (0..rows.batch.rows()).any(|row| !rows.batch.columns()[0].is_null(row)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
