//! The client's end of one connection.

use std::net::SocketAddr;
use std::sync::OnceLock;

use crate::agents::Process;

pub struct Peer {
    client_port: u16,
    server_port: u16,
    process: OnceLock<Option<Process>>,
}

impl Peer {
    pub fn new(client: SocketAddr, server_port: u16) -> Self {
        // A port of another machine says nothing of our processes.
        let is_local = client.ip().to_canonical().is_loopback();
        let process = if is_local { OnceLock::new() } else { OnceLock::from(None) };
        Self { client_port: client.port(), server_port, process }
    }

    /// Blocks the first time, which must be while the connection is open.
    pub fn process(&self) -> Option<&Process> {
        self.process.get_or_init(|| Process::behind(self.client_port, self.server_port)).as_ref()
    }
}
