//! A TCP stream with a deadline, which a server cannot put off by sending a byte now and then.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use crate::options::Address;

pub(crate) struct Socket {
    stream: TcpStream,
    pub local_ip: IpAddr,
    started: Instant,
    allowed: Duration,
}

impl Socket {
    pub fn connect(address: &Address, timeout: Duration) -> io::Result<Self> {
        let mut failure = io::Error::other("the host has no address");
        for candidate in (address.host.as_str(), address.port).to_socket_addrs()? {
            match TcpStream::connect_timeout(&candidate, timeout) {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    let local_ip = stream.local_addr()?.ip();
                    return Ok(Self { stream, local_ip, started: Instant::now(), allowed: timeout });
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Sets the deadline to this long from now.
    pub fn allow(&mut self, time: Duration) {
        (self.started, self.allowed) = (Instant::now(), time);
    }

    fn in_time<T>(&mut self, work: impl FnOnce(&mut TcpStream, Duration) -> io::Result<T>) -> io::Result<T> {
        let left = self.allowed.saturating_sub(self.started.elapsed());
        let result = if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { work(&mut self.stream, left) };
        result.map_err(|error| match error.kind() {
            ErrorKind::TimedOut | ErrorKind::WouldBlock => {
                io::Error::new(ErrorKind::TimedOut, format!("timed out after {:?}", self.allowed))
            }
            _ => error,
        })
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.in_time(|stream, left| {
            stream.set_read_timeout(Some(left))?;
            stream.read(buffer)
        })?;
        // We read only when an answer is due.
        if count == 0 && !buffer.is_empty() {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection"));
        }
        Ok(count)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.in_time(|stream, left| {
            stream.set_write_timeout(Some(left))?;
            stream.write(bytes)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
