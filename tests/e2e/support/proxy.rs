//! A relay on loopback to the test's own MySQL, with a network that fails on cue.
//!
//! A job that goes through it must not use TLS.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

const COM_QUIT: u8 = 1;
const COM_QUERY: u8 = 3;

/// What becomes of a statement.
#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Pass,
    Replace(String),
    /// The proxy itself answers with this error.
    Refuse(u16, &'static str),
    /// Both ends see the connection close, and the statement is lost.
    Cut,
    /// The same, but the statement arrives.
    CutAfter,
    /// Neither end hears anything more, so the server keeps the transaction open.
    Stall,
    /// The same, but the statement arrives.
    StallAfter,
}

#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub text: &'a str,
    /// On the same connection.
    pub previous: &'a str,
}

impl Statement<'_> {
    pub fn records_rows(self) -> bool {
        self.text.contains("\"spans\"")
    }

    /// The last statement of a run that must not be repeated.
    pub fn acknowledges_run(self) -> bool {
        self.text.starts_with("UPDATE") && self.text.contains("AND entry = 0 AND epoch =")
    }

    pub fn commits_rows(self) -> bool {
        self.text == "COMMIT" && Self { text: self.previous, ..self }.records_rows()
    }
}

pub struct Proxy {
    pub port: u16,
    /// So that stalled connections end with the test.
    servers: Arc<Mutex<Vec<TcpStream>>>,
}

impl Proxy {
    /// `judge` may take its time, and the server's end stays open meanwhile.
    pub fn new(server_port: u16, judge: impl Fn(Statement<'_>) -> Fate + Send + Sync + 'static) -> Self {
        Self::with_goodbyes_after(Duration::ZERO, server_port, judge)
    }

    /// The server learns only after the `delay` that a connection has been closed.
    pub fn with_goodbyes_after(
        delay: Duration,
        server_port: u16,
        judge: impl Fn(Statement<'_>) -> Fate + Send + Sync + 'static,
    ) -> Self {
        let (listener, judge) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(judge));
        let proxy = Self { port: listener.local_addr().unwrap().port(), servers: Arc::default() };
        let servers = Arc::downgrade(&proxy.servers);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(servers) = servers.upgrade() else { break };
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                servers.lock().unwrap().push(server.try_clone().unwrap());
                let judge = judge.clone();
                std::thread::spawn(move || relay(client, server, &*judge, delay));
            }
        });
        proxy
    }

    /// The `fate` befalls the first statement that the `cue` picks.
    pub fn once(server_port: u16, cue: fn(Statement<'_>) -> bool, fate: Fate) -> Self {
        let seen = AtomicUsize::new(0);
        let is_first = move |statement: Statement<'_>| cue(statement) && seen.fetch_add(1, Ordering::Relaxed) == 0;
        Self::new(server_port, move |statement| if is_first(statement) { fate.clone() } else { Fate::Pass })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.servers.lock().unwrap().iter().for_each(|server| drop(server.shutdown(Shutdown::Both)));
        // Wakes the listener, to end it.
        self.servers = Arc::default();
        drop(TcpStream::connect(("127.0.0.1", self.port)));
    }
}

fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    judge: &dyn Fn(Statement<'_>) -> Fate,
    goodbye_delay: Duration,
) -> std::io::Result<()> {
    [&client, &server].into_iter().try_for_each(|socket| socket.set_nodelay(true))?;
    let back = Arc::new(Mutex::new(Some(client.try_clone()?)));
    let (answers, its_back) = (server.try_clone()?, back.clone());
    std::thread::spawn(move || pass_answers(answers, &its_back));

    let (mut header, mut previous) = ([0; 4], String::new());
    while client.read_exact(&mut header).is_ok() {
        let mut packet = vec![0; u32::from_le_bytes(header) as usize & 0xff_ffff];
        if client.read_exact(&mut packet).is_err() {
            break;
        }
        if let (0, [COM_QUIT]) = (header[3], &packet[..]) {
            std::thread::sleep(goodbye_delay);
        }
        let mut fate = Fate::Pass;
        if let (0, [COM_QUERY, text @ ..]) = (header[3], &packet[..]) {
            let text = String::from_utf8_lossy(text).into_owned();
            fate = judge(Statement { text: &text, previous: &previous });
            previous = text;
        }
        match &fate {
            Fate::Pass => {}
            Fate::Refuse(code, message) => {
                let error = [&[0xff][..], &code.to_le_bytes(), b"#HY000", message.as_bytes()].concat();
                client.write_all(&[&(error.len() as u32 | (1 << 24)).to_le_bytes()[..], &error].concat())?;
                continue;
            }
            Fate::Replace(text) => {
                packet = [&[COM_QUERY], text.as_bytes()].concat();
                header = (packet.len() as u32).to_le_bytes();
            }
            _ => drop(back.lock().unwrap().take()),
        }
        if !matches!(fate, Fate::Cut | Fate::Stall) {
            server.write_all(&[&header[..], &packet].concat())?;
        }
        match fate {
            Fate::Cut | Fate::CutAfter => break,
            Fate::Stall | Fate::StallAfter => return std::io::copy(&mut client, &mut std::io::sink()).map(drop),
            _ => {}
        }
    }
    drop(client.shutdown(Shutdown::Both));
    server.shutdown(Shutdown::Write)
}

fn pass_answers(mut server: TcpStream, client: &Mutex<Option<TcpStream>>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = server.read(&mut buffer) {
        client.lock().unwrap().iter_mut().for_each(|client| drop(client.write_all(&buffer[..length])));
    }
    client.lock().unwrap().iter().for_each(|client| drop(client.shutdown(Shutdown::Both)));
}

/// A proxy that holds one statement until the test has decided its fate.
pub struct Trap {
    pub proxy: Proxy,
    sprung: mpsc::Receiver<mpsc::Sender<Fate>>,
}

impl Trap {
    /// For the `nth`, from 1, of those that the `cue` picks.
    pub fn new(server_port: u16, nth: usize, cue: fn(Statement<'_>) -> bool) -> Self {
        let (seen, (spring, sprung)) = (AtomicUsize::new(1), mpsc::channel());
        let proxy = Proxy::new(server_port, move |statement| {
            if !cue(statement) || seen.fetch_add(1, Ordering::Relaxed) != nth {
                return Fate::Pass;
            }
            let (release, released) = mpsc::channel();
            spring.send(release).unwrap();
            released.recv().unwrap_or(Fate::Cut)
        });
        Self { proxy, sprung }
    }

    /// Waits for the statement, and gives the way to let it go.
    #[track_caller]
    pub fn wait(&self) -> mpsc::Sender<Fate> {
        self.sprung.recv_timeout(Duration::from_secs(60)).expect("the statement never came")
    }
}
