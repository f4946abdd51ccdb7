//! Finds the running proxy, or starts one that lasts as long as any run does.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::home::{Home, private_file};
use crate::proxy::{Client, Outgoing};
use crate::settings::Network;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LOG_BYTES: u64 = 4 << 20;
const ANY_FREE_PORT: u16 = 0;

pub fn local_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

pub fn health(base: &str) -> Result<Value> {
    let request =
        Outgoing { uri: format!("{base}/_bursar/health").parse()?, ..Outgoing::default() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let body = runtime.block_on(async {
        Client::new(&Network::default())?.fetch(request, HEALTH_TIMEOUT).await
    })?;
    Ok(serde_json::from_slice(&body)?)
}

/// The base URL of the proxy on that port, if it works on this home.
pub fn running(home: &Home, port: u16) -> Option<String> {
    let base = local_url(port);
    let health = health(&base).ok()?;
    let its_home = Path::new(health["home"].as_str()?).canonicalize().ok()?;
    let our_home = home.data.canonicalize().ok()?;
    (its_home == our_home).then_some(base)
}

/// The proxy's base URL, and the lease that keeps it running. The agent inherits the lease.
pub fn find_or_start(home: &Home, port: u16) -> Result<(String, File)> {
    let lease = private_file(&home.lease())
        .with_context(|| format!("cannot open {}", home.lease().display()))?;
    lease.lock_shared()?;
    // Another run may take the port meanwhile, and another program may have it.
    for port_to_take in [port, ANY_FREE_PORT] {
        let base = match running(home, port) {
            Some(base) => Some(base),
            None => start(home, port_to_take)?,
        };
        if let Some(base) = base {
            rustix::io::fcntl_setfd(&lease, rustix::io::FdFlags::empty())?;
            return Ok((base, lease));
        }
    }
    let log = std::fs::read_to_string(home.log()).unwrap_or_default();
    let last_line = log.lines().last().unwrap_or_default();
    bail!("the proxy did not start: {}", last_line.trim_start_matches("bursar: "))
}

/// The base URL that the new proxy announces, or `None` if it ends without one.
fn start(home: &Home, port: u16) -> Result<Option<String>> {
    let log = private_file(&home.log())?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["serve", "--while-leased", &format!("--port={port}")])
        // Other runs will share this proxy, and each has its own mode.
        .env_remove("BURSAR_MODE")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log);
    // In a group of its own, so that Ctrl-C in one agent reaches no other's proxy.
    let mut child = command.process_group(0).spawn()?;
    let output = child.stdout.take().context("the proxy has no output")?;
    let Some(announcement) = BufReader::new(output).lines().next().transpose()? else {
        return Ok(None);
    };
    let base = announcement.split([' ', ',']).find(|word| word.starts_with("http://"));
    Ok(base.map(str::to_owned))
}
