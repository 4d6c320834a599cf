//! Runs that fail, are killed or meet, and the runs after them.

mod faults;
mod leases;
mod resuming;
mod unfinished_runs;
