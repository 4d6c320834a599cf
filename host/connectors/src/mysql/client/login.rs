//! Finding the way in which a server lets the job log in.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};
use std::time::Duration;

use mysql_async::{Conn, DriverError, Error as ClientError, IoError, Opts, OptsBuilder};
use rowferry_core::logging::log_at;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, error};
use rustls::ClientConfig;

use super::connection::wait;
use super::fault::classify;
use super::relay::{self, Failure, PASSWORD_PLUGINS};
use super::server::Server;
use super::tls::Level;
use crate::sql::fault::Fault;

const KEEPALIVE: Duration = Duration::from_secs(60);
/// The protocol's own limit. A server's limit is for each value that it sends, not for a row.
const MAX_ROW_BYTES: usize = 1 << 30;

/// The first connection settles it for all others, which thus never go without TLS if that one had it.
#[derive(Clone)]
pub enum Login {
    Plain(Opts),
    Tls(Opts),
    Relayed(Opts, Arc<ClientConfig>),
}

impl Login {
    /// Gives that first connection too.
    pub fn find(server: &Server, cancel: &CancelToken) -> Result<(Self, Conn), Fault> {
        let try_with = |login: Self| login.attempt(server.connect_timeout, cancel).map(|answer| (login, answer));
        let plain = || Self::Plain(options(server).into());
        // Only TLS may carry a password as it is.
        let secret = || options(server).enable_cleartext_plugin(true);
        let mut tried = match server.tls.level {
            Level::Off => try_with(plain())?,
            _ => try_with(Self::Tls(secret().ssl_opts(server.tls.options()).into()))?,
        };
        if let (Self::Tls(_), Err(cause)) = &tried
            && may_need_relay(cause)
        {
            tried = try_with(Self::Relayed(secret().into(), server.tls.config().map_err(Fault::Final)?))?;
        }
        // As with the mysql client.
        if let (Level::Preferred, Err(cause)) = (server.tls.level, &tried.1) {
            if let Some(failure @ Failure::Handshake(how)) = relay_failure(cause) {
                // An old server answers in an old protocol. A connection that is merely dropped tells nothing of the kind.
                let has_answered = how.get_ref().is_some_and(|inner| inner.is::<rustls::Error>());
                log_at(
                    if has_answered { tracing::Level::INFO } else { tracing::Level::WARN },
                    format_args!(
                        "going on without TLS to {}, which may have none from 1.2 on: {failure}",
                        server.address
                    ),
                );
                tried = try_with(plain())?;
            } else if matches!(cause, ClientError::Driver(DriverError::NoClientSslFlagFromServer)) {
                tried = try_with(plain())?;
            }
        }
        match tried {
            (login, Ok(conn)) => Ok((login, conn)),
            (_, Err(cause)) => Err(match (advice(&cause), classify(cause)) {
                (Some(advice), fault) => {
                    Fault::Final(error!("cannot connect to MySQL at {}: {fault}; {advice}", server.address))
                }
                (None, fault) => fault,
            }),
        }
    }

    pub fn has_tls(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }

    /// The outer fault is of a time-out or of cancelling.
    pub fn attempt(&self, limit: Timeout, cancel: &CancelToken) -> Result<mysql_async::Result<Conn>, Fault> {
        let login = async {
            match self {
                Self::Plain(options) | Self::Tls(options) => Conn::new(options.clone()).await,
                Self::Relayed(options, tls) => relay::connect(options, tls).await,
            }
        };
        without_panic(|| wait(login, (limit, "connect_timeout"), cancel)).unwrap_or_else(|| {
            Err(Fault::Final(error!(
                "the server's way to log in needs a password, or is not supported; check the account"
            )))
        })
    }
}

fn options(server: &Server) -> OptsBuilder {
    let address = &server.address;
    OptsBuilder::default()
        .ip_or_hostname(&address.host)
        .tcp_port(address.port)
        .user(Some(&address.user))
        .pass(address.password.as_ref())
        .db_name(address.database.as_ref())
        // The server's socket path, opened on this machine, may be another server's.
        .prefer_socket(false)
        .tcp_keepalive(Some(KEEPALIVE))
        .max_allowed_packet(Some(MAX_ROW_BYTES))
        .connect_attribute("program_name", "rowferry")
}

/// The client does not tell a failed handshake from a lost connection. The relay does.
fn may_need_relay(cause: &ClientError) -> bool {
    match cause {
        ClientError::Driver(DriverError::UnknownAuthPlugin { name }) => PASSWORD_PLUGINS.contains(&name.as_str()),
        cause => matches!(cause, ClientError::Io(_)),
    }
}

fn relay_failure(cause: &ClientError) -> Option<&Failure> {
    if let ClientError::Other(other) = cause { other.downcast_ref() } else { None }
}

/// None for what the server itself has said, and for what may pass.
fn advice(cause: &ClientError) -> Option<&'static str> {
    const NEEDS_TLS: &str = "this account's password can go only over TLS 1.2 or later, so turn that on at both ends";
    let (io, is_in_handshake) = match (cause, relay_failure(cause)) {
        (_, Some(Failure::Socket(_))) => return Some("set TMPDIR to a folder that can be written, with a short path"),
        (_, Some(Failure::Handshake(io))) => (io, true),
        (ClientError::Io(IoError::Io(io)), _) => (io, false),
        (ClientError::Driver(driver), _) => {
            return match driver {
                DriverError::NoClientSslFlagFromServer => Some("turn TLS on at the server, or lower tls"),
                DriverError::CleartextPluginDisabled => Some(NEEDS_TLS),
                DriverError::UnknownAuthPlugin { .. } if may_need_relay(cause) => Some(NEEDS_TLS),
                DriverError::ConnectionClosed => None,
                _ => Some("check that it is MySQL, and give the account a usual login such as caching_sha2_password"),
            };
        }
        _ => return None,
    };
    Some(match io.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(how) if how.to_string().contains("UnsupportedCertVersion") => {
            "a certificate of X.509 version 1 cannot be verified, so give the server one of version 3, or set \
             tls = \"required\" with no tls_ca"
        }
        rustls::Error::InvalidCertificate(_) => "check tls and tls_ca",
        _ if is_in_handshake => {
            "the server must have TLS 1.2 or later and accept any tls_cert; upgrade it, or lower tls"
        }
        _ => "check that the server accepts tls_cert",
    })
}

/// The client panics at some logins, such as MariaDB's PARSEC with no password.
fn without_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| if IS_EXPECTED.get() { tracing::debug!("{info}") } else { usual(info) }));
    });
    IS_EXPECTED.set(true);
    let done = panic::catch_unwind(AssertUnwindSafe(work)).ok();
    IS_EXPECTED.set(false);
    done
}
