//! End-to-end tests: the real binary, real servers and files written by Hive.
//!
//! `scripts/test` provides the servers and the plugins. A test that lacks them fails.

mod chaos;
mod columnar;
mod command_line;
mod datax;
mod documents;
mod examples;
mod export;
mod expressions;
mod files;
mod formats;
mod hdfs;
mod hive;
mod init;
mod job_files;
mod mysql;
mod released;
mod replicas;
mod round_trip;
mod sandbox;
mod secrets;
mod spark;
mod support;
