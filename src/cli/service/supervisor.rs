//! The service's own process. It keeps the socket open, and hands it from each proxy to the next. So no
//! connection is refused during an upgrade, and the old proxy may take its time over its streams.

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::output;
use crate::cli::run::proxy::{announced_url, serve_command};
use crate::home::{Home, private_folder};
use crate::proxy::listener;

const POLL: Duration = Duration::from_secs(1);
const PORT_POLL: Duration = Duration::from_millis(10);

struct Worker {
    process: Child,
    /// The proxy stops once this is dropped, or we die.
    _lease: NamedTempFile,
}

struct Supervisor<'a> {
    program: &'a Path,
    home: &'a Home,
    socket: std::net::TcpListener,
    current: Worker,
    /// Those that are finishing their calls.
    earlier: Vec<Child>,
}

pub fn run(program: &Path, home: &Home, port: u16) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut hang_up = signal(SignalKind::hangup())?;
        let socket = wait_for_port(port).await.into_std()?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut versions = Versions::new(program);
        let current = start(program, home, &socket)?;
        let mut supervisor = Supervisor { program, home, socket, current, earlier: Vec::new() };
        loop {
            tokio::select! {
                _ = terminate.recv() => return Ok(()),
                _ = hang_up.recv() => supervisor.replace("it was asked to"),
                () = tokio::time::sleep(POLL) => supervisor.look_after(versions.has_new(program)),
            }
        }
    })
}

/// A proxy of `bursar run` may have it, or that of the service before this one.
async fn wait_for_port(port: u16) -> tokio::net::TcpListener {
    let mut has_told = false;
    loop {
        match listener::bind((std::net::Ipv4Addr::LOCALHOST, port).into()) {
            Ok(socket) => return socket,
            Err(error) if !has_told => output::note(&format!("waiting, as {error}")),
            Err(_) => {}
        }
        has_told = true;
        tokio::time::sleep(PORT_POLL).await;
    }
}

/// Returns once the proxy is ready.
fn start(program: &Path, home: &Home, socket: &std::net::TcpListener) -> Result<Worker> {
    private_folder(&home.data)?;
    let lease = NamedTempFile::with_prefix_in("service-", &home.data)?;
    lease.as_file().lock_shared()?;
    let mut command = serve_command(program, lease.path());
    command.arg("--inherit-socket").stdin(socket.as_fd().try_clone_to_owned()?);
    let mut process =
        command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    if announced_url(&mut process)?.is_none() {
        anyhow::bail!("the proxy ended with {}", process.wait()?);
    }
    Ok(Worker { process, _lease: lease })
}

impl Supervisor<'_> {
    fn look_after(&mut self, was_upgraded: bool) {
        let is_running = |process: &mut Child| matches!(process.try_wait(), Ok(None));
        self.earlier.retain_mut(is_running);
        if was_upgraded {
            self.replace("the program has changed");
        } else if !is_running(&mut self.current.process) {
            self.replace("the last one has ended");
        }
    }

    /// If the new proxy does not start, the old one stays.
    fn replace(&mut self, reason: &str) {
        match start(self.program, self.home, &self.socket) {
            Ok(new) => {
                self.earlier.push(std::mem::replace(&mut self.current, new).process);
                output::note(&format!("started a new proxy, as {reason}"));
            }
            Err(error) => output::note(&format!("cannot start a new proxy: {error:#}")),
        }
    }
}

/// The program's file, by its inode, size and time of change.
type Version = Option<(u64, u64, i64)>;

struct Versions {
    started: Version,
    last_seen: Version,
}

impl Versions {
    fn new(program: &Path) -> Self {
        Self { started: version(program), last_seen: version(program) }
    }

    /// An installer may still be writing, so a new one must be seen twice.
    fn has_new(&mut self, program: &Path) -> bool {
        let now = version(program);
        let is_steady = now.is_some() && now == self.last_seen;
        let is_new = is_steady && now != self.started;
        self.last_seen = now;
        if is_new {
            self.started = now;
        }
        is_new
    }
}

fn version(program: &Path) -> Version {
    program.metadata().ok().map(|file| (file.ino(), file.len(), file.mtime()))
}
