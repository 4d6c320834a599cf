//! What a file says of itself: its [`tail`], which holds the [`types`], in protobuf [`messages`].

pub mod messages;
pub mod tail;
pub mod types;
