//! Reads an agent's request whole, within the limits.

use std::io::ErrorKind;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, header};
use hyper::body::Incoming;
use tokio::task::block_in_place;

use crate::dialect::{Endpoint, Fault};
use crate::home::Home;
use crate::proxy::cloud::credentials::AwsCredentials;
use crate::proxy::cloud::regions;
use crate::proxy::cloud::signature::Signature;
use crate::proxy::cloud::signer::Signer;
use crate::proxy::net::agent::Problem;
use crate::proxy::net::body::{BodyError, read_body};
use crate::proxy::net::client::Outgoing;
use crate::proxy::net::encoding::Decoder;
use crate::proxy::net::headers;
use crate::proxy::net::limits::{Claim, LARGEST_REQUESTS, Limits};
use crate::proxy::net::peer::Peer;
use crate::proxy::net::route::Route;
use crate::proxy::request::Received;
use crate::settings::{Config, Network};

pub async fn run(
    config: Arc<Config>,
    limits: &Limits,
    route: Route,
    peer: Arc<Peer>,
    request: &mut Request<Incoming>,
) -> Result<Received, Problem> {
    let mut headers = std::mem::take(request.headers_mut());
    let Some(address) = config.upstreams.get(&route.upstream) else {
        return Err(unknown_upstream(&config));
    };
    let address = regions::address_for(&route, address, Signature::of(&headers).as_ref());
    let protocol = headers.get(header::UPGRADE);
    if protocol.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Problem::new(Fault::Upgrade, "Bursar does not carry WebSockets; use HTTP."));
    }
    let uri = address.join(&route.rest, request.uri().query()).map_err(|error| {
        Problem::new(Fault::BadRequest, format!("Bursar cannot forward this path: {error}."))
    })?;

    let network = &config.settings.network;
    let body = read_request(request.body_mut(), &headers, network, limits).await;
    let RequestBody { raw, decoded, claim } = body.map_err(|error| refusal(error, network))?;

    headers::strip_hop_by_hop(&mut headers);
    headers.remove(header::HOST);
    headers.remove(header::EXPECT);
    let is_probe = headers.remove(headers::PROBE_HEADER).is_some();
    let method = request.method().clone();
    let endpoint = if method == Method::POST {
        Endpoint::of_request(uri.path(), &decoded)
    } else {
        Endpoint::Other
    };
    Ok(Received {
        config,
        route,
        address,
        endpoint,
        peer,
        outgoing: Outgoing { method, uri, headers, body: raw },
        signer: None,
        body: decoded,
        is_clean: false,
        is_probe,
        _claim: Arc::new(claim),
    })
}

/// Takes a signature for Bedrock off, so that the request can be edited and signed again.
pub async fn take_over_signature(
    home: &Home,
    credentials: &Arc<AwsCredentials>,
    mut received: Received,
) -> Result<Received, Problem> {
    let headers = &mut received.outgoing.headers;
    let Some(signature) = Signature::of(headers).filter(Signature::is_for_bedrock) else {
        return Ok(received);
    };
    let session = received.route.session.as_ref();
    let is_in_run = session.is_some_and(|name| home.folder_of_run(name).is_symlink());
    match Signer::take_over(credentials.clone(), signature, is_in_run, headers).await {
        Ok(signer) => received.signer = Some(signer),
        Err(problem) if is_in_run => return Err(problem),
        // A client may have signed for the upstream's own address, and then that holds.
        Err(problem) => tracing::warn!("{} It goes as it came.", problem.message),
    }
    Ok(received)
}

struct RequestBody {
    raw: Bytes,
    /// The same as `raw` if that is not compressed, or cannot be decompressed.
    decoded: Bytes,
    claim: Claim,
}

async fn read_request(
    body: &mut Incoming,
    headers: &HeaderMap,
    network: &Network,
    limits: &Limits,
) -> Result<RequestBody, BodyError> {
    let limit = (network.max_request_mb.get() as usize) << 20;
    let mut claim = limits.request_bytes.claim();
    let mut has_room = |bytes: usize| claim.grow(bytes, limit * LARGEST_REQUESTS);
    let raw = read_body(body, limit, network.idle_timeout(), &mut has_room).await?;
    let mut decoder = Decoder::new(headers, limit);
    if matches!(decoder, Decoder::Plain) {
        return Ok(RequestBody { decoded: raw.clone(), raw, claim });
    }
    let _permit = limits.preparing.acquire().await;
    let decoded = match block_in_place(|| decoder.feed(&raw)) {
        Ok(decoded) if has_room(decoded.len()) => decoded,
        Ok(_) => return Err(BodyError::NoRoom),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(BodyError::TooLarge),
        Err(_) => raw.clone(),
    };
    Ok(RequestBody { raw, decoded, claim })
}

fn unknown_upstream(config: &Config) -> Problem {
    let known: Vec<&str> = config.upstreams.keys().map(String::as_str).collect();
    let message = format!(
        "Bursar has no upstream of that name. End the base URL with one of /{}, or add yours under [upstreams] in config.toml. Before it may stand, in this order, /p/PROJECT, /s/SESSION, /_mode/observe, lossless or full, /_tier/flex or standard, and /_region/REGION.",
        known.join(", /")
    );
    Problem::new(Fault::NotFound, message)
}

fn refusal(error: BodyError, network: &Network) -> Problem {
    let limit = network.max_request_mb;
    let remedy = "raise network.max_request_mb in config.toml";
    match error {
        BodyError::TooLarge => Problem::new(
            Fault::TooLarge,
            format!("The request is larger than Bursar's limit of {limit} MB; {remedy}."),
        ),
        BodyError::NoRoom => Problem::new(
            Fault::Unavailable,
            format!(
                "The requests under way fill Bursar's limit of {LARGEST_REQUESTS} times {limit} MB. Try again, or {remedy}."
            ),
        ),
        BodyError::CutOff => {
            Problem::new(Fault::BadRequest, "The request ended before its body did.")
        }
    }
}
