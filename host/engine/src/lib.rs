//! Takes rows from a source, through the plugins, to a sink.
//!
//! [`InputPlan`] is the reading half, all that a preview needs. [`TablePlan`] adds the sink. A plan can be
//! [`run`], after a look at the job's past; be given a [`trial`] that writes nothing; or [`verify`]
//! the table. A writer to an outside system has a [`export`] in place of a plan.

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
pub use input::InputPlan;
pub use plan::{JobPlan, TablePlan};
pub use plan_file::PlanFile;
pub use workers::finish;
