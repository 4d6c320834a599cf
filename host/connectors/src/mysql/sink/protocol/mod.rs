//! The SQL of the commit protocol.

pub mod advisory_lock;
pub mod evidence;
pub mod lease;
pub mod membership;
pub mod progress;
pub mod retrying;
pub mod samples;
pub mod staging;
