//! How a call to the server fails, and whether trying again may help.

use std::fmt::{self, Display};
use std::io;

use mysql_async::{DriverError, IoError, ServerError};
use rowferry_core::error::{Error, ErrorKind};

pub const DEADLOCK: u16 = 1213;
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
pub const IS_READ_ONLY: u16 = 1792;
/// How the fault of a time-out starts.
pub const SILENCE: &str = "it did not answer within";
/// From a node of a cluster that is not ready, and from ProxySQL for LOAD DATA LOCAL.
const UNKNOWN_COMMAND: u16 = 1047;
const OPTION_FORBIDS: u16 = 1290;
/// Faults of the network or of a commit, a killed statement, a server that is read-only or offline, and what
/// proxies say of a server that they have lost.
const OUTAGES: [u16; 18] = [
    1158,
    1159,
    1160,
    1161,
    1180,
    1317,
    IS_READ_ONLY,
    1836,
    2002,
    2003,
    2006,
    2013,
    3032,
    3100,
    3101,
    3168,
    9001,
    9002,
];

#[derive(Debug)]
pub enum Fault {
    /// The server said no, and the connection lives.
    Refused(ServerError),
    /// The connection is gone, and its open transaction with it.
    Lost(String),
    /// Trying again is no use.
    Final(Error),
}

impl Fault {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { Some(refusal.code) } else { None }
    }

    pub fn is_too_many_connections(&self) -> bool {
        matches!(self.code(), Some(1040 | 1203 | 1226))
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.code(), Some(1044 | 1142 | 1143))
    }

    /// Whether a new connection, a little later, may fare better.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Lost(_) => true,
            Self::Refused(no) if no.code == OPTION_FORBIDS => no.message.contains("read-only"),
            Self::Refused(no) if no.code == UNKNOWN_COMMAND => !no.message.contains("LOAD DATA"),
            Self::Refused(no) => OUTAGES.contains(&no.code) || self.is_too_many_connections(),
            Self::Final(_) => false,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Lost(how) if how.contains(SILENCE))
    }

    /// As an error of its kind, with the `advice` after it.
    pub fn advising(self, advice: &str) -> Error {
        let (is_outage, cause) = match self {
            Self::Final(cause) => return cause,
            fault => (fault.is_outage(), Error::new(format_args!("{fault}{advice}"))),
        };
        if is_outage { cause.with_kind(ErrorKind::Unavailable) } else { cause }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(ServerError { code, message, .. }) => write!(f, "{message} (MySQL error {code})"),
            Self::Lost(how) => f.write_str(how),
            Self::Final(cause) => cause.fmt(f),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.advising("")
    }
}

pub fn classify(cause: mysql_async::Error) -> Fault {
    match cause {
        // Its last words, as it shuts down, or ends a killed or idle connection.
        mysql_async::Error::Server(last) if matches!(last.code, 1053 | 1927 | 3169 | 4031) => Fault::Lost(last.message),
        mysql_async::Error::Server(refusal) => Fault::Refused(refusal),
        mysql_async::Error::Driver(DriverError::MixedParams) => Fault::Final(Error::new(
            "the SQL seems to hold a parameter such as ? or :name; use a job variable for it, or if there is none, put \
             a space after each - and /",
        )),
        mysql_async::Error::Io(IoError::Io(cause)) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Fault::Lost("the server has hung up".to_owned())
        }
        cause => {
            let chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
            Fault::Lost(chain.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}
