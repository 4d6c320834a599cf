//! Relays on loopback to the test's own HDFS, which delay each request by 10 ms and count them.
//!
//! The NameNode's answers are given the port of the DataNode's relay in place of its own.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(10);
/// The version of the data transfer protocol, and its operation that reads a block.
const READ_BLOCK: [u8; 3] = [0, 28, 81];
/// In a `DatanodeIDProto`, the UUID as field 3 comes just before the port as field 4.
const UUID_FIELD: [u8; 2] = [3 << 3 | 2, 36];
const PORT_FIELD: u8 = 4 << 3;

#[derive(Default)]
struct Counts {
    calls: AtomicUsize,
    reads: AtomicUsize,
    bytes: AtomicUsize,
    datanode_port: AtomicUsize,
}

#[derive(Debug)]
pub struct Traffic {
    /// To the NameNode.
    pub calls: usize,
    /// From the DataNode, and the bytes that they brought.
    pub reads: usize,
    pub bytes: usize,
}

pub struct FarHdfs {
    pub url: String,
    counts: Arc<Counts>,
}

impl FarHdfs {
    pub fn new(namenode_port: u16) -> Self {
        let counts = Arc::<Counts>::default();
        let datanode = listen(&counts, |client, counts| {
            let mut last = [0; 3];
            let server = connect(&client, counts.datanode_port.load(SeqCst) as u16)?;
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    pass(&server, |bytes| {
                        counts.bytes.fetch_add(bytes.len(), SeqCst);
                        (&client).write_all(bytes).is_ok()
                    });
                    client.shutdown(Shutdown::Both)
                });
                delay(&client, &server, |byte| {
                    last = [last[1], last[2], byte];
                    counts.reads.fetch_add((last == READ_BLOCK).into(), SeqCst);
                })
            })
        });
        let namenode = listen(&counts, move |client, counts| {
            let server = connect(&client, namenode_port)?;
            std::thread::scope(|scope| {
                scope.spawn(|| (redirect(&server, &client, datanode, counts), client.shutdown(Shutdown::Both)));
                delay(&client, &server, drop)
            })
        });
        Self { url: format!("hdfs://127.0.0.1:{namenode}"), counts }
    }

    pub fn reads(&self) -> usize {
        self.counts.reads.load(SeqCst)
    }

    /// Since the last call.
    pub fn take_traffic(&self) -> Traffic {
        let Counts { calls, reads, bytes, .. } = &*self.counts;
        Traffic { calls: calls.swap(0, SeqCst), reads: reads.swap(0, SeqCst), bytes: bytes.swap(0, SeqCst) }
    }
}

fn listen(
    counts: &Arc<Counts>,
    serve: impl Fn(TcpStream, &Counts) -> std::io::Result<()> + Copy + Send + 'static,
) -> u16 {
    let (listener, counts) = (TcpListener::bind("127.0.0.1:0").unwrap(), counts.clone());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let counts = counts.clone();
            std::thread::spawn(move || serve(client, &counts));
        }
    });
    port
}

fn connect(client: &TcpStream, port: u16) -> std::io::Result<TcpStream> {
    let server = TcpStream::connect(("127.0.0.1", port))?;
    client.set_nodelay(true).and_then(|()| server.set_nodelay(true)).map(|()| server)
}

fn pass(mut from: &TcpStream, mut on: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && on(&buffer[..length])
    {}
}

/// As distance does: requests that are sent together arrive together.
fn delay(client: &TcpStream, mut server: &TcpStream, mut watch: impl FnMut(u8)) -> std::io::Result<()> {
    let (sender, under_way) = mpsc::channel::<(Instant, Vec<u8>)>();
    std::thread::scope(|scope| {
        scope.spawn(move || pass(client, |bytes| sender.send((Instant::now() + DELAY, bytes.to_vec())).is_ok()));
        for (due, bytes) in under_way {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            bytes.iter().copied().for_each(&mut watch);
            drop(server.write_all(&bytes));
        }
    });
    server.shutdown(Shutdown::Both)
}

fn redirect(mut server: &TcpStream, mut client: &TcpStream, port: u16, counts: &Counts) -> std::io::Result<()> {
    loop {
        let mut length = [0; 4];
        server.read_exact(&mut length)?;
        let mut answer = vec![0; u32::from_be_bytes(length) as usize];
        server.read_exact(&mut answer)?;
        for start in 0..answer.len().saturating_sub(41) {
            let (uuid, rest) = answer[start..].split_at_mut(38);
            // Any port that the system picks takes three bytes.
            if uuid.starts_with(&UUID_FIELD)
                && [10, 15, 20, 25].iter().all(|&place| uuid[place] == b'-')
                && let [PORT_FIELD, low @ 0x80..=0xff, middle @ 0x80..=0xff, high, ..] = rest
            {
                let real = [*high, *middle, *low].iter().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
                counts.datanode_port.store(real, SeqCst);
                [*low, *middle, *high] = [port as u8 | 0x80, (port >> 7) as u8 | 0x80, (port >> 14) as u8];
            }
        }
        counts.calls.fetch_add(1, SeqCst);
        client.write_all(&[&length, &answer[..]].concat())?;
    }
}
