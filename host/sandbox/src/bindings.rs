//! The worlds of `wit/`, sharing the reader's types and imports.

use rowferry_columns::{Batch, Field};
use rowferry_core::{Error, Result};

/// A file that a reader has been handed.
pub struct GuestFile {
    pub name: String,
    pub size: u64,
    /// Takes an offset and a length, both within `size`.
    pub read: Box<dyn FnMut(u64, usize) -> Result<Vec<u8>> + Send>,
}

pub mod reader {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "reader-plugin",
        imports: { default: trappable },
        additional_derives: [serde::Serialize, serde::Deserialize],
        with: { "rowferry:plugin/files.file": crate::bindings::GuestFile },
    });
}

pub mod counts {
    wasmtime::component::bindgen!({ path: "../../wit/counts", world: "counting" });
}

macro_rules! world_beside_reader {
    ($module:ident, $world:literal) => {
        pub mod $module {
            wasmtime::component::bindgen!({
                path: "../../wit",
                world: $world,
                imports: { default: trappable },
                with: {
                    "rowferry:plugin/types": crate::bindings::types,
                    "rowferry:plugin/log": crate::bindings::log,
                    "rowferry:plugin/zones": crate::bindings::zones,
                    "rowferry:plugin/grants": crate::bindings::grants,
                    "rowferry:plugin/http": crate::bindings::http,
                },
            });
        }
    };
}

world_beside_reader!(transformer, "transformer-plugin");
world_beside_reader!(writer, "writer-plugin");
world_beside_reader!(file_writer, "file-writer-plugin");
world_beside_reader!(system_reader, "system-reader-plugin");
world_beside_reader!(system_writer, "system-writer-plugin");

pub use counts::rowferry::counts::changed_values;
pub use reader::exports::rowferry::plugin::about::Description;
pub use reader::exports::rowferry::plugin::file_reader::Chunk;
pub use reader::rowferry::plugin::{files, grants, http, log, types, zones};
pub use system_reader::exports::rowferry::plugin::system_reader::Split;
pub use writer::exports::rowferry::plugin::table_writer;

rowferry_columns::wire_conversions!(types);

/// A batch as bytes, for this process to [`unpack`] later.
pub fn pack(batch: Batch) -> Result<Vec<u8>> {
    postcard::to_allocvec(&batch_to_wire(batch)).map_err(Error::new)
}

pub fn unpack(bytes: &[u8], schema: &[Field]) -> Result<Batch> {
    Ok(batch_from_wire(postcard::from_bytes(bytes).map_err(Error::new)?, schema)?)
}
