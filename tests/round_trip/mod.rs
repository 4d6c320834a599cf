//! MySQL to HDFS and back, and what Hive and pyarrow make of our files.
