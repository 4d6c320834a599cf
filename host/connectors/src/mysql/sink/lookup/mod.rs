//! Finding and comparing the rows that the table has.

pub mod collisions;
pub mod comparison;
pub mod conditions;
pub mod mirroring;
pub mod misplaced;
pub mod skip_unchanged;
