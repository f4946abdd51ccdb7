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
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tower_service::Service;

use super::identity::Peer;
use super::route::Route;
use super::{Proxy, exchange, guard};
use crate::dialect::{Endpoint, Fault};

const BACKLOG: u32 = 4096;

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
        drop(stream.set_nodelay(true));
        let (proxy, pages, peer) =
            (proxy.clone(), pages.clone(), Arc::new(Peer::new(from.port(), port)));
        let service = hyper::service::service_fn(move |request| {
            dispatch(proxy.clone(), pages.clone(), peer.clone(), request)
        });
        let connection = http1::Builder::new()
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connections.watch(connection));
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
    let path = request.uri().path();
    if let Some(objection) = guard::objection(&request) {
        return Ok(exchange::error(Endpoint::of(path).dialect(), Fault::Forbidden, objection));
    }
    if matches!(path, "/" | "/metrics") || path.starts_with("/_bursar/") {
        return pages.call(request).await;
    }
    let route = Route::parse(path);
    Ok(exchange::handle(proxy, route, peer, request).await)
}
