//! Takes rows from a source, through the plugins, to a sink.
//!
//! [`Feed`] is the reading half, all that a preview needs. [`Plan`] adds the sink. A plan can be
//! [`run`], after a look at the job's past; be given a [`trial`] that writes nothing; or [`verify`]
//! the table.

mod attempts;
mod budget;
mod committed;
mod feed;
mod plan;
mod queue;
mod rejects;
mod run;
mod trial;
mod verify;

pub use attempts::run;
pub use feed::Feed;
pub use plan::Plan;
pub use verify::Findings;
