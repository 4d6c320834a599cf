//! What a plugin may call and use.

pub mod grants;
pub mod http;
pub mod imports;
pub mod limits;
pub mod wasi;
