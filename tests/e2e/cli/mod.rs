//! The commands, job files, the manual and the examples.

mod commands;
mod documents;
mod examples;
mod init;
mod job_files;
mod released;
mod secrets;
