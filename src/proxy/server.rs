//! Listens on loopback, sends each request its way, and lets streams finish before it stops.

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
use tokio::signal::unix::{SignalKind, signal};
use tokio_io_timeout::TimeoutWriter;
use tower_service::Service;

use super::identity::Peer;
use super::limits::Claim;
use super::route::Route;
use super::{Proxy, exchange, guard};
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
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut stop =
        async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
    let (pages, connections) = (pages.merge(controls(&proxy)), GracefulShutdown::new());
    let mut unwanted = std::pin::pin!(unwanted);
    on_ready();
    let upkeep = tokio::spawn(proxy.clone().keep_up());
    loop {
        let accepted = tokio::select! { accepted = listener.accept() => accepted, () = stop() => break, () = &mut unwanted => break };
        let (stream, from) = match accepted {
            Ok(connection) => connection,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let peer = Arc::new(Peer::new(from.port(), port));
        let (door, watcher) = (Door::open(&proxy), connections.watcher());
        tokio::spawn(converse(proxy.clone(), pages.clone(), stream, peer, door, watcher));
    }
    drop(listener);
    upkeep.abort();
    if proxy.requests.count() > 0 {
        tracing::info!(
            "stopping once the calls under way have ended; press Ctrl-C again to stop at once"
        );
    }
    let drain = async {
        connections.shutdown().await;
        proxy.requests.idle().await;
        proxy.flush().await;
    };
    tokio::select! { () = drain => (), () = stop() => () }
    Ok(())
}

/// A new connection's place among the others.
struct Door {
    limit: usize,
    is_admitted: bool,
    /// How long it may stay silent, or not read.
    patience: Duration,
    _claim: Claim,
}

impl Door {
    fn open(proxy: &Proxy) -> Self {
        let (config, mut claim) = (proxy.config.get(), proxy.limits.connections.claim());
        let network = &config.settings.network;
        // Each call takes a second file for its upstream, and the ledger needs some too.
        let files =
            getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize / 5 * 2);
        let limit = files.min(network.max_connections.get() as usize);
        let is_admitted = claim.grow(1, limit);
        let patience = if is_admitted { network.idle_timeout() } else { SURPLUS_WAIT };
        Self { limit, is_admitted, patience, _claim: claim }
    }
}

/// Serves one connection. One that is past the limit gets an error to its first request.
async fn converse(
    proxy: Arc<Proxy>,
    pages: Router,
    stream: TcpStream,
    peer: Arc<Peer>,
    door: Door,
    watcher: Watcher,
) {
    let Door { limit, is_admitted, patience, _claim } = door;
    drop(stream.set_nodelay(true));
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(patience));
    let service = hyper::service::service_fn(move |request| {
        let (proxy, pages, peer) = (proxy.clone(), pages.clone(), peer.clone());
        async move {
            if is_admitted {
                return dispatch(proxy, pages, peer, request).await;
            }
            let message = format!(
                "Bursar has {limit} connections open, which is its limit. Try again, or raise network.max_connections in config.toml and `ulimit -n`."
            );
            Ok(exchange::refuse(request, (Fault::Unavailable, message)))
        }
    });
    let connection = http1::Builder::new()
        .auto_date_header(false)
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_BUFFER_BYTES)
        .keep_alive(is_admitted)
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    drop(watcher.watch(connection).await);
}

fn controls(proxy: &Arc<Proxy>) -> Router {
    let (home, proxy) = (proxy.home.data.clone(), proxy.clone());
    let health = serde_json::json!({"status": "ok", "version": env!("CARGO_PKG_VERSION"), "pid": std::process::id(), "home": home.to_string_lossy()});
    // A body that is left unread would reset the connection.
    let tick = async move |_: bytes::Bytes| {
        // In a task of its own, so that a caller who hangs up cuts off no renewal.
        drop(tokio::spawn(async move { proxy.tick().await }).await);
        Json(serde_json::json!({"status": "ok"}))
    };
    Router::new()
        .route("/_bursar/health", get(async || Json(health)))
        .route("/_bursar/tick", post(tick))
}

async fn dispatch(
    proxy: Arc<Proxy>,
    mut pages: Router,
    peer: Arc<Peer>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    if let Some(objection) = guard::objection(&request) {
        return Ok(exchange::refuse(request, (Fault::Forbidden, objection.into())));
    }
    let path = request.uri().path();
    if matches!(path, "/" | "/metrics") || path.starts_with("/_bursar/") {
        return pages.call(request).await;
    }
    let route = Route::parse(path);
    Ok(exchange::handle(proxy, route, peer, request).await)
}
