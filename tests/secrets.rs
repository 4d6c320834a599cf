//! No secret reaches a message.
