//! Going on with a run that another process has begun.

pub mod committed;
pub mod run_digest;
