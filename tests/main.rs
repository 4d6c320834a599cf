//! End-to-end tests: the real binary, real servers and files written by Hive.
//!
//! `scripts/test` provides the servers and the plugins. A test that lacks them fails.

mod chaos;
mod command_line;
mod files;
mod hdfs;
mod hive;
mod job_files;
mod mysql;
mod sandbox;
mod support;
