//! ORC and Parquet files at their limits.
