//! One request from an agent, from its first byte to its answer's last.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::oneshot;
use tokio::task::block_in_place;

use super::encoding::Decoder;
use super::identity::Peer;
use super::route::Route;
use super::trip::Trip;
use super::{Outgoing, Proxy, headers, recovery, relay};
use crate::budget::without_retry_words;
use crate::dialect::{Dialect, Endpoint, Fault, error_body};
use crate::ledger::Ending;
use crate::settings::{Address, Config};

/// An agent's request, read whole.
#[derive(Clone)]
pub struct Received {
    pub config: Arc<Config>,
    pub route: Route,
    pub address: Address,
    pub endpoint: Endpoint,
    pub peer: Arc<Peer>,
    /// The request as it would go up untouched.
    pub outgoing: Outgoing,
    /// Its body, decompressed if that is possible.
    pub body: Bytes,
    /// Its secrets have been replaced.
    pub is_clean: bool,
}

type Answer = oneshot::Sender<Response<Body>>;
type Problem = (Fault, String);

/// Bursar's own answer, in the shape of the agent's API.
pub fn error(dialect: Option<Dialect>, fault: Fault, message: &str) -> Response<Body> {
    let mut response = Response::new(Body::from(error_body(dialect, fault, message)));
    *response.status_mut() =
        StatusCode::from_u16(fault.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if response.status().is_client_error() {
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    }
    response
}

pub async fn handle(
    proxy: Arc<Proxy>,
    route: Route,
    peer: Arc<Peer>,
    request: Request<Incoming>,
) -> Response<Body> {
    let dialect = Endpoint::of(&route.rest).dialect();
    let received = match receive(&proxy, route, peer, request).await {
        Ok(received) => received,
        Err((fault, message)) => return error(dialect, fault, &message),
    };
    // The work has a task of its own, so that it is settled even if the agent hangs up.
    let (answer, answered) = oneshot::channel();
    let busy = proxy.requests.begin();
    tokio::spawn(async move {
        forward(&proxy, Arc::new(received), answer).await;
        drop(busy);
    });
    answered.await.unwrap_or_else(|_| {
        error(dialect, Fault::Internal, "Bursar failed on this request; its log has the cause.")
    })
}

async fn receive(
    proxy: &Proxy,
    route: Route,
    peer: Arc<Peer>,
    request: Request<Incoming>,
) -> Result<Received, Problem> {
    let (config, (mut parts, body)) = (proxy.config.get(), request.into_parts());
    let Some(address) = config.upstreams.get(&route.upstream).cloned() else {
        let known: Vec<&str> = config.upstreams.keys().map(String::as_str).collect();
        let message = format!(
            "Bursar has no upstream of that name. End the base URL with one of /{}, or add yours under [upstreams] in config.toml.",
            known.join(", /")
        );
        return Err((Fault::NotFound, message));
    };
    if parts
        .headers
        .get(header::UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        return Err((Fault::Upgrade, "Bursar does not carry WebSockets; use HTTP.".into()));
    }
    let uri = address.join(&route.rest, parts.uri.query()).map_err(|error| {
        (Fault::BadRequest, format!("Bursar cannot forward this path: {error}."))
    })?;

    let network = &config.settings.network;
    let limit = (network.max_request_mb.get() as usize) << 20;
    let too_large = || {
        (
            Fault::TooLarge,
            format!(
                "The request is larger than Bursar's limit of {} MB; raise network.max_request_mb in config.toml.",
                network.max_request_mb
            ),
        )
    };
    let raw =
        read_body(body, limit, Duration::from_secs(network.idle_timeout_seconds.get().into()))
            .await;
    let raw = raw.map_err(|kind| match kind {
        ErrorKind::FileTooLarge => too_large(),
        _ => (Fault::BadRequest, "The request ended before its body did.".into()),
    })?;
    let decoded = match Decoder::new(&parts.headers, limit) {
        Decoder::Plain => Ok(raw.clone()),
        mut decoder => block_in_place(|| decoder.feed(&raw)),
    };
    let body = match decoded {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(too_large()),
        decoded => decoded.unwrap_or_else(|_| raw.clone()),
    };

    headers::strip_hop_by_hop(&mut parts.headers);
    parts.headers.remove(header::HOST);
    parts.headers.remove(header::EXPECT);
    let endpoint =
        if parts.method == http::Method::POST { Endpoint::of(uri.path()) } else { Endpoint::Other };
    let outgoing = Outgoing { method: parts.method, uri, headers: parts.headers, body: raw };
    Ok(Received { config, route, address, endpoint, peer, outgoing, body, is_clean: false })
}

pub async fn read_body(
    mut body: Incoming,
    limit: usize,
    idle: Duration,
) -> Result<Bytes, ErrorKind> {
    let announced = body.size_hint().lower() as usize;
    if announced > limit {
        return Err(ErrorKind::FileTooLarge);
    }
    let mut bytes = Vec::with_capacity(announced);
    while let Some(frame) =
        tokio::time::timeout(idle, body.frame()).await.map_err(|_| ErrorKind::TimedOut)?
    {
        let piece = frame.map_err(|_| ErrorKind::UnexpectedEof)?.into_data().unwrap_or_default();
        if bytes.len() + piece.len() > limit {
            return Err(ErrorKind::FileTooLarge);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}

async fn forward(proxy: &Arc<Proxy>, received: Arc<Received>, mut answer: Answer) {
    let dialect = received.endpoint.dialect();
    let fail = |answer: Answer, (fault, message): Problem| {
        drop(answer.send(error(dialect, fault, &message)))
    };
    // A change of ours that the provider has just refused.
    let mut refused: Option<recovery::Refused> = None;
    loop {
        let order = block_in_place(|| {
            proxy.prepare(&received, refused.as_ref().map(|refused| refused.lever))
        });
        let mut trip = match Trip::depart(proxy, order, || answer.is_closed()).await {
            Ok(trip) => trip,
            Err(None) => return,
            Err(Some(refusal)) => {
                let message = refusal.message(&received.config.zone);
                tracing::warn!("{}", crate::text::printable(&message));
                return fail(answer, (Fault::Budget, without_retry_words(&message)));
            }
        };
        let sent = tokio::select! { sent = trip.send() => sent, () = answer.closed() => return trip.end(Ending::ClientGone) };
        let response = match sent {
            Ok(response) => response,
            Err(problem) => return fail(answer, problem),
        };
        if let Some(refused) = refused.as_ref().filter(|_| response.status().is_success()) {
            refused.confirm(proxy, &mut trip);
        }
        if refused.is_some() || !recovery::may_be_ours(&trip, response.status()) {
            return relay::relay(trip, response, answer).await;
        }
        match recovery::examine(trip, response).await {
            Ok(found) => refused = Some(found),
            Err(response) => return drop(answer.send(*response)),
        }
    }
}
