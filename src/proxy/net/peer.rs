//! The client's end of one connection.

use std::sync::OnceLock;

use crate::agents::Process;

pub struct Peer {
    client_port: u16,
    server_port: u16,
    process: OnceLock<Option<Process>>,
}

impl Peer {
    pub fn new(client_port: u16, server_port: u16) -> Self {
        Self { client_port, server_port, process: OnceLock::new() }
    }

    /// Blocks the first time, which must be while the connection is open.
    pub fn process(&self) -> Option<&Process> {
        self.process.get_or_init(|| Process::behind(self.client_port, self.server_port)).as_ref()
    }
}
