//! Reading files, locally and on HDFS.

mod columnar;
mod formats;
mod hdfs;
mod local;
