//! Writing files and Hive tables.
