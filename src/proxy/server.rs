//! Accepts connections, sends each request its way, and lets streams finish before it stops.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use http::{HeaderValue, Request, Response, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpStream;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use super::listener::Listener;
use super::net::access::{Access, Entry};
use super::net::agent::{Problem, refuse};
use super::net::limits::Claim;
use super::net::peer::Peer;
use super::net::route::Route;
use super::upkeep::Upkeep;
use super::{Proxy, controls, pipeline};
use crate::dialect::Fault;

/// A connection's buffer, and so the limit on a request's headers.
const MAX_BUFFER_BYTES: usize = 256 << 10;
/// How long a connection past the limit may take to ask and to read.
const SURPLUS_WAIT: Duration = Duration::from_secs(1);
const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);
/// How long an open connection is still served once the proxy stops. A request may be on its way,
/// and a busy client is told to connect again before its connection is closed under it.
const LAST_REQUEST_WAIT: Duration = Duration::from_millis(500);

/// What all connections share.
struct Server {
    proxy: Arc<Proxy>,
    pages: Router,
    access: Access,
    tls: Option<TlsAcceptor>,
    stopping: CancellationToken,
}

/// Serves the proxy and `pages` until a signal arrives or it is `unwanted`. A further signal stops it at once.
pub async fn serve(
    proxy: Arc<Proxy>,
    listener: Listener,
    pages: Router,
    on_ready: impl FnOnce(),
    unwanted: impl Future<Output = ()>,
) -> Result<()> {
    let Listener { socket: listener, tls, address, token } = listener;
    let mut signals = StopSignals::new()?;
    let upkeep = Arc::new(Upkeep::new(proxy.clone()));
    let server = Arc::new(Server {
        proxy: proxy.clone(),
        pages: pages.merge(controls::routes(&proxy, upkeep.clone())),
        access: Access { token, has_tls: tls.is_some() },
        tls,
        stopping: CancellationToken::new(),
    });
    let connections = TaskTracker::new();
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
        let peer = Arc::new(Peer::new(from, address.port()));
        let slot = ConnectionSlot::take(&proxy);
        connections.spawn(serve_connection(server.clone(), stream, peer, slot));
    }
    drop(listener);
    server.stopping.cancel();
    connections.close();
    upkeep_task.abort();
    if !proxy.limits.requests.is_empty() {
        tracing::info!(
            "stopping once the calls under way have ended; press Ctrl-C again to stop at once"
        );
    }
    let drain = async {
        connections.wait().await;
        proxy.limits.requests.wait().await;
        upkeep.flush().await;
        upkeep.settle_with_team().await;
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
    server: Arc<Server>,
    stream: TcpStream,
    peer: Arc<Peer>,
    slot: ConnectionSlot,
) {
    let ConnectionSlot { limit, is_admitted, idle_limit, _claim } = slot;
    drop(stream.set_nodelay(true));
    let stream = match &server.tls {
        None => Either::Left(stream),
        Some(tls) => match timeout(HANDSHAKE_WAIT, Box::pin(tls.accept(stream))).await {
            Ok(Ok(secured)) => Either::Right(Box::new(secured)),
            _ => return,
        },
    };
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(idle_limit));
    let stopping = server.stopping.clone();
    let service = hyper::service::service_fn(move |request| {
        let server = server.clone();
        let peer = peer.clone();
        async move {
            if is_admitted {
                return server.answer(peer, request).await;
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
    let mut connection = std::pin::pin!(connection);
    if stopping.run_until_cancelled(connection.as_mut()).await.is_some() {
        return;
    }
    if timeout(LAST_REQUEST_WAIT, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        drop(connection.await);
    }
}

impl Server {
    async fn answer(
        &self,
        peer: Arc<Peer>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let mut response = match self.access.check(&mut request) {
            Ok(Entry::Upstream) => {
                let route = Route::parse(request.uri().path());
                pipeline::handle(self.proxy.clone(), route, peer, request).await
            }
            Ok(Entry::Page) => self.pages.clone().call(request).await?,
            Ok(Entry::SignIn(response)) => *response,
            Err(problem) => refuse(request, problem),
        };
        if self.stopping.is_cancelled() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}
