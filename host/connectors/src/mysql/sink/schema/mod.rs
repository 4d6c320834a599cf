//! The target table: what it is like, how the source maps onto it, and what it cannot be used for.

pub mod collisions;
pub mod definition;
pub mod deletions;
pub mod foreign_keys;
pub mod grants;
pub mod identity;
pub mod keys;
pub mod mapping;
pub mod method;
pub mod order;
pub mod safeguards;
