//! Finds the running proxy, or starts one that lasts as long as any run does.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::home::{Home, private_file};
use crate::proxy::{Client, Outgoing};
use crate::settings::{Network, add_gateway};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_LOG_BYTES: u64 = 4 << 20;

fn health(base: &str) -> Result<Value> {
    let request =
        Outgoing { uri: format!("{base}/_bursar/health").parse()?, ..Outgoing::default() };
    let limit = Duration::from_secs(3);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(serde_json::from_slice(
        &runtime
            .block_on(async { Client::new(&Network::default())?.fetch(request, limit).await })?,
    )?)
}

/// The base URL of the proxy on that port, if it works on this home.
pub fn running(home: &Home, port: u16) -> Option<String> {
    let base = format!("http://127.0.0.1:{port}");
    let health = health(&base).ok()?;
    (std::path::Path::new(health["home"].as_str()?).canonicalize().ok()?
        == home.data.canonicalize().ok()?)
    .then_some(base)
}

/// The proxy's base URL, and the lease that keeps it running. The agent inherits the lease.
pub fn find_or_start(home: &Home, port: u16) -> Result<(String, File)> {
    let lease = private_file(&home.lease())
        .with_context(|| format!("cannot open {}", home.lease().display()))?;
    lease.lock_shared()?;
    // Another run may take the port meanwhile, and another program may have it.
    for port_to_take in [port, 0] {
        if let Some(base) =
            running(home, port).map_or_else(|| start(home, port_to_take), |base| Ok(Some(base)))?
        {
            rustix::io::fcntl_setfd(&lease, rustix::io::FdFlags::empty())?;
            return Ok((base, lease));
        }
    }
    let log = std::fs::read_to_string(home.log()).unwrap_or_default();
    bail!(
        "the proxy did not start: {}",
        log.lines().last().unwrap_or_default().trim_start_matches("bursar: ")
    )
}

fn start(home: &Home, port: u16) -> Result<Option<String>> {
    let log = private_file(&home.log())?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["serve", "--while-leased", &format!("--port={port}")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log);
    // In a group of its own, so that Ctrl-C in one agent reaches no other's proxy.
    let output =
        command.process_group(0).spawn()?.stdout.take().context("the proxy has no output")?;
    let announcement = BufReader::new(output).lines().next().transpose()?;
    Ok(announcement.and_then(|line| {
        line.split([' ', ',']).find(|word| word.starts_with("http://")).map(str::to_owned)
    }))
}

pub fn prefix(base: &str, project: Option<&str>, session: Option<&str>) -> String {
    let part = |mark: &str, name: Option<&str>| {
        name.map_or(String::new(), |name| format!("/{mark}/{}", utf8_percent_encode(name, IN_PATH)))
    };
    format!("{base}{}{}", part("p", project), part("s", session))
}

/// The URL that leads through Bursar to an upstream, or to the gateway that the agent had.
pub fn route(
    home: &Home,
    base: &str,
    prefix: &str,
    upstream: &str,
    gateway: Option<String>,
) -> Result<String> {
    let Some(gateway) = gateway else { return Ok(format!("{prefix}/{upstream}")) };
    match gateway
        .replacen("//localhost:", "//127.0.0.1:", 1)
        .strip_prefix(base)
        .filter(|path| path.starts_with('/'))
    {
        // It points at this proxy already.
        Some(path) => {
            let route = crate::proxy::Route::parse(path);
            Ok(format!("{prefix}/{}{}", route.upstream, route.rest))
        }
        None => Ok(format!("{prefix}/{}", add_gateway(home, &gateway)?)),
    }
}
