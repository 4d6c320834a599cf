use std::time::{Duration, Instant};

use crate::error::{CallError, Error, Result};
use crate::options::{Address, Options};
use crate::{connection::Connection, thrift::Struct};

/// Partitions or tables in one call, as in Hive's `hive.metastore.batch.retrieve.max`.
pub(crate) const PAGE: usize = 300;
const PAUSE: Duration = Duration::from_millis(500);

/// A connection to one of the metastore's servers, which moves to the next when it breaks.
pub struct Client {
    /// What it was connected with.
    pub options: Options,
    addresses: Vec<Address>,
    /// The server in use, or the one to try first.
    current: usize,
    connection: Option<Connection>,
}

impl Client {
    /// Connects to the first server that answers.
    pub fn connect(options: &Options) -> Result<Self> {
        let mut client =
            Self { addresses: options.addresses()?, options: options.clone(), current: 0, connection: None };
        client.connection()?;
        Ok(client)
    }

    pub(crate) fn connection(&mut self) -> Result<&mut Connection> {
        let started = Instant::now();
        loop {
            match self.connection.take().map_or_else(|| self.open_any(), Ok) {
                Err(Error::Unreachable(_)) if started.elapsed() < self.options.outage_wait => std::thread::sleep(PAUSE),
                outcome => return Ok(self.connection.insert(outcome?)),
            }
        }
    }

    fn open_any(&mut self) -> Result<Connection> {
        let (mut unreachable, mut answered) = (Vec::new(), None);
        for _ in 0..self.addresses.len() {
            match Connection::open(&self.addresses[self.current], &self.options) {
                Ok(connection) => return Ok(connection),
                Err(Error::Unreachable(cause)) => unreachable.push(cause),
                // A server that answered says more about what is wrong than those that did not.
                Err(error) => answered = answered.or(Some(error)),
            }
            self.move_on();
        }
        Err(answered.unwrap_or_else(|| Error::Unreachable(unreachable.join("; "))))
    }

    fn move_on(&mut self) {
        self.connection = None;
        self.current = (self.current + 1) % self.addresses.len();
    }

    /// Makes a call that does no harm if it is made twice. If the connection breaks, every server gets a new try.
    pub(crate) fn call(&mut self, call: &'static str, arguments: Struct) -> Result<Struct, CallError> {
        for _ in 0..self.addresses.len() {
            match self.call_once(call, arguments.clone()) {
                Err(CallError::Other(Error::Interrupted { .. })) => {}
                outcome => return outcome,
            }
        }
        self.call_once(call, arguments)
    }

    /// Makes a call that must not be repeated, since it may have taken effect though no answer came.
    pub(crate) fn call_once(&mut self, call: &'static str, arguments: Struct) -> Result<Struct, CallError> {
        self.connection()?.call(call, arguments).inspect_err(|_| self.move_on())?
    }
}

/// The arguments of a call that takes one request.
pub(crate) fn request(request: Struct) -> Struct {
    Struct::new().with(1, request)
}

/// The value of a call that gives one response.
pub(crate) fn response(result: &Struct) -> Result<&Struct> {
    result.get(0, "the response")
}
