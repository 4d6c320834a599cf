//! What every storage must do, and publishing under faults.

mod memory;
mod publishing;
mod suite;
mod world;
