//! Sending rows within a transaction.

pub mod channel;
pub mod identity;
pub mod methods;
pub mod rejections;
pub mod replacing;
pub mod statements;
