//! A source made of files, which reader plugins decode.
//!
//! A connector lists the files, has them [`inspect`](inspect())ed, and says which of their columns are the
//! table's. [`FileSource`] groups their chunks into splits, and reads those. [`plain`] is the
//! connector for files taken as they are.

pub mod columns;
pub mod convert;
mod guards;
mod inspect;
pub mod partitions;
pub mod plain;
mod prefetch;
mod source;
pub mod transactional;

pub use guards::*;
pub use inspect::{DataFile, Format, inspect, rows_in};
pub use prefetch::{Prefetcher, SharedFile};
pub use source::{Deletes, FileSource, Mapping, TableFile, TableState};
