//! Takes rows from a source, through the plugins, to a sink.
//!
//! [`Feed`] is the reading half, all that a preview needs. [`Plan`] adds the sink, and runs.

mod budget;
mod feed;
mod plan;
mod queue;
mod run;

pub use feed::Feed;
pub use plan::Plan;
