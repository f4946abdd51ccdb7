//! Finds a proxy that sends calls the way a run's agent would, or starts one that lasts as long as the run.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use serde_json::Value;

use crate::agents::Egress;
use crate::cli::team::URL_VARIABLE;
use crate::home::{Home, private_file};
use crate::proxy::controls::{SetUp, Settled};
use crate::proxy::{Client, Outgoing, TOKEN_HEADER};
use crate::settings::{Network, Token};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);
const SETTLING_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_LOG_BYTES: u64 = 4 << 20;
const ANY_FREE_PORT: u16 = 0;

pub fn local_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

pub fn is_listening(port: u16) -> bool {
    std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
}

fn get(base: &str, route: &str, token: Option<Token>) -> Result<(http::StatusCode, Bytes)> {
    let mut request = control_request(base, route)?;
    if let Some(token) = token {
        request.headers.insert(TOKEN_HEADER, token.secret.try_into()?);
    }
    exchange(request, HEALTH_TIMEOUT)
}

fn control_request(base: &str, route: &str) -> Result<Outgoing> {
    Ok(Outgoing { uri: format!("{base}/_bursar/{route}").parse()?, ..Outgoing::default() })
}

fn exchange(request: Outgoing, limit: Duration) -> Result<(http::StatusCode, Bytes)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = Client::new(&Network::default())?;
    let (head, body) = runtime.block_on(client.exchange(request, limit))?;
    Ok((head.status, body))
}

pub fn health(base: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&get(base, "health", None)?.1)?)
}

/// Has the proxy send its team all calls that have ended, and give back its leases.
pub fn settle_with_team(base: &str) -> Result<()> {
    let request = Outgoing { method: http::Method::POST, ..control_request(base, "settle")? };
    let (_, body) = exchange(request, SETTLING_TIMEOUT)?;
    let settled: Settled = serde_json::from_slice(&body)
        .context("the running proxy is too old for teams; restart it")?;
    settled.failure.map_or(Ok(()), |cause| Err(anyhow!(cause)))
}

/// Whether the port has a Bursar that listens beyond loopback.
pub fn demands_token(port: u16) -> bool {
    let answer = get(&local_url(port), "health", None);
    answer.is_ok_and(|(status, _)| status == http::StatusCode::UNAUTHORIZED)
}

/// The base URL of the proxy on that port, if it works on this home.
pub fn running(home: &Home, port: u16) -> Option<String> {
    let base = local_url(port);
    let health = health(&base).ok()?;
    let its_home = Path::new(health["home"].as_str()?).canonicalize().ok()?;
    let our_home = home.data.canonicalize().ok()?;
    (its_home == our_home).then_some(base)
}

/// `None` for a Bursar that is too old to say, and to hold a run's cap.
pub fn set_up_of(home: &Home, base: &str) -> Option<SetUp> {
    let (_, body) = get(base, "set-up", Some(Token::of_home(home).ok()?)).ok()?;
    serde_json::from_slice(&body).ok()
}

/// A lock that keeps a proxy running for as long as any process has it.
pub fn take_lease(path: &Path) -> Result<File> {
    let lease = private_file(path).with_context(|| format!("cannot open {}", path.display()))?;
    lease.lock_shared()?;
    Ok(lease)
}

/// Returns the proxy's base URL. The caller holds the home's lease, which keeps a shared proxy, and
/// `own_lease`, which keeps one that is for the caller alone.
pub fn find_or_start(home: &Home, port: u16, egress: &Egress, own_lease: &Path) -> Result<String> {
    let mut shared = running(home, port);
    if shared.is_none() {
        if let Some(base) = start(home, port, egress, &home.lease(), &[])? {
            return Ok(base);
        }
        // Another run may have taken the port meanwhile, and another program may have it.
        shared = running(home, port);
    }
    let mut flags = Vec::new();
    if let Some(base) = shared
        && let Some(set_up) = set_up_of(home, &base)
    {
        if egress.is_served_by(&set_up.egress) {
            return Ok(base);
        }
        flags = set_up.flags;
    }
    if let Some(base) = start(home, ANY_FREE_PORT, egress, own_lease, &flags)? {
        return Ok(base);
    }
    let log = std::fs::read_to_string(home.log()).unwrap_or_default();
    let last_line = log.lines().last().unwrap_or_default();
    bail!("the proxy did not start: {}", last_line.trim_start_matches("bursar: "))
}

/// The new proxy's base URL, or `None` if it could not start.
fn start(
    home: &Home,
    port: u16,
    egress: &Egress,
    lease: &Path,
    flags: &[String],
) -> Result<Option<String>> {
    let log = private_file(&home.log())?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    let mut command = serve_command(&std::env::current_exe()?, lease);
    command.arg(format!("--port={port}")).args(flags).stdin(Stdio::null()).stderr(log);
    // Other runs may share this proxy, and each has its own mode.
    command.env_remove("BURSAR_MODE");
    command.env_remove(URL_VARIABLE);
    egress.hand_to(&mut command);
    announced_url(&mut command.spawn()?)
}

pub fn serve_command(program: &Path, lease: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(["serve", "--while-leased"]).arg(lease).stdout(Stdio::piped());
    // In a group of its own, so that Ctrl-C in one agent reaches no other's proxy.
    command.process_group(0);
    command
}

/// Waits until the proxy is ready. `None` if it ends instead.
pub fn announced_url(proxy: &mut Child) -> Result<Option<String>> {
    let output = proxy.stdout.take().context("the proxy has no output")?;
    let announcement = BufReader::new(output).lines().next().transpose()?.unwrap_or_default();
    let base = announcement.split([' ', ',']).find(|word| word.starts_with("http://"));
    Ok(base.map(str::to_owned))
}
