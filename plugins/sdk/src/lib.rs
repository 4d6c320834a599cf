#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

pub mod counts;
mod error;
mod file;
pub mod grants;
pub mod http;
mod kinds;
pub mod log;
mod plugin;
pub mod zones;

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod component;

pub use error::{Error, Result};
pub use file::File;
pub use kinds::file_writer::{Encoded, FileWriter, Format};
pub use kinds::reader::{Chunk, ColumnPath, FileReader, Layout, Rows, Scan};
pub use kinds::rewriter::Rewriter;
pub use kinds::row::{ByRow, ColumnId, Columns, Fate, Row, RowTransformer};
pub use kinds::rows_builder::RowsBuilder;
pub use kinds::system::{Split, SystemReader, SystemWriter};
pub use kinds::transformer::{Transformed, Transformer};
pub use kinds::writer::{Fitted, Table, TableWriter, TargetColumn};
pub use plugin::{Context, Properties, Reject, Settings, TextFile, parse_settings};
pub use rowferry_columns::{
    Batch, Bitmap, Blobs, Column, DataType, Date, Decimal, Field, I256, Invalid, MAX_DEPTH, MAX_FIELDS, Nested,
    Offsets, Schema, Texts, Time, TimePattern, Timestamp, Value, Values, calendar, same_name, write_json_string,
};

/// Makes this crate a reader plugin, given its [`FileReader`].
///
/// The plugin takes its name, version and summary from `Cargo.toml`, less a `rowferry-plugin-`
/// at the start of the name.
#[macro_export]
macro_rules! export_reader {
    ($plugin:ty) => {
        $crate::export!(reader, FileReader, $plugin);
    };
}

/// Makes this crate a transformer plugin, given its [`Transformer`]. See [`export_reader!`].
#[macro_export]
macro_rules! export_transformer {
    ($plugin:ty) => {
        $crate::export!(transformer, Transformer, $plugin);
    };
}

/// Makes this crate a table-writer plugin, given its [`TableWriter`]. See [`export_reader!`].
#[macro_export]
macro_rules! export_writer {
    ($plugin:ty) => {
        $crate::export!(writer, TableWriter, $plugin);
    };
}

/// Makes this crate a file-writer plugin, given its [`FileWriter`]. See [`export_reader!`].
#[macro_export]
macro_rules! export_file_writer {
    ($plugin:ty) => {
        $crate::export!(file_writer, FileWriter, $plugin);
    };
}

/// Makes this crate a reader of an outside system, given its [`SystemReader`]. See [`export_reader!`].
#[macro_export]
macro_rules! export_system_reader {
    ($plugin:ty) => {
        $crate::export!(system_reader, SystemReader, $plugin);
    };
}

/// Makes this crate a writer to an outside system, given its [`SystemWriter`]. See [`export_reader!`].
#[macro_export]
macro_rules! export_system_writer {
    ($plugin:ty) => {
        $crate::export!(system_writer, SystemWriter, $plugin);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export {
    ($kind:ident, $trait:ident, $plugin:ty) => {
        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            struct Exported;
            impl $crate::component::Export for Exported {
                type Plugin = $plugin;
                type Settings = <$plugin as $crate::$trait>::Settings;
                const PACKAGE: [&'static str; 3] =
                    [env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION")];
            }
            type Component = $crate::component::Component<Exported>;
    $crate::component::common::export!(Component with_types_in $crate::component::common);
    $crate::component::$kind::export!(Component with_types_in $crate::component::$kind);
        };

        // A native build, for unit tests, has no exports to count as the plugin's users.
        #[cfg(not(target_family = "wasm"))]
        const _: () = {
            let _ = <$plugin as $crate::$trait>::open;
        };
    };
}
