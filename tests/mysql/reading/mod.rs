//! The `mysql` reader.
