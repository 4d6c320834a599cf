//! HDFS, through hdfs-native, which has no time-outs of its own for the NameNode.

use std::future::pending;
use std::sync::{Arc, Mutex};

use futures_util::future::select_ok;
use hdfs_native::client::FileStatus;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::cluster::{Cluster, Keytab};
use super::{Entry, NewFile, OpenFile, Storage};
use crate::crew::lock;
use crate::error::{Error, Result, error};
use crate::network;

const READ_ATTEMPTS: u32 = 3;
/// The most that is written under one time-out.
const WRITE_BYTES: usize = 4 << 20;
/// So many that one is all but sure to ask the right NameNode first.
const SCOUTS: usize = 24;

#[derive(Clone)]
pub struct Hdfs {
    client: Arc<Mutex<Arc<Client>>>,
    /// Held by the one call that looks for another NameNode, since that takes many connections.
    scouting: Arc<tokio::sync::Mutex<()>>,
    root: String,
    cluster: Arc<Cluster>,
}

/// Whether it may stand for several NameNodes.
fn is_name_service(root: &str) -> bool {
    root.matches(':').count() == 1
}

fn client(root: &str, cluster: &Cluster, shuffles_namenodes: bool) -> Result<Arc<Client>, HdfsError> {
    // Short enough that a silent DataNode is given up, and another tried, within our own limit.
    let mut config = vec![("dfs.client.socket-timeout".to_owned(), (cluster.timeout.0.as_millis() / 3).to_string())];
    if !is_name_service(root) {
        // With no second NameNode to fail over to, minutes of retries would only hide the cause.
        config.push(("dfs.client.failover.max.attempts".to_owned(), "2".to_owned()));
    }
    let mut builder = ClientBuilder::new().with_url(root).with_io_runtime(network::RUNTIME.handle().clone());
    if let Some(folder) = &cluster.conf_dir {
        builder = builder.with_config_dir(folder.to_string_lossy());
    }
    if let Some(user) = &cluster.user {
        builder = builder.with_user(user);
    }
    if let Some(Keytab { principal, path }) = &cluster.keytab {
        builder = builder.with_kerberos_principal(principal).with_kerberos_keytab(path.to_string_lossy());
        config.push(("hadoop.security.authentication".to_owned(), "kerberos".to_owned()));
    }
    config.extend(cluster.properties.clone());
    if let Some((_, service)) = root.split_once("://").filter(|_| shuffles_namenodes) {
        config.push((format!("dfs.client.failover.random.order.{service}"), "true".to_owned()));
    }
    builder.with_config(config).build().map(Arc::new)
}

impl Hdfs {
    pub fn new(root: String, cluster: &Arc<Cluster>) -> Result<Self> {
        if root.contains('@') {
            return Err(error!("an HDFS path holds no user; give it as the key user"));
        }
        let client = client(&root, cluster, false).map_err(|cause| {
            error!("{root}: {cause}; give the NameNode as hdfs://HOST:PORT, or set HADOOP_CONF_DIR for a name service")
        })?;
        Ok(Self { client: Arc::new(Mutex::new(client)), scouting: Arc::default(), root, cluster: cluster.clone() })
    }

    /// A client fails over from a NameNode that refuses it, but waits for ever on one whose machine is
    /// gone. So a slow call is also made by a new client that has reached another.
    fn ask<T>(&self, call: impl AsyncFn(&Client) -> Result<T, HdfsError>) -> Result<Result<T, HdfsError>> {
        let usual = lock(&self.client).clone();
        let scout = async || {
            let scout = client(&self.root, &self.cluster, true)?;
            scout.get_file_info("/").await.map(|_| scout)
        };
        let another = async || {
            let _alone = self.scouting.lock().await;
            if Arc::ptr_eq(&usual, &lock(&self.client)) {
                let (other, _) = select_ok((0..SCOUTS).map(|_| Box::pin(scout()))).await.ok()?;
                *lock(&self.client) = other;
            }
            Some(lock(&self.client).clone())
        };
        let elsewhere = async {
            tokio::time::sleep(self.cluster.timeout.0 / 3).await;
            if is_name_service(&self.root)
                && let Some(other) = another().await
            {
                return call(&other).await;
            }
            pending().await
        };
        self.wait(async {
            tokio::select! { answer = call(&usual) => answer, answer = elsewhere => answer }
        })
    }

    /// The inner error is the client's own, for callers that expect one.
    fn wait<T>(&self, call: impl Future<Output = Result<T, HdfsError>>) -> Result<Result<T, HdfsError>> {
        let limit = self.cluster.timeout;
        network::wait(limit.0, call)
            .map_err(|_| error!("HDFS did not answer within {limit}; check the address, or raise the key timeout"))
    }

    fn file_status(&self, path: &str) -> Result<Option<FileStatus>> {
        unless_missing(self.ask(async |client| client.get_file_info(path).await)?)
    }

    fn reader(&self, listed: &Entry) -> Result<FileReader> {
        // Checked after the blocks are located, so that they are those of the listed file.
        let reader = self.ask(async |client| client.read(&listed.path).await)?;
        let status = self.file_status(&listed.path)?;
        listed.check_unchanged(status.as_ref().map(entry))?;
        let reader = reader.map_err(explain)?;
        match status {
            Some(status) if self.has_open_block(&status, &reader)? => {
                Err(error!("the file is still being written; run again once it is closed"))
            }
            _ => Ok(reader),
        }
    }

