//! What the engine and the connectors share: errors, the job file, rows, stored formats, and the traits
//! between them, which are in [`connector`].

pub mod checkpoint;
pub mod connector;
pub mod error;
pub mod job;
pub mod json;
pub mod logging;
pub mod metrics;
pub mod rows;
pub mod secrets;
pub mod sort;
pub mod tasks;
pub mod units;

pub use error::{Error, ErrorKind, Result, error};
pub use job::{Job, Section, Settings};
pub use metrics::Metrics;
pub use rows::Rows;
pub use tasks::{CancelToken, lock};
pub use units::counted;
