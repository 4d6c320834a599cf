//! TLS for the servers and accounts that the client cannot reach by itself.
//!
//! `mysql_async` always checks the host's name, takes no certificate of X.509 version 1, and knows neither
//! `sha256_password` nor `dialog`. It takes no stream either. So it is given a Unix socket, whose other end
//! starts TLS with the server and then passes the bytes on.

use std::fmt::{self, Display};
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use mysql_async::consts::CapabilityFlags;
use mysql_async::{Conn, Opts, OptsBuilder};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_rustls::TlsConnector;

/// Over TLS these want just the password, as `mysql_clear_password` sends it.
pub const PASSWORD_PLUGINS: [&str; 2] = ["sha256_password", "dialog"];
const SWITCH_TO_CLEAR_PASSWORD: &[u8] = b"\xfemysql_clear_password\0";
const OK: u8 = 0;
const SWITCH: u8 = 0xfe;
const REFUSAL: u8 = 0xff;
/// From `caching_sha2_password`, which wants no answer to it.
const PASSWORD_IS_CACHED: [u8; 2] = [1, 3];
/// The start of the client's first packet, which is all that asking for TLS takes.
const REQUEST_BYTES: usize = 32;
const BUFFER_BYTES: usize = 64 << 10;

/// What only the relay can fail at.
#[derive(Debug)]
pub enum Failure {
    Socket(io::Error),
    Handshake(io::Error),
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(cause) => write!(f, "cannot make a socket in {}: {cause}", std::env::temp_dir().display()),
            Self::Handshake(cause) => write!(f, "the TLS handshake failed: {cause}"),
        }
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for mysql_async::Error {
    fn from(failure: Failure) -> Self {
        Self::Other(failure.into())
    }
}

/// The `options` must not ask for TLS.
pub async fn connect(options: &Opts, tls: &Arc<ClientConfig>) -> mysql_async::Result<Conn> {
    let server = TcpStream::connect((options.ip_or_hostname(), options.tcp_port())).await?;
    server.set_nodelay(true)?;
    if let Some(idle) = options.tcp_keepalive() {
        SockRef::from(&server).set_tcp_keepalive(&TcpKeepalive::new().with_time(idle))?;
    }
    let (_folder, path, listener) = listen().map_err(Failure::Socket)?;
    let relay = async {
        let (client, _) = listener.accept().await?;
        log_in(client, server, options.ip_or_hostname(), tls).await
    };
    let local = OptsBuilder::from_opts(options.clone()).socket(Some(path));
    tokio::try_join!(Conn::new(local), relay).map(|(conn, ())| conn)
}

/// In a folder that no other user can enter.
fn listen() -> io::Result<(TempDir, String, UnixListener)> {
    let listen_in = |parent: &Path| {
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        let path = folder.path().join("s").to_string_lossy().into_owned();
        UnixListener::bind(&path).map(|listener| (folder, path, listener))
    };
    // A socket's path has at most 107 bytes, and a container's own folder under YARN is longer.
    listen_in(&std::env::temp_dir()).or_else(|cause| listen_in(Path::new("/tmp")).map_err(|_| cause))
}

/// Leaves a task that passes on whatever follows the login.
async fn log_in(
    mut client: UnixStream,
    mut server: TcpStream,
    host: &str,
    tls: &Arc<ClientConfig>,
) -> mysql_async::Result<()> {
    let (number, greeting) = read(&mut server).await?;
    write(&mut client, number, &greeting).await?;
    if greeting.first() == Some(&REFUSAL) {
        return Ok(());
    }
    let (number, mut answer) = read(&mut client).await?;
    let flags = CapabilityFlags::CLIENT_SSL.bits().to_le_bytes();
    answer.iter_mut().zip(flags).for_each(|(byte, flag)| *byte |= flag);
    write(&mut server, number, &answer[..REQUEST_BYTES.min(answer.len())]).await?;
    // A name such as `mysql.1` is none that a certificate could hold.
    let host = ServerName::try_from(host.to_owned()).or_else(|_| server.peer_addr().map(|at| at.ip().into()))?;
    let mut server = TlsConnector::from(tls.clone()).connect(host, server).await.map_err(Failure::Handshake)?;

    // The server has counted one packet more than the client.
    write(&mut server, number.wrapping_add(1), &answer).await?;
    loop {
        let (number, packet) = read(&mut server).await?;
        let plugin = packet.strip_prefix(&[SWITCH]).and_then(|rest| rest.split(|&byte| byte == 0).next());
        let wants_password = PASSWORD_PLUGINS.iter().any(|name| plugin == Some(name.as_bytes()));
        let passed = if wants_password { SWITCH_TO_CLEAR_PASSWORD } else { &packet };
        write(&mut client, number.wrapping_sub(1), passed).await?;
        if matches!(packet.first(), Some(&(OK | REFUSAL))) {
            break;
        }
        if packet != PASSWORD_IS_CACHED {
            let (number, answer) = read(&mut client).await?;
            write(&mut server, number.wrapping_add(1), &answer).await?;
        }
    }
    tokio::spawn(
        async move { copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES).await },
    );
    Ok(())
}

/// A packet, after its sequence number.
async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(u8, Vec<u8>)> {
    let header = from.read_u32_le().await?;
    let mut packet = vec![0; header as usize & 0xff_ffff];
    from.read_exact(&mut packet).await.map(|_| ((header >> 24) as u8, packet))
}

async fn write(to: &mut (impl AsyncWrite + Unpin), number: u8, packet: &[u8]) -> io::Result<()> {
    let header = (u32::from(number) << 24) | packet.len() as u32;
    to.write_all(&[&header.to_le_bytes()[..], packet].concat()).await?;
    to.flush().await
}
