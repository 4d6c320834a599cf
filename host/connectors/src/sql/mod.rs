//! The commit protocol of every SQL database, over a [`Dialect`].
//!
//! A run takes a [`lease`] on its job, whose epoch in the [`progress`] table shuts out earlier owners. A [`channel`]
//! commits each transaction together with a record of it. Both work over [`retrying`] connections, which repeat
//! what a [`fault`] has undone. A [`SqlSink`] makes one sink of a job's tables.

mod channel;
pub mod dialect;
mod evidence;
pub mod fault;
mod lease;
mod membership;
pub mod progress;
mod retrying;
mod sink;

use rowferry_core::connector::{PlanSink, Source};
use rowferry_core::{CancelToken, Job, Result, Section};
use serde_json::Value;

pub use channel::bisect;
pub use dialect::Dialect;
pub use sink::SqlSink;

/// Its source is planned at a snapshot that it gave before, if there is one.
type PlanSource = fn(&Job, Option<&Value>, &CancelToken) -> Result<Box<dyn Source>>;

/// What the registry needs of a database.
#[derive(Clone, Copy)]
pub struct Database {
    /// As jobs give it for `plugin`, and as its URLs start.
    pub name: &'static str,
    pub source: PlanSource,
    pub source_identity: fn(&Job) -> Result<Value>,
    /// The host's keys in its `[writer]`.
    pub writer_keys: fn() -> Vec<String>,
    /// Reads those keys.
    pub sink: fn(&Job, &Section) -> Result<PlanSink>,
}
