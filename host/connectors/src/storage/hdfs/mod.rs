//! HDFS, through hdfs-native, which has no time-outs of its own for the NameNode.

pub mod address;
pub mod cluster;
pub mod configuration;

use std::future::pending;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Instant, UNIX_EPOCH};

use futures_util::future::select_ok;
use hdfs_native::acl::AclEntryScope;
use hdfs_native::client::FileStatus;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use rowferry_core::{Error, ErrorKind, Result, error, lock};

use super::file_system::{Entry, NewFile, OpenFile, Storage};
use crate::network;
use address::NAMENODES;
use cluster::{Cluster, Keytab};

const READ_ATTEMPTS: u32 = 3;
/// The most that is written under one time-out.
const WRITE_BYTES: usize = 4 << 20;
/// So many that one is all but sure to ask the right NameNode first.
const PROBES: usize = 24;
const SOCKET_TIMEOUT: &str = "dfs.client.socket-timeout";
const UMASK: &str = "fs.permissions.umask-mode";
/// The client starts a relative path at the user's home.
const TRASH: &str = ".Trash";

#[derive(Clone)]
pub struct Hdfs {
    client: Arc<Mutex<Arc<Client>>>,
    /// Held by the one call that looks for another NameNode, since that takes many connections.
    probing: Arc<tokio::sync::Mutex<()>>,
    /// When the NameNode stopped taking calls. All calls share one wait for it.
    down_since: Arc<Mutex<Option<Instant>>>,
    /// A name service, or `HOST:PORT`.
    address: String,
    cluster: Arc<Cluster>,
    /// The permissions that new files and folders lack.
    umask: u32,
}

