//! Takes rows from a source, through the plugins, to a sink.
//!
//! [`Feed`] is the reading half, all that a preview needs. [`Plan`] adds the sink. A plan can be
//! [`run`], after a look at the job's past; be given a [`trial`] that writes nothing; or [`verify`]
//! the table. A writer to an outside system has a [`delivery`] in place of a plan.

mod attempts;
mod budget;
mod committed;
mod conformance;
mod deferring;
mod delivery;
mod differences;
mod feed;
mod fitting;
mod frozen;
mod governor;
mod mirror;
mod moving;
mod ordering;
mod plan;
mod queue;
mod reject_file;
mod rejects;
mod replacing;
mod routing;
mod run;
mod run_digest;
pub mod status;
mod throttle;
mod trial;
mod verify;
mod workers;
mod writing;

pub use attempts::{Part, open, run};
pub use conformance::examine;
pub use feed::Feed;
pub use frozen::Frozen;
pub use plan::{Plan, Planned};
pub use verify::Findings;
pub use workers::finish;
