//! The order in which rows are written never changes the outcome.
