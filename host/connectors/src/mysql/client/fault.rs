//! What the server's and the client's errors mean.

use std::io;

use mysql_async::{DriverError, IoError};
use rowferry_core::Error;

use crate::sql::fault::{Class, Fault, ServerError};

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
const OUTAGES: [u16; 18] =
    [1158, 1159, 1160, 1161, 1180, 1317, 1792, 1836, 2002, 2003, 2006, 2013, 3032, 3100, 3101, 3168, 9001, 9002];

pub fn refusal(code: u16, state: String, message: String) -> Fault {
    let class = match code {
        DEADLOCK => Class::Deadlock,
        LOCK_WAIT_TIMEOUT => Class::LockTimeout,
        1040 | 1203 | 1226 => Class::TooManyConnections,
        1044 | 1142 | 1143 => Class::Denied,
        OPTION_FORBIDS if message.contains("read-only") => Class::Outage,
        UNKNOWN_COMMAND if !message.contains("LOAD DATA") => Class::Outage,
        _ if OUTAGES.contains(&code) => Class::Outage,
        _ => Class::Other,
    };
    Fault::Refused(ServerError { product: "MySQL", class, code, state, message })
}

pub fn classify(cause: mysql_async::Error) -> Fault {
    match cause {
        // Its last words, as it shuts down, or ends a killed or idle connection.
        mysql_async::Error::Server(last) if matches!(last.code, 1053 | 1927 | 3169 | 4031) => Fault::Lost(last.message),
        mysql_async::Error::Server(no) => refusal(no.code, no.state, no.message),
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
