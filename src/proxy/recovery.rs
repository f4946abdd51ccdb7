//! When a provider refuses a change of ours, the request goes once more without it.

use axum::body::Body;
use http::{Response, StatusCode};
use hyper::body::Incoming;
use tokio::task::block_in_place;

use super::Proxy;
use super::encoding::Decoder;
use super::exchange::error;
use super::receive::read_body;
use super::trip::{Order, Trip};
use crate::dialect::Fault;
use crate::ledger::Ending;
use crate::planner::{Decision, Lever, Slot};
use crate::transcript::Lifetime;

const MAX_ERROR_BYTES: usize = 16 << 20;
/// An agent compacts when it reads one of these, so they must reach it.
const TOO_LONG: [&str; 5] =
    ["too long", "context length", "context_length", "context window", "token count"];

pub struct Refused {
    pub lever: Lever,
}

impl Refused {
    /// The request has succeeded without the change, so the change was at fault.
    pub fn confirm(&self, proxy: &Proxy, trip: &mut Trip) {
        let Some(order) = trip.order() else { return };
        let fault = Decision {
            lever: self.lever,
            reason: "the provider refused the request with it, and accepted it without".into(),
        };
        let decision =
            block_in_place(|| proxy.turn_off(&order.call.upstream, &order.call.model, fault));
        trip.explain(decision);
    }
}

/// What we changed in a request, each with the words by which an error would name it.
fn suspects(order: &Order) -> Vec<(Lever, &'static [&'static str])> {
    let Some(plan) = order.turn.as_ref().map(|turn| &turn.plan) else { return Vec::new() };
    let lengthened = plan.marks.iter().any(|mark| mark.lifetime == Lifetime::Long)
        && order.call.decisions.iter().any(|decision| decision.lever == Lever::Lifetimes);
    let marked = plan.cache_key.is_some() || plan.marks.iter().any(|mark| mark.ours);
    let is_new = |slot: Slot| plan.new_edits.iter().any(|edit| edit.slot() == slot);
    let all: [(bool, Lever, &[&str]); 6] = [
        (order.hide_usage, Lever::UsageRequests, &["stream_options", "include_usage"]),
        (lengthened, Lever::Lifetimes, &["ttl", "cache_control"]),
        (marked, Lever::Markers, &["cache_control", "prompt_cache", "caching"]),
        (
            plan.forecast.provider_clears,
            Lever::Clearing,
            &[
                "context_management",
                "context-management",
                "context management",
                "clear_tool_uses",
                "beta",
            ],
        ),
        (is_new(Slot::Summary), Lever::Summaries, &[""]),
        (is_new(Slot::Removal), Lever::Clearing, &[""]),
    ];
    all.into_iter()
        .filter(|(changed, ..)| *changed)
        .map(|(_, lever, words)| (lever, words))
        .collect()
}

pub fn may_be_ours(trip: &Trip, status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 422)
        && trip.order().is_some_and(|order| !suspects(order).is_empty())
}

/// Books the refused call. Returns what to do without, or else the answer for the agent, unchanged.
pub async fn examine(
    mut trip: Trip,
    response: Response<Incoming>,
) -> Result<Refused, Box<Response<Body>>> {
    let (head, mut body) = response.into_parts();
    let body = read_body(&mut body, MAX_ERROR_BYTES, trip.idle_limit, |_| true).await;
    let decoded = body
        .as_ref()
        .ok()
        .and_then(|body| Decoder::new(&head.headers, MAX_ERROR_BYTES).feed(body).ok());
    let text = String::from_utf8_lossy(&decoded.unwrap_or_default()).to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let dialect = trip.order().and_then(|order| order.received.endpoint.dialect());
    let lever = trip.order().and_then(|order| {
        let (lever, _) =
            suspects(order).into_iter().find(|(_, words)| says(words) && !says(&TOO_LONG))?;
        block_in_place(|| take_back(&trip.proxy, order));
        Some(lever)
    });
    trip.end(Ending::Error);
    match (lever, body) {
        (Some(lever), _) => Ok(Refused { lever }),
        (None, Ok(body)) => Err(Response::from_parts(head, Body::from(body)).into()),
        (None, Err(_)) => Err(error(
            dialect,
            Fault::Unreachable,
            "The upstream refused the request, and its answer was cut off.",
        )
        .into()),
    }
}

/// Forgets the request's new edits, which no model has seen.
fn take_back(proxy: &Proxy, order: &Order) {
    let Some(turn) = &order.turn else { return };
    let edits = &turn.plan.new_edits;
    let mut conversation = turn.conversation.lock();
    edits.iter().for_each(|edit| conversation.edits.remove(edit));
    if let Err(error) = proxy.ledger.forget_edits(conversation.head.id, edits) {
        tracing::warn!("cannot take back refused edits: {error:#}");
    }
}
