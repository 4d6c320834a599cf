//! The SQL of `map`, against Hive's own answers.
