//! Takes rows from a source, through the plugins, to a sink.
//!
//! [`Feed`] is the reading half, all that a preview needs. [`Plan`] adds the sink. A plan can be
//! [`run`], after a look at the job's past; be given a [`trial`] that writes nothing; or [`verify`]
//! the table. A writer to an outside system has a [`delivery`] in place of a plan.

mod attempts;
mod compare;
mod input;
mod plan;
mod plan_file;
pub mod registry;
mod resume;
pub mod status;
mod workers;
mod write;

pub use attempts::{Part, open, run};
pub use compare::verify::Findings;
pub use input::Feed;
pub use plan::{Plan, Planned};
pub use plan_file::Frozen;
pub use workers::finish;
