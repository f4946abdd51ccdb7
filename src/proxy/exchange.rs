//! One request from an agent, from its first byte to its answer's last.

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use tokio::sync::oneshot;

use super::identity::Peer;
use super::receive::{self, Received};
use super::route::Route;
use super::trip::Trip;
use super::{Problem, Proxy, recovery, relay};
use crate::budget::without_retry_words;
use crate::dialect::{Dialect, Endpoint, Fault};
use crate::ledger::Ending;

type Answer = oneshot::Sender<Response<Body>>;

/// Bursar's own answer, in the shape of the agent's API.
pub fn error(dialect: Option<Dialect>, fault: Fault, message: &str) -> Response<Body> {
    let mut response =
        Response::new(Body::from(dialect.unwrap_or(Dialect::Anthropic).error_body(fault, message)));
    *response.status_mut() =
        StatusCode::from_u16(fault.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if response.status().is_client_error() {
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    } else if fault == Fault::Unavailable {
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// Answers a request that may not have arrived in full.
pub fn refuse(request: Request<Incoming>, (fault, message): Problem) -> Response<Body> {
    let dialect = Endpoint::of(request.uri().path()).dialect();
    receive::discard(request.into_body());
    error(dialect, fault, &message)
}

pub async fn handle(
    proxy: Arc<Proxy>,
    route: Route,
    peer: Arc<Peer>,
    mut request: Request<Incoming>,
) -> Response<Body> {
    let dialect = Endpoint::of(&route.rest).dialect();
    let received = match proxy.receive(route, peer, &mut request).await {
        Ok(received) => received,
        Err(problem) => return refuse(request, problem),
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

async fn forward(proxy: &Arc<Proxy>, received: Arc<Received>, mut answer: Answer) {
    let dialect = received.endpoint.dialect();
    let fail = |answer: Answer, (fault, message): Problem| {
        drop(answer.send(error(dialect, fault, &message)))
    };
    // A change of ours that the provider has just refused.
    let mut refused: Option<recovery::Refused> = None;
    loop {
        let (without, turn) =
            (refused.as_ref().map(|refused| refused.lever), proxy.limits.preparing.acquire().await);
        if answer.is_closed() {
            return;
        }
        let order = match proxy.blocking(received.body.len(), || proxy.prepare(&received, without))
        {
            Ok(order) => order,
            Err(problem) => return fail(answer, problem),
        };
        drop(turn);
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
