//! One connection to one server: the handshake, and calls.

mod gssapi;
mod sasl;
mod socket;

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::IpAddr;
use std::time::Duration;

use crate::error::{CallError, Error, Result};
use crate::options::{Address, Kerberos, Options};
use crate::thrift::{Message, Struct, decode::invalid};
use sasl::{Failure, Session};
use socket::Socket;

/// Connecting costs a server no work, so one that is slow at it is passed over early.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The type of `TApplicationException` for a call that the server lacks.
const UNKNOWN_METHOD: i32 = 1;

pub(crate) struct Connection {
    address: Address,
    socket: BufReader<Socket>,
    session: Option<Session>,
    timeout: Duration,
    sequence: i32,
}

impl Connection {
    /// Connects, authenticates, and makes sure that the server is a metastore.
    pub fn open(address: &Address, options: &Options) -> Result<Self> {
        let mut this = Self::connect(address, options.timeout.min(CONNECT_TIMEOUT))?;
        match &options.kerberos {
            Some(kerberos) => {
                this.authenticate(kerberos)?;
                this.anonymous_handshake()?;
            }
            None => this.handshake("set_ugi", Struct::new().with(1, &*options.user).with(2, Vec::<&str>::new()))?,
        }
        this.timeout = options.timeout;
        Ok(this)
    }

    fn connect(address: &Address, timeout: Duration) -> Result<Self> {
        let socket = Socket::connect(address, timeout).map_err(|error| handshake_failed(address, &error))?;
        let socket = BufReader::with_capacity(64 << 10, socket);
        Ok(Self { address: address.clone(), socket, session: None, timeout, sequence: 0 })
    }

    fn authenticate(&mut self, kerberos: &Kerberos) -> Result<()> {
        let service = kerberos.service_at(&self.address);
        let negotiated = Session::prepare(kerberos, &service).and_then(|(context, token)| {
            self.socket.get_mut().allow(self.timeout);
            Session::negotiate(self.socket.get_mut(), context, &token)
        });
        self.session = Some(negotiated.map_err(|failure| self.explain(failure, &service))?);
        Ok(())
    }

    fn explain(&self, failure: Failure, service: &str) -> Error {
        let address = self.address.to_string();
        let connect_plainly = || Self::connect(&self.address, self.timeout)?.anonymous_handshake();
        match failure {
            Failure::Refused(cause) if cause.contains("Unsupported mechanism") => {
                Error::NotMetastore { address, cause: "it asks for a login other than Kerberos".into() }
            }
            Failure::Refused(cause) => {
                let cause = format!(
                    "it answered \"{cause}\"; check that {service} is its hive.metastore.kerberos.principal, and \
                     that the clocks agree"
                );
                Error::Kerberos { address, cause }
            }
            // An unsecured server takes SASL's first bytes for a length, and silently waits for the rest.
            _ if connect_plainly().is_ok() => Error::KerberosNotOffered { address },
            Failure::Local(cause) => Error::Kerberos { address, cause: format!("{cause} (the service is {service})") },
            Failure::Io(error) => handshake_failed(&self.address, &error),
        }
    }

    fn anonymous_handshake(&mut self) -> Result<()> {
        self.handshake("get_config_value", Struct::new().with(1, "hive.metastore.sasl.enabled").with(2, ""))
    }

    fn handshake(&mut self, call: &'static str, arguments: Struct) -> Result<()> {
        let address = self.address.to_string();
        let first_byte = self.send(call, arguments).and_then(|()| Ok(self.socket.fill_buf()?.first().copied()));
        if self.session.is_none() && matches!(first_byte, Ok(Some(byte)) if sasl::is_refusal(byte)) {
            return Err(Error::KerberosRequired { address });
        }
        let reply = first_byte.and_then(|_| self.receive(call)).map_err(|e| handshake_failed(&self.address, &e))?;
        match outcome(call, reply) {
            Err(CallError::UnknownCall(_)) => {
                Err(Error::NotMetastore { address, cause: "it is another Thrift service".into() })
            }
            // Like Hive's own client, carry on if the handshake is refused: later calls say what is not allowed.
            _ => Ok(()),
        }
    }

    pub fn local_ip(&self) -> IpAddr {
        self.socket.get_ref().local_ip
    }

    /// Gives the call's result, whose field 0 is the value. After the outer error the connection is of no use.
    pub fn call(&mut self, call: &'static str, arguments: Struct) -> Result<Result<Struct, CallError>> {
        match self.send(call, arguments).and_then(|()| self.receive(call)) {
            Ok(reply) => Ok(outcome(call, reply)),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(Error::Malformed(format!("{call}: {error}"))),
            Err(error) => Err(Error::Interrupted { address: self.address.to_string(), call, cause: error.to_string() }),
        }
    }

    fn send(&mut self, call: &str, body: Struct) -> io::Result<()> {
        self.sequence = self.sequence.wrapping_add(1);
        let mut bytes = Message { name: call.into(), kind: Message::CALL, sequence: self.sequence, body }.encode();
        if let Some(session) = &mut self.session {
            bytes = session.frame(bytes)?;
        }
        self.socket.get_mut().allow(self.timeout);
        self.socket.get_mut().write_all(&bytes)
    }

    fn receive(&mut self, call: &str) -> io::Result<Message> {
        let reply = match &mut self.session {
            Some(session) => Message::decode(session.unframe(&mut self.socket))?,
            None => Message::decode(&mut self.socket)?,
        };
        let is_reply = matches!(reply.kind, Message::REPLY | Message::EXCEPTION);
        if !is_reply || reply.name != call || reply.sequence != self.sequence {
            return Err(invalid("what it sent is no answer to the call"));
        }
        Ok(reply)
    }
}

fn handshake_failed(address: &Address, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidData => Error::NotMetastore { address: address.to_string(), cause: error.to_string() },
        _ => Error::Unreachable(format!("{address}: {error}")),
    }
}

fn outcome(call: &'static str, reply: Message) -> Result<Struct, CallError> {
    let body = reply.body;
    if reply.kind == Message::EXCEPTION {
        if body.optional(2, "type")? == Some(UNKNOWN_METHOD) {
            return Err(CallError::UnknownCall(call));
        }
        let message = format!("{}; the metastore's log has the cause", message_of(&body)?);
        return Err(Error::Refused { call, message }.into());
    }
    match body.0.first() {
        Some(&(number, _)) if number != 0 => {
            Err(CallError::Thrown { call, number, message: message_of(body.get(number, "exception")?)? })
        }
        _ => Ok(body),
    }
}

/// An exception's message, without the Java stack trace that some carry.
fn message_of(exception: &Struct) -> Result<String> {
    let message: &str = exception.optional(1, "message")?.unwrap_or("no reason given");
    Ok(message.split("\n\tat ").next().unwrap_or(message).trim().into())
}
