//! HDFS, through hdfs-native, which has no time-outs of its own for the NameNode.

use std::sync::Arc;

use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder, HdfsError};

use super::{Entry, OpenFile, Storage};
use crate::error::{Error, Result, error};
use crate::network;
use crate::units::Timeout;

const READ_ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct Hdfs {
    client: Arc<Client>,
    root: String,
    timeout: Timeout,
}

impl Hdfs {
    pub fn new(scheme: &str, authority: &str, timeout: Timeout) -> Result<Self> {
        if authority.contains('@') {
            return Err(error!("an HDFS path holds no user; set HADOOP_USER_NAME in the environment"));
        }
        let root = format!("{scheme}://{authority}");
        let mut builder = ClientBuilder::new().with_url(&root).with_io_runtime(network::RUNTIME.handle().clone());
        if authority.contains(':') {
            // With no second NameNode to fail over to, minutes of retries would only hide the cause.
            builder = builder.with_config([("dfs.client.failover.max.attempts", "2")]);
        }
        let client = builder.build().map_err(|cause| {
            error!("{root}: {cause}; give the NameNode as hdfs://HOST:PORT, or set HADOOP_CONF_DIR for a name service")
        })?;
        Ok(Self { client: Arc::new(client), root, timeout })
    }

    /// The inner error is the client's own, for callers that expect one.
    fn wait<T>(&self, call: impl Future<Output = Result<T, HdfsError>>) -> Result<Result<T, HdfsError>> {
        network::wait(self.timeout.0, call).map_err(|_| {
            error!("HDFS did not answer within {}; check the address, or raise the reader's timeout", self.timeout)
        })
    }

    fn reader(&self, listed: &Entry) -> Result<FileReader> {
        // Checked after the blocks are located, so that they are those of the listed file.
        let reader = self.wait(self.client.read(&listed.path))?;
        listed.check_unchanged(self.status(&listed.path)?)?;
        match reader.map_err(explain)? {
            reader if reader.file_length() as u64 == listed.size => Ok(reader),
            _ => Err(error!("the file is still being written; run again once it is closed")),
        }
    }
}

fn explain(cause: HdfsError) -> Error {
    match cause {
        // The rest is a Java stack trace.
        HdfsError::RPCError(_, message) | HdfsError::FatalRPCError(_, message) => {
            error!("HDFS refused: {}", message.lines().next().unwrap_or_default())
        }
        HdfsError::IOError(cause) => error!("cannot reach HDFS: {cause}; check the address and that it is running"),
        cause => error!("HDFS: {cause}"),
    }
}

fn entry(status: FileStatus) -> Entry {
    Entry { path: status.path, is_folder: status.isdir, size: status.length as u64, modified: status.modification_time }
}

impl Storage for Hdfs {
    fn status(&self, path: &str) -> Result<Option<Entry>> {
        match self.wait(self.client.get_file_info(path))? {
            Ok(status) => Ok(Some(entry(status))),
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            Err(cause) => Err(explain(cause)),
        }
    }

    fn entries(&self, folder: &str) -> Result<Vec<Entry>> {
        let statuses = self.wait(self.client.list_status(folder, false))?.map_err(explain)?;
        Ok(statuses.into_iter().map(entry).collect())
    }

    fn open(&self, listed: &Entry) -> Result<Box<dyn OpenFile>> {
        Ok(Box::new(HdfsFile { reader: self.reader(listed)?, hdfs: self.clone(), listed: listed.clone() }))
    }

    fn show(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }
}

struct HdfsFile {
    hdfs: Hdfs,
    listed: Entry,
    reader: FileReader,
}

impl HdfsFile {
    fn read_once(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let bytes = self.hdfs.wait(self.reader.read_range(offset as usize, length))?.map_err(explain)?;
        if bytes.len() != length {
            return Err(error!("HDFS gave {} of the {length} bytes at offset {offset}", bytes.len()));
        }
        Ok(bytes.into())
    }
}

impl OpenFile for HdfsFile {
    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        for attempt in 1..READ_ATTEMPTS {
            match self.read_once(offset, length) {
                Ok(bytes) => return Ok(bytes),
                Err(cause) => log::warn!("{}: {cause}; trying again", self.hdfs.show(&self.listed.path)),
            }
            network::back_off(attempt);
            // A reader keeps its block locations, and never returns to a DataNode that failed it.
            self.reader = self.hdfs.reader(&self.listed)?;
        }
        self.read_once(offset, length)
    }
}
