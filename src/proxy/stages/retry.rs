//! When a provider refuses a change of ours, the request goes once more without it.

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use tokio::task::block_in_place;

use crate::budget::OutputLimit;
use crate::dialect::{BOUND_THINKING, CLEARING_WORDS, FLEX_WORDS, Fault, Meter};
use crate::ledger::Ending;
use crate::planner::{Change, Decision, Lever};
use crate::proxy::call::{PreparedCall, Refused};
use crate::proxy::net::agent::{Problem, Stop};
use crate::proxy::net::body::read_body;
use crate::proxy::net::encoding::Decoder;
use crate::proxy::open_call::{Answer, OpenCall};
use crate::proxy::state::conversations::Conversations;
use crate::proxy::state::records::Records;
use crate::time;
use crate::transcript::Lifetime;

const MAX_ERROR_BYTES: usize = 16 << 20;
/// An agent compacts when it reads one of these, so they must reach it.
const TOO_LONG: [&str; 5] =
    ["too long", "context length", "context_length", "context window", "token count"];

const OUTPUT_LIMIT_WORDS: [&str; 6] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "max_new_tokens",
    "the completion",
];

pub enum Next {
    Relay(Answer),
    RetryWithout(Refused),
}

/// `refused` is the lever that this call already goes without. No call is retried twice.
pub async fn run(
    records: &Records,
    conversations: &Conversations,
    mut answer: Answer,
    refused: Option<Refused>,
) -> Result<Next, Stop> {
    let status = answer.response.status();
    if let Some(refused) = refused {
        if status.is_success() {
            block_in_place(|| blame(records, &mut answer.call, refused));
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

/// The request has succeeded without the lever. Unless the error named that, it may have just passed.
fn blame(records: &Records, call: &mut OpenCall, Refused { lever, is_named }: Refused) {
    let Some(planning) = call.prepared().planning.clone() else { return };
    let mut conversation = planning.conversation.lock();
    if !is_named {
        conversation.state.memory.unexplained_refusals += 1;
        return;
    }
    conversation.state.memory.stop(lever);
    drop(conversation);
    let reason = "turned off in this conversation, as the provider takes the request without it";
    let stops =
        records.update(&planning.caller.key, |record| record.note_refusal(lever, time::now()));
    let decisions = &mut call.row_mut().decisions;
    decisions.push(Decision { lever, reason: reason.to_owned() });
    decisions.extend(stops);
}

/// Something that we changed in a request.
struct Suspect {
    lever: Lever,
    /// The words by which an error would name it. Without any, every error may be about it.
    words: &'static [&'static str],
}

/// The likeliest first.
fn suspects(call: &PreparedCall) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    let Some(planning) = &call.planning else { return suspects };
    let plan = &planning.plan;
    let mut suspect = |lever, words: &'static [&str]| suspects.push(Suspect { lever, words });
    let takes_our_limit =
        matches!(call.worst_case.output_limit, OutputLimit::Adjustable { is_added: true, .. });
    if takes_our_limit && call.row.lowered_output_limit.is_some() {
        suspect(Lever::OutputLimits, &OUTPUT_LIMIT_WORDS);
    }
    if call.hide_usage {
        suspect(Lever::UsageRequests, &["stream_options", "include_usage"]);
    }
    if call.asks_for_flex {
        suspect(Lever::Flex, &FLEX_WORDS);
    }
    let has_long_marker = plan.marks.iter().any(|mark| mark.lifetime == Lifetime::Long);
    let chose_lifetime = call.row.decisions.iter().any(|made| made.lever == Lever::Lifetimes);
    if has_long_marker && chose_lifetime {
        suspect(Lever::Lifetimes, &["ttl", "cache_control"]);
    }
    if plan.cache_key.is_some() || plan.marks.iter().any(|mark| mark.ours) {
        suspect(Lever::Markers, &["cache_control", "prompt_cache", "caching"]);
    }
    if plan.forecast.provider_clearing.is_some() {
        suspect(Lever::Clearing, &CLEARING_WORDS);
    }
    let mut new_changes = plan.new_edits.iter().map(|edit| &edit.change);
    let is_ours = |change: &Change| matches!(change, Change::Cleared(_) | Change::ThinkingCleared);
    let clears_by_itself = new_changes.clone().any(is_ours);
    let clears = clears_by_itself || new_changes.any(|change| *change == Change::ClearedByProvider);
    if clears_by_itself {
        suspect(Lever::Clearing, &[BOUND_THINKING]);
    }
    if plan.has_new_summary() {
        suspect(Lever::Summaries, &[BOUND_THINKING, "compaction", "compact-", "encrypted"]);
        suspect(Lever::Summaries, &[]);
    }
    if clears {
        suspect(Lever::Clearing, &[]);
    }
    suspects
}

/// Settles the refused call, and returns the lever that its error may be about. If there is none,
/// the agent gets that error unchanged.
async fn examine(
    conversations: &Conversations,
    Answer { mut call, response }: Answer,
    suspects: &[Suspect],
) -> Result<Refused, Stop> {
    let (head, mut body) = response.into_parts();
    let body = read_body(&mut body, MAX_ERROR_BYTES, call.prepared().idle_limit(), |_| true).await;
    let decoded = body.as_ref().map(|body| decoded(&head.headers, body)).unwrap_or_default();
    call.row_mut().error_type = Meter::error_type_in(&decoded);
    let refused = likeliest(&String::from_utf8_lossy(&decoded).to_lowercase(), suspects);
    if let Some(refused) = refused
        && let Some(planning) = call.prepared().planning.clone()
    {
        // No model has seen the new edits.
        block_in_place(|| {
            conversations.take_back(&planning.conversation, &planning.plan.new_edits)
        });
        call.row_mut().decisions.push(explain(refused, head.status));
    }
    call.abort(Ending::Error);
    match (refused, body) {
        (Some(refused), _) => Ok(refused),
        (None, Ok(body)) => Err(Stop::Refused(Response::from_parts(head, Body::from(body)).into())),
        (None, Err(_)) => {
            let message = "The upstream refused the request, and its answer was cut off.";
            Err(Problem::new(Fault::Unreachable, message).into())
        }
    }
}

fn decoded(headers: &HeaderMap, body: &Bytes) -> Vec<u8> {
    Decoder::new(headers, MAX_ERROR_BYTES).feed(body).unwrap_or_default().to_vec()
}

/// `error` is in lower case.
fn likeliest(error: &str, suspects: &[Suspect]) -> Option<Refused> {
    // "throttled" does not say "ttl".
    let starts_word = |at: usize| !error[..at].ends_with(char::is_alphabetic);
    let says = |word: &&str| error.match_indices(word).any(|(at, _)| starts_word(at));
    // Only an output limit of ours can have made a request too long.
    let is_too_long = TOO_LONG.iter().any(|words| error.contains(words));
    let suspect = suspects
        .iter()
        .filter(|suspect| !is_too_long || suspect.lever == Lever::OutputLimits)
        .find(|suspect| suspect.words.is_empty() || suspect.words.iter().any(says))?;
    Some(Refused { lever: suspect.lever, is_named: !suspect.words.is_empty() })
}

/// The error's own words are not kept, since they may quote the request.
fn explain(Refused { lever, is_named }: Refused, status: StatusCode) -> Decision {
    let names = if is_named { "a change of ours" } else { "nothing of ours" };
    let reason = format!(
        "the provider answered {} and named {names}; this call's edits were taken back, and the next goes without {}",
        status.as_u16(),
        lever.name().replace('_', " "),
    );
    Decision { lever: Lever::Refusal, reason }
}
