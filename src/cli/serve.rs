//! `bursar serve`

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::debug_fn;

use super::output;
use crate::home::{Home, private_file};
use crate::ledger::Ledger;
use crate::planner::Mode;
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
    after_help = "Examples:\n  bursar serve --mode observe\n  bursar serve --upstream gateway=https://llm.example.com"
)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any that is free [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    pub port: Option<u16>,
    /// Add or replace an upstream, served under /NAME
    #[arg(long, value_name = "NAME=URL", value_parser = parse_upstream)]
    pub upstream: Vec<(UpstreamName, Address)>,
    /// What Bursar may change [default: full]
    #[arg(long, env = "BURSAR_MODE")]
    pub mode: Option<Mode>,
    /// Stop once no `bursar run` is left
    #[arg(long, hide = true)]
    pub while_leased: bool,
}

/// What the dashboard says that it shows.
#[derive(PartialEq)]
pub enum Data {
    Real,
    MadeUp,
}

pub fn run(args: Args, home: Home) -> Result<()> {
    serve(args, home, Data::Real, |base, mode| {
        output::announce(&format!(
            "Bursar is listening on {base}, in {mode} mode. The dashboard is at {base}/"
        ));
        output::announce(&format!(
            "Run an agent through it with `bursar run -- claude`, or set ANTHROPIC_BASE_URL={base}/anthropic"
        ));
    })
}

/// `announce` is given the base URL and the mode, once the proxy is ready.
pub fn serve(args: Args, home: Home, data: Data, announce: impl FnOnce(&str, Mode)) -> Result<()> {
    start_logging();
    handle_file_limits();
    #[cfg(target_env = "gnu")]
    tune_allocator();

    let overrides = Overrides { port: args.port, mode: args.mode, upstreams: args.upstream };
    let config = Arc::new(LiveConfig::new(home.clone(), overrides)?);
    let lease = if args.while_leased { Some(private_file(&home.lease())?) } else { None };
    let runs = home.runs();
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let listener = server::bind(config.get().settings.port)?;
        let ledger = Arc::new(Ledger::open(&home)?);
        let pages =
            web::pages(web::Site::new(config.clone(), ledger.clone(), &home, data == Data::MadeUp));
        let proxy = Proxy::start(home, config.clone(), ledger.clone())?;
        let base = format!("http://{}", listener.local_addr()?);
        let mode = config.get().settings.mode;
        let stop = last_run_ended(lease.as_ref(), &runs);
        server::serve(proxy, listener, pages, || announce(&base, mode), stop).await
    });
    runtime.shutdown_background();
    served
}

/// Ends when no run holds the lease. We then hold it until we exit, so that no new run finds us.
async fn last_run_ended(lease: Option<&File>, runs: &Path) {
    let Some(lease) = lease else { return std::future::pending().await };
    while lease.try_lock().is_err() {
        tokio::time::sleep(LEASE_POLL).await;
    }
    // A run that was killed has left its files.
    drop(std::fs::remove_dir_all(runs));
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
