//! Files and Hive tables as targets.