    /// The client cannot read the block that is being written, and does not say that there is one.
    /// But a listing counts what of it was flushed first, and a quota counts it whole.
    fn has_open_block(&self, status: &FileStatus, reader: &FileReader) -> Result<bool> {
        let (length, block) = (status.length as u64, status.blocksize.unwrap_or(0));
        if reader.file_length() != status.length || !length.is_multiple_of(block) {
            return Ok(reader.file_length() != status.length);
        }
        let summary = unless_missing(self.ask(async |client| client.get_content_summary(&status.path).await)?)?;
        let with_one_more = length.saturating_add(block).saturating_mul(status.replication.unwrap_or(1).into());
        Ok(summary.is_some_and(|summary| summary.space_consumed == with_one_more))
    }
}

fn unless_missing<T>(answer: Result<T, HdfsError>) -> Result<Option<T>> {
    match answer {
        Ok(found) => Ok(Some(found)),
        Err(HdfsError::FileNotFound(_)) => Ok(None),
        Err(HdfsError::RPCError(class, _)) if class.ends_with("FileNotFoundException") => Ok(None),
        Err(cause) => Err(explain(cause)),
    }
}

fn explain(cause: HdfsError) -> Error {
    const LOG_IN: &str = "run kinit and set hadoop_conf_dir, or give kerberos_principal and kerberos_keytab";
    match cause {
        HdfsError::NoSASLMechanism => error!("HDFS wants Kerberos; {LOG_IN}"),
        // The client drops what the NameNode says as it hangs up.
        HdfsError::IOError(cause) if cause.kind() == std::io::ErrorKind::ConnectionAborted => {
            error!("HDFS closed the connection; check that this is its RPC port, and if it has Kerberos, {LOG_IN}")
        }
        HdfsError::GSSAPIError(_, _, message) => error!("cannot log in to HDFS with Kerberos: {message}; {LOG_IN}"),
        // The rest is a Java stack trace.
        HdfsError::RPCError(_, message) | HdfsError::FatalRPCError(_, message) => {
            error!("HDFS refused: {}", message.lines().next().unwrap_or_default())
        }
        HdfsError::IOError(cause) => error!("cannot reach HDFS: {cause}; check the address and that it is running"),
        cause => error!("HDFS: {cause}"),
    }
}

fn entry(status: &FileStatus) -> Entry {
    Entry {
        path: status.path.clone(),
        is_folder: status.isdir,
        size: status.length as u64,
        modified: status.modification_time.saturating_mul(1_000_000),
    }
}

impl Storage for Hdfs {
    fn is_remote(&self) -> bool {
        true
    }

    fn status(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.file_status(path)?.as_ref().map(entry))
    }

    fn entries(&self, folder: &str) -> Result<Vec<Entry>> {
        let statuses = self.ask(async |client| client.list_status(folder, false).await)?.map_err(explain)?;
        Ok(statuses.iter().map(entry).collect())
    }

    fn is_open(&self, path: &str) -> Result<bool> {
        match (unless_missing(self.ask(async |client| client.read(path).await)?)?, self.file_status(path)?) {
            (Some(reader), Some(status)) => self.has_open_block(&status, &reader),
            _ => Ok(false),
        }
    }

    fn open(&self, listed: &Entry) -> Result<Box<dyn OpenFile>> {
        Ok(Box::new(HdfsFile { reader: self.reader(listed)?, hdfs: self.clone(), listed: listed.clone() }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        let options = WriteOptions::default().create_parent(false).permission(0o666 & !self.cluster.umask);
        let writer = self.ask(async |client| client.create(path, &options).await)?.map_err(explain)?;
        Ok(Box::new(NewHdfsFile { hdfs: self.clone(), writer }))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        self.ask(async |client| client.mkdirs(path, 0o777 & !self.cluster.umask, true).await)?.map_err(explain)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.ask(async |client| client.rename(from, to, true).await)?.map_err(explain)
    }

    fn remove_folder(&self, path: &str, with_contents: bool) -> Result<()> {
        unless_missing(self.ask(async |client| client.delete(path, with_contents).await)?).map(drop)
    }

    fn touch(&self, path: &str) -> Result<()> {
        /// HDFS's -1.
        const UNCHANGED: u64 = u64::MAX;
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        self.ask(async |client| client.set_times(path, now, UNCHANGED).await)?.map_err(explain)
    }

    fn show(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }
}

struct NewHdfsFile {
    hdfs: Hdfs,
    writer: FileWriter,
}

impl NewFile for NewHdfsFile {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        let mut rest = bytes::Bytes::from(bytes);
        while !rest.is_empty() {
            let piece = rest.split_to(rest.len().min(WRITE_BYTES));
            self.hdfs.wait(self.writer.write_bytes(piece))?.map_err(explain)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.hdfs.wait(self.writer.close())?.map_err(explain)
    }
}

struct HdfsFile {
    hdfs: Hdfs,
    listed: Entry,
    reader: FileReader,
}

impl OpenFile for HdfsFile {
    fn read_once(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let bytes = self.hdfs.wait(self.reader.read_range(offset as usize, length))?.map_err(explain)?;
        if bytes.len() != length {
            return Err(error!("HDFS gave {} of the {length} bytes at offset {offset}", bytes.len()));
        }
        Ok(bytes.into())
    }

    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        for attempt in 1..READ_ATTEMPTS {
            match self.read_once(offset, length) {
                Ok(bytes) => return Ok(bytes),
                Err(cause) => log::warn!("{}: {cause}; trying again", self.hdfs.show(&self.listed.path)),
            }
            std::thread::sleep(network::back_off(attempt));
            // A reader keeps its block locations, and never returns to a DataNode that failed it.
            self.reader = self.hdfs.reader(&self.listed)?;
        }
        self.read_once(offset, length)
    }
}
