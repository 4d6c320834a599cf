//! Writes a run's rows to a table, in transactions on several channels.

pub mod adaptive_concurrency;
pub mod channels;
pub mod collector;
pub mod deferring;
pub mod mirror;
pub mod moving;
pub mod ordering;
pub mod queue;
pub mod replacing;
pub mod run;
