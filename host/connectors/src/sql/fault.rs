//! How a call to a server fails, and whether trying again may help.

use std::fmt::{self, Display};

use rowferry_core::{Error, ErrorKind};

#[derive(Debug)]
pub enum Fault {
    /// The server said no, and the connection lives.
    Refused(ServerError),
    /// The connection is gone, and its open transaction with it.
    Lost(String),
    /// Trying again is no use.
    Final(Error),
}

#[derive(Debug)]
pub struct ServerError {
    pub product: &'static str,
    pub class: Class,
    pub code: u16,
    /// Its SQLSTATE.
    pub state: String,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Deadlock,
    LockTimeout,
    /// The server is starting, stopping or read-only, or a proxy has lost it.
    Outage,
    TooManyConnections,
    /// For want of a grant.
    Denied,
    Other,
}

impl Fault {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { Some(refusal.code) } else { None }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Refused(refusal) => refusal.class,
            Self::Lost(_) => Class::Outage,
            Self::Final(_) => Class::Other,
        }
    }

    pub fn is_denied(&self) -> bool {
        self.class() == Class::Denied
    }

    /// Whether a new connection, a little later, may fare better.
    pub fn is_outage(&self) -> bool {
        matches!(self.class(), Class::Outage | Class::TooManyConnections)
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
            Self::Refused(ServerError { product, code, message, .. }) => {
                write!(f, "{message} ({product} error {code})")
            }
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
