//! The socket that the proxy listens on.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Result, anyhow};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

use super::net::tls;
use crate::home::Home;
use crate::settings::Token;

const BACKLOG: u32 = 4096;

pub struct Listener {
    pub(super) socket: TcpListener,
    pub(super) tls: Option<TlsAcceptor>,
    pub address: SocketAddr,
    /// Present beyond loopback.
    pub token: Option<Token>,
}

impl Listener {
    /// `tls_files` are a certificate and its key.
    pub fn new(
        socket: TcpListener,
        tls_files: Option<(&Path, &Path)>,
        home: &Home,
    ) -> Result<Self> {
        let address = socket.local_addr()?;
        let tls =
            tls_files.map(|(certificate, key)| tls::acceptor(certificate, key)).transpose()?;
        let is_local = address.ip().to_canonical().is_loopback();
        let token = if is_local { None } else { Some(Token::load(home)?) };
        Ok(Self { socket, tls, address, token })
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.has_tls() { "https" } else { "http" }, self.address)
    }
}

/// Must be called within the runtime.
pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let port = address.port();
    listen().map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("port {port} is in use, perhaps by another Bursar; stop that, or choose another with --port"),
        ErrorKind::AddrNotAvailable => anyhow!("this machine has no address {}; give --listen one of its own, or 0.0.0.0 for all", address.ip()),
        _ => anyhow!("cannot listen on port {port}: {error}; choose another with --port"),
    })
}

/// The socket that the service hands from each proxy to the next, as its standard input.
pub fn inherited() -> io::Result<TcpListener> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    // The port must be free once we stop listening, though our streams go on.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    TcpListener::from_std(socket.into())
}
