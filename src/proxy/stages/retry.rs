//! When a provider refuses a change of ours, the request goes once more without it.

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use tokio::task::block_in_place;

use crate::dialect::Fault;
use crate::ledger::Ending;
use crate::planner::{Decision, Lever, Slot};
use crate::proxy::call::PreparedCall;
use crate::proxy::net::agent::{Problem, Stop};
use crate::proxy::net::body::read_body;
use crate::proxy::net::encoding::Decoder;
use crate::proxy::open_call::{Answer, OpenCall};
use crate::proxy::state::conversations::Conversations;
use crate::proxy::state::learned::Learned;
use crate::transcript::Lifetime;

const MAX_ERROR_BYTES: usize = 16 << 20;
/// An agent compacts when it reads one of these, so they must reach it.
const TOO_LONG: [&str; 5] =
    ["too long", "context length", "context_length", "context window", "token count"];

pub enum Next {
    Relay(Answer),
    RetryWithout(Lever),
}

/// `refused` is the lever that this call already goes without. No call is retried twice.
pub async fn run(
    learned: &Learned,
    conversations: &Conversations,
    mut answer: Answer,
    refused: Option<Lever>,
) -> Result<Next, Stop> {
    let status = answer.response.status();
    if let Some(lever) = refused {
        if status.is_success() {
            blame(learned, &mut answer.call, lever);
        }
        return Ok(Next::Relay(answer));
    }
    let is_refusal = matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
    let suspects = if is_refusal { suspects(answer.call.prepared()) } else { Vec::new() };
    if suspects.is_empty() {
        return Ok(Next::Relay(answer));
    }
    examine(conversations, answer, &suspects).await.map(Next::RetryWithout)
}

/// The request has succeeded without the lever, so the lever was at fault.
fn blame(learned: &Learned, call: &mut OpenCall, lever: Lever) {
    let reason = "the provider refused the request with it, and accepted it without".into();
    let row = call.row_mut();
    let decision = block_in_place(|| learned.turn_off(row, Decision { lever, reason }));
    row.decisions.push(decision);
}

/// Something that we changed in a request.
struct Suspect {
    lever: Lever,
    /// The words by which an error would name it, or `None` if any error may be about it.
    words: Option<&'static [&'static str]>,
}

/// The likeliest first.
fn suspects(call: &PreparedCall) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    let Some(planning) = &call.planning else { return suspects };
    let plan = &planning.plan;
    let mut suspect = |lever, words| suspects.push(Suspect { lever, words });
    if call.hide_usage {
        suspect(Lever::UsageRequests, Some(&["stream_options", "include_usage"]));
    }
    let has_long_marker = plan.marks.iter().any(|mark| mark.lifetime == Lifetime::Long);
    let chose_lifetime = call.row.decisions.iter().any(|made| made.lever == Lever::Lifetimes);
    if has_long_marker && chose_lifetime {
        suspect(Lever::Lifetimes, Some(&["ttl", "cache_control"]));
    }
    if plan.cache_key.is_some() || plan.marks.iter().any(|mark| mark.ours) {
        suspect(Lever::Markers, Some(&["cache_control", "prompt_cache", "caching"]));
    }
    if plan.forecast.provider_clears {
        const WORDS: [&str; 5] = [
            "context_management",
            "context-management",
            "context management",
            "clear_tool_uses",
            "beta",
        ];
        suspect(Lever::Clearing, Some(&WORDS));
    }
    let has_new_edit = |slot: Slot| plan.new_edits.iter().any(|edit| edit.slot() == slot);
    if has_new_edit(Slot::Summary) {
        suspect(Lever::Summaries, None);
    }
    if has_new_edit(Slot::Removal) {
        suspect(Lever::Clearing, None);
    }
    suspects
}

/// Settles the refused call, and returns the lever that its error names. If it names none, the
/// agent gets that error unchanged.
async fn examine(
    conversations: &Conversations,
    Answer { call, response }: Answer,
    suspects: &[Suspect],
) -> Result<Lever, Stop> {
    let (head, mut body) = response.into_parts();
    let body = read_body(&mut body, MAX_ERROR_BYTES, call.prepared().idle_limit(), |_| true).await;
    let text = body.as_ref().map(|body| error_text(&head.headers, body)).unwrap_or_default();
    let lever = lever_named(&text, suspects);
    if lever.is_some()
        && let Some(planning) = &call.prepared().planning
    {
        // No model has seen the new edits.
        block_in_place(|| {
            conversations.take_back(&planning.conversation, &planning.plan.new_edits)
        });
    }
    call.abort(Ending::Error);
    match (lever, body) {
        (Some(lever), _) => Ok(lever),
        (None, Ok(body)) => Err(Stop::Refused(Response::from_parts(head, Body::from(body)).into())),
        (None, Err(_)) => {
            let message = "The upstream refused the request, and its answer was cut off.";
            Err(Problem::new(Fault::Unreachable, message).into())
        }
    }
}

/// In lower case.
fn error_text(headers: &HeaderMap, body: &Bytes) -> String {
    let decoded = Decoder::new(headers, MAX_ERROR_BYTES).feed(body).unwrap_or_default();
    String::from_utf8_lossy(&decoded).to_lowercase()
}

fn lever_named(error: &str, suspects: &[Suspect]) -> Option<Lever> {
    let says_any = |words: &[&str]| words.iter().any(|word| error.contains(word));
    if says_any(&TOO_LONG) {
        return None;
    }
    let named = suspects.iter().find(|suspect| suspect.words.is_none_or(says_any))?;
    Some(named.lever)
}
