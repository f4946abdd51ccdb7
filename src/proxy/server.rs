//! Listens on loopback, sends each request its way, and lets streams finish before it stops.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::body::Body;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_io_timeout::TimeoutWriter;
use tower_service::Service;

use super::net::agent::{Problem, refuse};
use super::net::guard;
use super::net::limits::Claim;
use super::net::peer::Peer;
use super::net::route::Route;
use super::upkeep::Upkeep;
use super::{Proxy, pipeline};
use crate::dialect::Fault;

const BACKLOG: u32 = 4096;
/// A connection's buffer, and so the limit on a request's headers.
const MAX_BUFFER_BYTES: usize = 256 << 10;
/// How long a connection past the limit may take to ask and to read.
const SURPLUS_WAIT: Duration = Duration::from_secs(1);

pub fn bind(port: u16) -> Result<TcpListener> {
    let listen = || {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("port {port} is in use, perhaps by another Bursar; stop that, or choose another with --port"),
        _ => anyhow!("cannot listen on port {port}: {error}; choose another with --port"),
    })
}

/// Serves the proxy and `pages` until a signal arrives or it is `unwanted`. A further signal stops it at once.
pub async fn serve(
    proxy: Arc<Proxy>,
    listener: TcpListener,
    pages: Router,
    on_ready: impl FnOnce(),
    unwanted: impl Future<Output = ()>,
) -> Result<()> {
    let port = listener.local_addr()?.port();
    let mut signals = StopSignals::new()?;
    let upkeep = Arc::new(Upkeep::new(proxy.clone()));
    let pages = pages.merge(controls(&proxy, upkeep.clone()));
    let connections = GracefulShutdown::new();
    let mut unwanted = std::pin::pin!(unwanted);
    on_ready();
    let upkeep_task = tokio::spawn(upkeep.clone().run_forever());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = signals.next() => break,
            () = &mut unwanted => break,
        };
        let (stream, from) = match accepted {
            Ok(connection) => connection,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let peer = Arc::new(Peer::new(from.port(), port));
        let slot = ConnectionSlot::take(&proxy);
        let watcher = connections.watcher();
        tokio::spawn(serve_connection(proxy.clone(), pages.clone(), stream, peer, slot, watcher));
    }
    drop(listener);
    upkeep_task.abort();
    if !proxy.limits.requests.is_empty() {
        tracing::info!(
            "stopping once the calls under way have ended; press Ctrl-C again to stop at once"
        );
    }
    let drain = async {
        connections.shutdown().await;
        proxy.limits.requests.wait().await;
        upkeep.flush().await;
    };
    tokio::select! {
        () = drain => {}
        () = signals.next() => {}
    }
    // The process is about to end. Dropping the proxy would kill the indexer, perhaps in an update.
    std::mem::forget(proxy);
    Ok(())
}

struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    fn new() -> Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { interrupt, terminate })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

/// A new connection's place among the others.
struct ConnectionSlot {
    limit: usize,
    is_admitted: bool,
    /// How long it may stay silent, or not read.
    idle_limit: Duration,
    _claim: Claim,
}

impl ConnectionSlot {
    fn take(proxy: &Proxy) -> Self {
        let network = &proxy.config.get().settings.network;
        // Each call takes a second file for its upstream, and the ledger needs some too.
        let by_files =
            getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize / 5 * 2);
        let limit = by_files.min(network.max_connections.get() as usize);
        let mut claim = proxy.limits.connections.claim();
        let is_admitted = claim.grow(1, limit);
        let idle_limit = if is_admitted { network.idle_timeout() } else { SURPLUS_WAIT };
        Self { limit, is_admitted, idle_limit, _claim: claim }
    }
}

/// Serves one connection. One that is past the limit gets an error to its first request.
async fn serve_connection(
    proxy: Arc<Proxy>,
    pages: Router,
    stream: TcpStream,
    peer: Arc<Peer>,
    slot: ConnectionSlot,
    watcher: Watcher,
) {
    let ConnectionSlot { limit, is_admitted, idle_limit, _claim } = slot;
    drop(stream.set_nodelay(true));
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(idle_limit));
    let service = hyper::service::service_fn(move |request| {
        let proxy = proxy.clone();
        let pages = pages.clone();
        let peer = peer.clone();
        async move {
            if is_admitted {
                return dispatch(proxy, pages, peer, request).await;
            }
            let message = format!(
                "Bursar has {limit} connections open, which is its limit. Try again, or raise network.max_connections in config.toml and `ulimit -n`."
            );
            Ok(refuse(request, Problem::new(Fault::Unavailable, message)))
        }
    });
    let connection = http1::Builder::new()
        .auto_date_header(false)
        .timer(TokioTimer::new())
        .header_read_timeout(idle_limit)
        .max_buf_size(MAX_BUFFER_BYTES)
        .keep_alive(is_admitted)
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    drop(watcher.watch(connection).await);
}

fn controls(proxy: &Proxy, upkeep: Arc<Upkeep>) -> Router {
    let home = proxy.home.data.to_string_lossy().into_owned();
    let config = proxy.config.clone();
    let health = async move || {
        let config = config.get();
        // The rest of an upstream's URL may hold a key.
        let hosts = config.upstreams.iter().map(|(name, address)| (name, address.authority()));
        Json(serde_json::json!({
            "status": "ok",
            "version": env!("CARGO_PKG_VERSION"),
            "pid": std::process::id(),
            "home": home,
            "mode_flag": config.mode_flag,
            "upstream_hosts": BTreeMap::from_iter(hosts),
        }))
    };
    // A body that is left unread would reset the connection.
    let tick = async move |_: bytes::Bytes| {
        // In a task of its own, so that a caller who hangs up cuts off no renewal.
        drop(tokio::spawn(async move { upkeep.tick().await }).await);
        Json(serde_json::json!({"status": "ok"}))
    };
    Router::new().route("/_bursar/health", get(health)).route("/_bursar/tick", post(tick))
}

async fn dispatch(
    proxy: Arc<Proxy>,
    mut pages: Router,
    peer: Arc<Peer>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    if let Some(objection) = guard::objection(&request) {
        return Ok(refuse(request, Problem::new(Fault::Forbidden, objection)));
    }
    let path = request.uri().path();
    if matches!(path, "/" | "/metrics") || path.starts_with("/_bursar/") {
        return pages.call(request).await;
    }
    let route = Route::parse(path);
    Ok(pipeline::handle(proxy, route, peer, request).await)
}
