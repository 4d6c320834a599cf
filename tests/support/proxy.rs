//! A relay on loopback to the test's own MySQL, with a network that fails on cue.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    /// The request arrives, and the client never hears of it again.
    CutAfterSending,
    /// The server sees the connection close, and the client only silence.
    Silence,
}

pub struct Proxy {
    pub port: u16,
}

impl Proxy {
    /// The mishap befalls the first request that ends with the `cue`. The job must not use TLS.
    pub fn new(server_port: u16, cue: &'static str, mishap: Mishap) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, has_happened) = (listener.local_addr().unwrap().port(), Arc::new(AtomicBool::new(false)));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
                let has_happened = has_happened.clone();
                let is_cue = move |request: &[u8]| {
                    request.ends_with(cue.as_bytes()) && !has_happened.swap(true, Ordering::Relaxed)
                };
                std::thread::spawn(move || relay(client, server, is_cue, mishap));
            }
        });
        Self { port }
    }
}

fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    is_cue: impl Fn(&[u8]) -> bool,
    mishap: Mishap,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer).unwrap_or(0) {
        let request = &buffer[..length];
        match is_cue(request).then_some(mishap) {
            Some(Mishap::Silence) => {
                server.shutdown(Shutdown::Both)?;
                return std::io::copy(&mut client, &mut std::io::sink()).map(drop);
            }
            Some(Mishap::CutAfterSending) => client.shutdown(Shutdown::Both)?,
            None => {}
        }
        server.write_all(request)?;
    }
    server.shutdown(Shutdown::Write)
}
