//! A source made of files, which reader plugins decode.
//!
//! A connector lists the files, has them [`inspect`]ed, and says which of their columns are the
//! table's. [`FileSource`] groups their chunks into splits, and reads those. [`plain`] is the
//! connector for files taken as they are.

pub mod columns;
pub mod convert;
mod fetching;
pub mod guards;
mod inspect;
pub mod partitions;
pub mod plain;

mod source;
pub mod transactional;

pub use fetching::{Opened, Prefetcher};
pub use inspect::{DataFile, Format, inspect, rows_in};
pub use source::{Deletes, FileSource, Mapping, TableFile, TableState};
