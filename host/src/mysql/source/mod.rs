//! MySQL and MariaDB as a source.

use serde_json::Value;

use crate::crew::Stop;
use crate::error::{Result, error};
use crate::job::Job;
use crate::source::Source;

/// `earlier` is the snapshot of a run that is to be resumed.
pub fn plan(job: &Job, _earlier: Option<&Value>, _stop: &Stop) -> Result<Box<dyn Source>> {
    Err(job.reader.locate(error!("this version cannot read from MySQL")))
}

/// The `[reader]`, without what only says how to reach the rows.
pub fn identity(job: &Job) -> Result<Value> {
    Ok(job.reader.identity(&[]))
}
