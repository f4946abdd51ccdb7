//! `bursar serve`

use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::debug_fn;

use super::{output, team};
use crate::home::{Home, private_file};
use crate::ledger::Ledger;
use crate::planner::Mode;
use crate::proxy::listener::{self, Listener};
use crate::proxy::{Proxy, server};
use crate::settings::{Address, LiveConfig, Overrides, UpstreamName, parse_upstream};
use crate::text::printable;
use crate::web;

const LEASE_POLL: Duration = Duration::from_millis(100);
/// What to ask for where the system sets no hard limit.
const OPEN_FILES: u64 = 10_240;

/// Start the proxy and its dashboard
#[derive(clap::Args, Default)]
#[command(
    after_help = "Examples:\n  bursar serve --mode observe\n  bursar serve --upstream gateway=https://llm.example.com\n  bursar serve --listen 0.0.0.0 --tls-cert cert.pem --tls-key key.pem"
)]
pub struct Args {
    /// The port; 0 takes any that is free [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    pub port: Option<u16>,
    /// An IP address, perhaps with a port that beats --port. Beyond loopback, every caller needs the token [default: 127.0.0.1]
    #[arg(long, value_name = "ADDR", value_parser = parse_listen)]
    pub listen: Option<ListenAddress>,
    /// Serve HTTPS with this certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Add or replace an upstream, served under /NAME
    #[arg(long, value_name = "NAME=URL", value_parser = parse_upstream)]
    pub upstream: Vec<(UpstreamName, Address)>,
    /// What Bursar may change [default: full]
    #[arg(long, env = "BURSAR_MODE")]
    pub mode: Option<Mode>,
    /// Stop once no other process holds a lock on this file
    #[arg(long, hide = true)]
    pub while_leased: Option<PathBuf>,
    /// Listen on the socket that is the standard input
    #[arg(long, hide = true)]
    pub inherit_socket: bool,
}

#[derive(Clone, Copy)]
pub struct ListenAddress {
    ip: IpAddr,
    port: Option<u16>,
}

fn parse_listen(text: &str) -> Result<ListenAddress, &'static str> {
    let text = text.trim().replacen("localhost", "127.0.0.1", 1);
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Ok(ListenAddress { ip: address.ip(), port: Some(address.port()) });
    }
    let ip = text.trim_matches(['[', ']']).parse();
    let ip = ip.map_err(|_| "give an IP address, as in 0.0.0.0, 172.17.0.1:2877 or [::]:2877")?;
    Ok(ListenAddress { ip, port: None })
}

/// What the dashboard says that it shows.
#[derive(PartialEq)]
pub enum Data {
    Real,
    MadeUp,
}

pub fn run(args: Args, home: Home) -> Result<()> {
    team::join_by_variable(&home)?;
    serve(args, home, Data::Real, announcement)
}

/// The token itself is not shown, since this may go into a log.
fn announcement(listener: &Listener, mode: Mode) -> Vec<String> {
    let base = listener.url();
    let listening = format!("Bursar is listening on {base}, in {mode} mode.");
    let Some(token) = &listener.token else {
        return vec![
            format!("{listening} The dashboard is at {base}/"),
            format!(
                "Run an agent through it with `bursar run -- claude`, or set ANTHROPIC_BASE_URL={base}/anthropic"
            ),
        ];
    };
    let for_callers = base.replace("//0.0.0.0:", "//HOST:").replace("//[::]:", "//HOST:");
    let mut lines = vec![
        format!("{listening} Every caller needs the token in {}", token.origin),
        format!(
            "Set ANTHROPIC_BASE_URL={for_callers}/_token/TOKEN/anthropic, and open the dashboard at {for_callers}/_token/TOKEN/"
        ),
    ];
    if !listener.has_tls() {
        lines.push("Without --tls-cert, keys and code cross the network unencrypted. Keep it to one that you trust.".into());
    }
    lines
}

/// The lines of the `announcement` are printed once the proxy is ready.
pub fn serve(
    args: Args,
    home: Home,
    data: Data,
    announcement: impl FnOnce(&Listener, Mode) -> Vec<String>,
) -> Result<()> {
    start_logging();
    handle_file_limits();
    #[cfg(target_env = "gnu")]
    tune_allocator();

    let port = args.listen.and_then(|address| address.port).or(args.port);
    let ip = args.listen.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip);
    let overrides = Overrides { port, mode: args.mode, upstreams: args.upstream };
    let config = Arc::new(LiveConfig::new(home.clone(), overrides)?);
    let lease = args.while_leased.as_deref().map(private_file).transpose()?;
    let serves_all_runs = args.while_leased == Some(home.lease());
    let runs = home.runs();
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let socket = if args.inherit_socket {
            listener::inherited()?
        } else {
            listener::bind((ip, config.get().settings.port).into())?
        };
        let tls_files = args.tls_cert.as_deref().zip(args.tls_key.as_deref());
        let listener = Listener::new(socket, tls_files, &home)?;
        let ledger = Arc::new(Ledger::open(&home)?);
        let pages =
            web::pages(web::Site::new(config.clone(), ledger.clone(), &home, data == Data::MadeUp));
        let proxy = Proxy::start(home, config.clone(), ledger.clone())?;
        let lines = announcement(&listener, config.get().settings.mode);
        let announce = || lines.iter().for_each(|line| output::announce(line));
        let stop = async {
            lease_ended(lease.as_ref()).await;
            if serves_all_runs {
                // A run that was killed has left its files.
                drop(std::fs::remove_dir_all(runs));
            }
        };
        server::serve(proxy, listener, pages, announce, stop).await
    });
    runtime.shutdown_background();
    served
}

/// Ends when nobody holds the lease. We then hold it until we exit, so that no new run finds us.
async fn lease_ended(lease: Option<&File>) {
    let Some(lease) = lease else { return std::future::pending().await };
    while lease.try_lock().is_err() {
        tokio::time::sleep(LEASE_POLL).await;
    }
}

fn start_logging() {
    let level = std::env::var("BURSAR_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    // Only our own lines are logged, since libraries may print addresses with keys in them.
    let filter = EnvFilter::new(format!("bursar={level}"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .fmt_fields(debug_fn(|line, _, text| line.write_str(&printable(&format!("{text:?}")))))
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .init();
}

fn handle_file_limits() {
    // Each stream takes two files, and the usual soft limit is a thousand.
    let files = getrlimit(Resource::Nofile);
    let highest = files.maximum.unwrap_or(OPEN_FILES);
    _ = setrlimit(Resource::Nofile, Rlimit { current: Some(highest), ..files });
    // A limit on file sizes should fail a write, as a full disk does, and not end the proxy.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Left alone, glibc keeps freed request bodies in an arena for each thread, and yet gives back
/// pages that the next request must fault in again.
#[cfg(target_env = "gnu")]
fn tune_allocator() {
    const MIB: libc::c_int = 1 << 20;
    // SAFETY: these calls only set the allocator's options, before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 * MIB);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 * MIB);
    }
}
