//! The SQL of the commit protocol.

pub mod advisory_lock;
pub mod evidence;
pub mod lease;
pub mod link;
pub mod membership;
pub mod progress;
pub mod samples;
pub mod staging;
