//! Takes rows from a source, through the plugins, to a target. It knows connectors only by the traits of
//! [`rowferry_core::connector`].
//!
//! An [`InputPlan`] is the reading half, all that a preview needs, and a [`JobPlan`] adds the target. [`run`] makes
//! attempts at one. For a table, each decides whether to `resume`, and goes on to `write`; `verify` and a mirror
//! `compare` first.

mod attempts;
mod compare;
mod input;
mod plan;
mod plan_file;
mod resume;
pub mod status;
mod workers;
mod write;

pub use attempts::{Part, open, run};
pub use compare::verify::Findings;
pub use input::InputPlan;
pub use plan::JobPlan;
pub use plan::table::TablePlan;
pub use plan_file::PlanFile;
pub use workers::finish;
