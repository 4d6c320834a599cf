use std::time::Duration;

use rowferry_core::{ErrorKind, error};

/// The result of everything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message names the cause and, where there is one, the way out.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)] // The messages say it.
pub enum Error {
    #[error("{0}")]
    InvalidOptions(String),

    #[error("cannot reach the Hive metastore ({0}); check the address and that the metastore is running")]
    Unreachable(String),

    #[error("the metastore at {address} did not answer {call}: {cause}")]
    Interrupted { address: String, call: &'static str, cause: String },

    #[error(
        "{address} is not a Hive metastore: {cause}. Use the address in hive.metastore.uris, usually on port 9083; \
         port 10000 is HiveServer2"
    )]
    NotMetastore { address: String, cause: String },

    #[error(
        "{address} asks for authentication. If it is a metastore, it needs Kerberos: give its principal, as in \
         hive.metastore.kerberos.principal. If it is HiveServer2 (usually port 10000), use the address in \
         hive.metastore.uris instead"
    )]
    KerberosRequired { address: String },

    #[error("the metastore at {address} does not use Kerberos; leave out the Kerberos settings for it")]
    KerberosNotOffered { address: String },

    #[error("Kerberos authentication to the metastore at {address} failed: {cause}")]
    Kerberos { address: String, cause: String },

    #[error("the metastore has no database `{0}`; SHOW DATABASES in Hive lists them")]
    NoSuchDatabase(String),

    #[error("the metastore has no table `{database}.{table}`; SHOW TABLES IN {database} in Hive lists them")]
    NoSuchTable { database: String, table: String },

    #[error("the metastore has no partition `{partition}` of `{table}`; if it was dropped just now, run again")]
    NoSuchPartition { table: String, partition: String },

    #[error("`{0}` was altered while its read lock was being taken; run again")]
    TableChanged(String),

    #[error(
        "got no read lock on `{table}` in {waited:.0?}; SHOW LOCKS in Hive says who holds it. Run again when that \
         statement has ended"
    )]
    LockTimeout { table: String, waited: Duration },

    #[error("lost the read lock on `{table}`, so Hive's cleaner may have removed files: {cause}. Run again")]
    LockLost { table: String, cause: String },

    #[error("the metastore refused {call}: {message}")]
    Refused { call: &'static str, message: String },

    #[error("the metastore's answer is not understood: {0}")]
    Malformed(String),
}

/// Why a call gave no value, in the detail that its caller may act on.
#[derive(Debug)]
pub(crate) enum CallError {
    /// One of the exceptions that the call declares, by its number in the `throws` clause.
    Thrown { call: &'static str, number: i16, message: String },
    /// This version of Hive lacks the call.
    UnknownCall(&'static str),
    /// Any other.
    Other(Error),
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Thrown { call, message, .. } => Self::Refused { call, message },
            CallError::UnknownCall(call) => Self::Refused { call, message: "it does not know this call".into() },
            CallError::Other(error) => error,
        }
    }
}

/// With its kind, and the job's key to correct.
impl From<Error> for rowferry_core::Error {
    fn from(cause: Error) -> Self {
        use Error::*;
        match cause {
            NoSuchDatabase(_) | NoSuchTable { .. } => Self::new(cause).at_setting("table"),
            KerberosRequired { .. } => error!("{cause} (the key is metastore_principal)").at_setting("metastore"),
            Unreachable(_) | Interrupted { .. } => {
                Self::new(cause).at_setting("metastore").with_kind(ErrorKind::Unavailable)
            }
            LockTimeout { .. } | LockLost { .. } | TableChanged(_) | NoSuchPartition { .. } => {
                Self::new(cause).at_setting("table").with_kind(ErrorKind::NotReady)
            }
            _ => Self::new(cause).at_setting("metastore"),
        }
    }
}