fn client(address: &str, cluster: &Cluster, shuffles_namenodes: bool) -> Result<Arc<Client>> {
    let configuration = cluster.configuration()?;
    let mut config = Vec::from_iter(configuration.below("").map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mut set = |name: &str, value: &str| config.push((name.to_owned(), value.to_owned()));
    // Short enough that a silent DataNode is given up, and another tried, within our own limit.
    let max_wait = cluster.timeout.0.as_millis() / 3;
    let stated = configuration.get(SOCKET_TIMEOUT).and_then(|millis| millis.parse().ok()).filter(|millis| *millis > 0);
    set(SOCKET_TIMEOUT, &stated.map_or(max_wait, |millis: u128| millis.min(max_wait)).to_string());
    if let Some(names) = configuration.get(&format!("{NAMENODES}{address}")) {
        set(&format!("{NAMENODES}{address}"), &Vec::from_iter(names.split(',').map(str::trim)).join(","));
    } else {
        // With no second NameNode to fail over to, minutes of retries would only hide the cause.
        set("dfs.client.failover.max.attempts", "2");
    }
    // Only the active NameNode is asked. The client would read from an Observer without having it catch up.
    let service = address.split(':').next().unwrap_or_default();
    set(
        &format!("dfs.client.failover.proxy.provider.{service}"),
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
    );
    if shuffles_namenodes {
        set(&format!("dfs.client.failover.random.order.{service}"), "true");
    }

    let builder = ClientBuilder::new().with_url(format!("hdfs://{address}"));
    // It is to read no file of its own.
    let mut builder = builder.with_config_dir("/dev/null").with_io_runtime(network::RUNTIME.handle().clone());
    if let Some(user) = &cluster.user {
        builder = builder.with_user(user);
    }
    if let Some(Keytab { principal, path }) = &cluster.keytab {
        builder = builder.with_kerberos_principal(principal).with_kerberos_keytab(path.to_string_lossy());
        set("hadoop.security.authentication", "kerberos");
    }
    builder.with_config(config).build().map(Arc::new).map_err(|cause| error!("hdfs://{address}: {cause}"))
}

impl Hdfs {
    pub fn new(address: String, cluster: &Arc<Cluster>) -> Result<Self> {
        let umask = cluster.configuration()?.get(UMASK).map_or(Ok(0o022), configuration::umask);
        Ok(Self {
            client: Arc::new(Mutex::new(client(&address, cluster, false)?)),
            probing: Arc::default(),
            down_since: Arc::default(),
            address,
            cluster: cluster.clone(),
            umask: umask.map_err(|cause| cause.within(UMASK).at_setting("hadoop"))?,
        })
    }

    /// Waits half of the time-out for a NameNode that is down or starting.
    fn call_rpc<T>(&self, call: impl AsyncFn(&Client) -> Result<T, HdfsError>) -> Result<Result<T, HdfsError>> {
        let (max_wait, started, mut attempt) = (self.cluster.timeout.0 / 2, Instant::now(), 0);
        loop {
            let answer = self.call_any(&call)?;
            if !answer.as_ref().is_err_and(is_retriable) {
                *lock(&self.down_since) = None;
                return Ok(answer);
            }
            let since = *lock(&self.down_since).get_or_insert_with(|| {
                tracing::warn!("{} takes no calls; waiting up to {}s for it", self.show(""), max_wait.as_secs());
                Instant::now()
            });
            // In safe mode, the answers to other calls start the shared wait anew.
            if since.min(started).elapsed() >= max_wait {
                return Ok(answer);
            }
            attempt += 1;
            std::thread::sleep(network::back_off(attempt));
        }
    }

    /// A client fails over from a NameNode that refuses it, but waits for ever on one whose machine is
    /// gone. So a slow call is also made by a new client that has reached another.
    fn call_any<T>(&self, call: &impl AsyncFn(&Client) -> Result<T, HdfsError>) -> Result<Result<T, HdfsError>> {
        let usual = lock(&self.client).clone();
        let probe = async || {
            let probe = client(&self.address, &self.cluster, true)?;
            probe.get_file_info("/").await.map(|_| probe).map_err(explain)
        };
        let another = async || {
            let _alone = self.probing.lock().await;
            if Arc::ptr_eq(&usual, &lock(&self.client)) {
                let (other, _) = select_ok((0..PROBES).map(|_| Box::pin(probe()))).await.ok()?;
                *lock(&self.client) = other;
            }
            Some(lock(&self.client).clone())
        };
        let elsewhere = async {
            tokio::time::sleep(self.cluster.timeout.0 / 3).await;
            // Only a name service, which has no port, may stand for several NameNodes.
            if !self.address.contains(':')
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
        network::wait(limit.0, call).map_err(|_| {
            error!("HDFS did not answer within {limit}; check the address, or raise the key timeout")
                .with_kind(ErrorKind::Unavailable)
        })
    }

    /// What something new at the `path` gets of `all` permissions. As in POSIX and Hadoop 3, a default ACL
    /// takes the umask's place: else it would cut the ACL's mask, and with it the rights of those that it names.
    fn permissions(&self, path: &str, all: u32) -> Result<u32> {
        for folder in Path::new(path).ancestors().skip(1).filter_map(Path::to_str) {
            match self.call_rpc(async |client| client.get_acl_status(folder).await)? {
                Ok(acl) if acl.entries.iter().any(|entry| entry.scope == AclEntryScope::Default) => return Ok(all),
                Err(cause) if is_missing(&cause) => {}
                // The NameNode may have ACLs turned off.
                Ok(_) | Err(HdfsError::RPCError(..)) => break,
                Err(cause) => return Err(explain(cause)),
            }
        }
        Ok(all & !self.umask)
    }

    fn file_status(&self, path: &str) -> Result<Option<FileStatus>> {
        unless_missing(self.call_rpc(async |client| client.get_file_info(path).await)?)
    }

    fn reader(&self, listed: &Entry) -> Result<FileReader> {
        // Checked after the blocks are located, so that they are those of the listed file.
        let reader = self.call_rpc(async |client| client.read(&listed.path).await)?;
        let status = self.file_status(&listed.path)?;
        listed.check_unchanged(status.as_ref().map(entry))?;
        let reader = reader.map_err(explain)?;
        match status {
            Some(status) if self.has_open_block(&status, &reader)? => {
                Err(error!("the file is still being written; run again once it is closed")
                    .with_kind(ErrorKind::NotReady))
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
        let summary = unless_missing(self.call_rpc(async |client| client.get_content_summary(&status.path).await)?)?;
        let with_one_more = length.saturating_add(block).saturating_mul(status.replication.unwrap_or(1).into());
        Ok(summary.is_some_and(|summary| summary.space_consumed == with_one_more))
    }
}

fn unless_missing<T>(answer: Result<T, HdfsError>) -> Result<Option<T>> {
    match answer {
        Ok(found) => Ok(Some(found)),
        Err(cause) if is_missing(&cause) => Ok(None),
        Err(cause) => Err(explain(cause)),
    }
}

fn is_missing(cause: &HdfsError) -> bool {
    matches!(cause, HdfsError::FileNotFound(_)) || is_exception(cause, &["FileNotFoundException"])
}

fn is_exception(cause: &HdfsError, classes: &[&str]) -> bool {
    let (HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _)) = cause else { return false };
    classes.iter().any(|name| class.ends_with(name))
}

/// Whether a call surely had no effect, and may well succeed later.
fn is_retriable(cause: &HdfsError) -> bool {
    use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
    match cause {
        HdfsError::IOError(cause) => matches!(cause.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable),
        _ => is_exception(cause, &["StandbyException", "RetriableException", "SafeModeException"]),
    }
}

fn now_in_millis() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

fn explain(cause: HdfsError) -> Error {
    const LOG_IN: &str = "run kinit and set hadoop_conf_dir, or give kerberos_principal and kerberos_keytab";
    let is_unavailable = is_retriable(&cause);
    let explained = match cause {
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
        HdfsError::IOError(cause) => error!("cannot reach HDFS: {cause}; check the address and that it is running")
            .with_kind(ErrorKind::Unavailable),
        cause => error!("HDFS: {cause}"),
    };
    if is_unavailable { explained.with_kind(ErrorKind::Unavailable) } else { explained }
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
        let statuses = self.call_rpc(async |client| client.list_status(folder, false).await)?.map_err(explain)?;
        Ok(statuses.iter().map(entry).collect())
    }

    fn is_open(&self, path: &str) -> Result<bool> {
        match (unless_missing(self.call_rpc(async |client| client.read(path).await)?)?, self.file_status(path)?) {
            (Some(reader), Some(status)) => self.has_open_block(&status, &reader),
            _ => Ok(false),
        }
    }

    fn open(&self, listed: &Entry) -> Result<Box<dyn OpenFile>> {
        Ok(Box::new(HdfsFile { reader: self.reader(listed)?, hdfs: self.clone(), listed: listed.clone() }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        let options = WriteOptions::default().create_parent(false).permission(self.permissions(path, 0o666)?);
        let writer = self.call_rpc(async |client| client.create(path, &options).await)?.map_err(explain)?;
        Ok(Box::new(NewHdfsFile { hdfs: self.clone(), writer }))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        let permissions = self.permissions(path, 0o777)?;
        self.call_rpc(async |client| client.mkdirs(path, permissions, true).await)?.map_err(explain)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.call_rpc(async |client| client.rename(from, to, true).await)?.map_err(explain)
    }

    fn remove_folder(&self, path: &str, with_contents: bool) -> Result<()> {
        unless_missing(self.call_rpc(async |client| client.delete(path, with_contents).await)?).map(drop)
    }

    fn remove_file(&self, path: &str) -> Result<()> {
        self.remove_folder(path, false)
    }

    /// As in Hadoop, either the NameNode's configuration or the client's can turn it on.
    fn has_trash(&self) -> Result<bool> {
        let minutes = self.cluster.configuration()?.get("fs.trash.interval").and_then(|text| text.parse::<f64>().ok());
        if minutes.is_some_and(|minutes| minutes > 0.0) {
            return Ok(true);
        }
        // The client tells the NameNode's setting in no other way. It leaves alone what is in the trash.
        match self.call_rpc(async |client| client.trash(TRASH).await)? {
            Err(HdfsError::TrashNotEnabled) => Ok(false),
            answer => answer.map(|_| true).map_err(explain),
        }
    }

    fn trash(&self, path: &str, original: &str) -> Result<()> {
        let mut kept = format!("{TRASH}/Current{original}");
        let folder = kept.rsplit_once('/').unwrap_or_default().0;
        self.call_rpc(async |client| client.mkdirs(folder, 0o700, true).await)?.map_err(explain)?;
        if self.file_status(&kept)?.is_some() {
            kept += &now_in_millis().to_string();
        }
        self.call_rpc(async |client| client.rename(path, &kept, false).await)?.map_err(explain)
    }

    fn touch(&self, path: &str) -> Result<()> {
        /// HDFS's -1.
        const UNCHANGED: u64 = u64::MAX;
        self.call_rpc(async |client| client.set_times(path, now_in_millis(), UNCHANGED).await)?.map_err(explain)
    }

    fn show(&self, path: &str) -> String {
        format!("hdfs://{}{path}", self.address)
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
                Err(cause) => tracing::warn!("{}: {cause}; trying again", self.hdfs.show(&self.listed.path)),
            }
            std::thread::sleep(network::back_off(attempt));
            // A reader keeps its block locations, and never returns to a DataNode that failed it.
            self.reader = self.hdfs.reader(&self.listed)?;
        }
        self.read_once(offset, length)
    }
}
