//! Reads an agent's request whole, within the limits.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, header};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::task::block_in_place;

use super::encoding::Decoder;
use super::identity::Peer;
use super::limits::{Claim, LARGEST_REQUESTS};
use super::route::Route;
use super::{Outgoing, Problem, Proxy, headers};
use crate::dialect::{Endpoint, Fault};
use crate::settings::{Address, Config, Network};

/// How long a refused request may go on arriving.
const LINGER: Duration = Duration::from_secs(5);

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
    /// Its part of the memory that requests may take.
    pub _claim: Arc<Claim>,
}

/// Discards the rest of a refused request, since a client that is cut off never reads the reason.
pub fn discard(mut body: Incoming) {
    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(tokio::time::timeout(LINGER, drain));
}

impl Proxy {
    pub(super) async fn receive(
        &self,
        route: Route,
        peer: Arc<Peer>,
        request: &mut Request<Incoming>,
    ) -> Result<Received, Problem> {
        let (config, mut headers) = (self.config.get(), std::mem::take(request.headers_mut()));
        let Some(address) = config.upstreams.get(&route.upstream).cloned() else {
            let known: Vec<&str> = config.upstreams.keys().map(String::as_str).collect();
            let message = format!(
                "Bursar has no upstream of that name. End the base URL with one of /{}, or add yours under [upstreams] in config.toml.",
                known.join(", /")
            );
            return Err((Fault::NotFound, message));
        };
        let protocol = headers.get(header::UPGRADE);
        if protocol.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return Err((Fault::Upgrade, "Bursar does not carry WebSockets; use HTTP.".into()));
        }
        let uri = address.join(&route.rest, request.uri().query()).map_err(|error| {
            (Fault::BadRequest, format!("Bursar cannot forward this path: {error}."))
        })?;

        let (network, mut claim) = (&config.settings.network, self.limits.request_bytes.claim());
        let bodies = self.read_request(request.body_mut(), &headers, network, &mut claim).await;
        let (raw, body) = bodies.map_err(|kind| refusal(kind, network))?;

        headers::strip_hop_by_hop(&mut headers);
        headers.remove(header::HOST);
        headers.remove(header::EXPECT);
        let method = request.method().clone();
        let endpoint =
            if method == http::Method::POST { Endpoint::of(uri.path()) } else { Endpoint::Other };
        let (outgoing, _claim) = (Outgoing { method, uri, headers, body: raw }, Arc::new(claim));
        Ok(Received {
            config,
            route,
            address,
            endpoint,
            peer,
            outgoing,
            body,
            is_clean: false,
            _claim,
        })
    }

    /// The body as it came, and decompressed.
    async fn read_request(
        &self,
        body: &mut Incoming,
        headers: &HeaderMap,
        network: &Network,
        claim: &mut Claim,
    ) -> Result<(Bytes, Bytes), ErrorKind> {
        let limit = (network.max_request_mb.get() as usize) << 20;
        let mut has_room = |bytes: usize| claim.grow(bytes, limit * LARGEST_REQUESTS);
        let raw = read_body(body, limit, network.idle_timeout(), &mut has_room).await?;
        let mut decoder = Decoder::new(headers, limit);
        if matches!(decoder, Decoder::Plain) {
            return Ok((raw.clone(), raw));
        }
        let _turn = self.limits.preparing.acquire().await;
        match block_in_place(|| decoder.feed(&raw)) {
            Ok(decoded) if has_room(decoded.len()) => Ok((raw, decoded)),
            Ok(_) => Err(ErrorKind::OutOfMemory),
            Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(error.kind()),
            Err(_) => Ok((raw.clone(), raw)),
        }
    }
}

fn refusal(kind: ErrorKind, network: &Network) -> Problem {
    let (limit, remedy) = (network.max_request_mb, "raise network.max_request_mb in config.toml");
    match kind {
        ErrorKind::FileTooLarge => (
            Fault::TooLarge,
            format!("The request is larger than Bursar's limit of {limit} MB; {remedy}."),
        ),
        ErrorKind::OutOfMemory => (
            Fault::Unavailable,
            format!(
                "The requests under way fill Bursar's limit of {LARGEST_REQUESTS} times {limit} MB. Try again, or {remedy}."
            ),
        ),
        _ => (Fault::BadRequest, "The request ended before its body did.".into()),
    }
}

/// `has_room` is asked for each piece, by its size.
pub async fn read_body(
    body: &mut Incoming,
    limit: usize,
    idle: Duration,
    mut has_room: impl FnMut(usize) -> bool,
) -> Result<Bytes, ErrorKind> {
    let announced = body.size_hint().lower() as usize;
    if announced > limit {
        return Err(ErrorKind::FileTooLarge);
    }
    let mut bytes = Vec::with_capacity(announced);
    while !body.is_end_stream()
        && let Some(frame) =
            tokio::time::timeout(idle, body.frame()).await.map_err(|_| ErrorKind::TimedOut)?
    {
        let piece = frame.map_err(|_| ErrorKind::UnexpectedEof)?.into_data().unwrap_or_default();
        if bytes.len() + piece.len() > limit {
            return Err(ErrorKind::FileTooLarge);
        }
        if !has_room(piece.len()) {
            return Err(ErrorKind::OutOfMemory);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}
