//! End-to-end tests: the real binary, real servers and files written by Hive.
//!
//! `scripts/test` provides the servers and the plugins. A test that lacks them fails.

mod chaos;
mod cli;
mod datax;
mod export;
mod files;
mod hive;
mod mysql;
mod sandbox;
mod spark;
mod support;
