//! From stored bytes to numbers: a [`Stream`] undoes the [`Compression`], and [`Runs`] undoes the
//! run-length encodings. Nothing here knows of columns or nulls.

mod compression;
mod integers;
mod runs;
mod stream;

pub use compression::Compression;
pub use integers::{RleVersion, Sign};
pub use runs::Runs;
pub use stream::Stream;
