//! Takes a call from `admit` to the start of its answer in the flex tier, which may be busy or slow.
//!
//! Each try is a call with a row of its own. The agent sees only the one that is served.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, timeout_at};

use super::Proxy;
use super::call::PreparedCall;
use super::net::agent::{Agent, Stop};
use super::net::encoding::Decoder;
use super::net::headers;
use super::open_call::{Answer, OpenCall};
use super::side_calls::charge;
use super::stages::{admit, send};
use crate::dialect::{FLEX_WORDS, Meter};
use crate::ledger::Ending;
use crate::planner::{Decision, Lever};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How long callers wait for an answer to begin, if they do not say: Gemini CLI, and the others.
const GEMINI_CLI_PATIENCE: Duration = Duration::from_secs(60);
const USUAL_PATIENCE: Duration = Duration::from_secs(300);
/// OpenAI's and Google's SDKs give their own limit in these, in seconds.
const TIMEOUT_HEADERS: [&str; 3] =
    ["x-stainless-read-timeout", "x-stainless-timeout", "x-server-timeout"];
/// Past this, an answer has begun whatever it holds.
const MAX_PEEKED_BYTES: usize = 4 << 20;
/// An error that comes in a stream is about capacity if it says one of these.
const BUSY_WORDS: [&str; 5] =
    ["unavailable", "resource_exhausted", "rate_limit", "overloaded", "slow_down"];
/// No wait helps when the account has run out of money.
const OUT_OF_MONEY: &str = "insufficient_quota";

enum Try {
    Served(Answer),
    /// It may be tried again, after this long if the provider says.
    Busy(Option<Duration>),
    GivenUp,
}

/// `None` if the request must go to the standard tier.
pub async fn send_when_free(
    proxy: &Proxy,
    mut call: PreparedCall,
    agent: &mut Agent,
) -> Result<Option<Answer>, Stop> {
    let wait = Duration::from_secs(call.received.config.settings.flex_wait_seconds.into());
    // The other half is left for the standard tier.
    let half_patience = patience(&call, wait) / 2;
    let must_begin = Instant::now() + half_patience;
    let last_try = Instant::now() + wait.min(half_patience);
    let mut pause = FIRST_PAUSE;
    loop {
        let asked_pause = match try_once(proxy, call.clone(), agent, must_begin).await? {
            Try::Served(answer) => return Ok(Some(answer)),
            Try::Busy(asked_pause) => asked_pause,
            Try::GivenUp => return Ok(None),
        };
        let this_pause = pause.max(asked_pause.unwrap_or_default());
        if this_pause > last_try.saturating_duration_since(Instant::now()) {
            return Ok(None);
        }
        tokio::select! {
            () = sleep(this_pause) => {}
            () = agent.gone() => return Err(Stop::NobodyWaits),
        }
        pause = LONGEST_PAUSE.min(pause * 2);
        // The first row has the decisions, and its hold has ended.
        call.row.decisions.clear();
        call.granted_output_limit = None;
    }
}

/// How long the caller waits for an answer to begin. A user who allows a long `wait` vouches for it.
fn patience(call: &PreparedCall, wait: Duration) -> Duration {
    let headers = &call.received.outgoing.headers;
    let announced = TIMEOUT_HEADERS.iter().find_map(|name| seconds_in(headers, name));
    let is_gemini_cli = call.row.caller.agent == crate::agents::Agent::Gemini.name();
    if is_gemini_cli {
        GEMINI_CLI_PATIENCE
    } else {
        announced.unwrap_or(USUAL_PATIENCE.max(wait * 2))
    }
}

fn seconds_in(headers: &HeaderMap, name: &str) -> Option<Duration> {
    let seconds: f32 = headers.get(name)?.to_str().ok()?.parse().ok()?;
    (seconds > 0.0).then(|| Duration::from_secs_f32(seconds.min(86_400.0)))
}

async fn try_once(
    proxy: &Proxy,
    call: PreparedCall,
    agent: &mut Agent,
    must_begin: Instant,
) -> Result<Try, Stop> {
    let Proxy { holds, limits, booking, client, .. } = proxy;
    let call = admit::run(holds, limits, booking, call, || agent.is_gone()).await?;
    let head = send::wait_for_head(client, call.prepared(), agent.gone());
    let Ok(head) = timeout_at(must_begin, head).await else { return Ok(give_up(proxy, call)) };
    let mut answer = match send::conclude(call, head) {
        // If the fault is not flex's, the standard tier will show it.
        Err(Stop::Problem(_)) => return Ok(Try::GivenUp),
        outcome => outcome?,
    };
    let start = tokio::select! {
        start = timeout_at(must_begin, read_start(&mut answer)) => start,
        () = agent.gone() => {
            answer.call.abort(Ending::ClientGone);
            return Err(Stop::NobodyWaits);
        }
    };
    let Ok(start) = start else { return Ok(give_up(proxy, answer.call)) };
    let Answer { mut call, response } = match start {
        Start::Answer => return Ok(Try::Served(answer)),
        Start::Busy | Start::Denied => answer,
    };
    let reason = "flex did not take this call, which cost nothing".to_owned();
    call.row_mut().decisions.push(Decision { lever: Lever::Flex, reason });
    call.abort(Ending::Error);
    if start == Start::Denied {
        return Ok(Try::GivenUp);
    }
    Ok(Try::Busy(seconds_in(response.headers(), header::RETRY_AFTER.as_str())))
}

/// How an answer begins.
#[derive(PartialEq)]
enum Start {
    /// With output, or with an error that is not about flex.
    Answer,
    Busy,
    /// No wait would help.
    Denied,
}

/// A stream may be accepted, and only then be queued or shed.
async fn read_start(Answer { call, response }: &mut Answer) -> Start {
    let status = response.status();
    let is_stream = headers::is_event_stream(response.headers());
    let mut decoder = Decoder::new(response.headers(), MAX_PEEKED_BYTES);
    let mut meter = Meter::new(call.prepared().dialect(), false);
    let mut text = Vec::new();
    let mut last_piece = 0;
    let mut has_ended = false;
    while !meter.reply.has_begun && text.len() < MAX_PEEKED_BYTES {
        let Some(piece) = response.body_mut().peek().await else {
            meter.finish();
            has_ended = true;
            break;
        };
        let Ok(decoded) = decoder.feed(&piece) else { break };
        meter.feed(&decoded);
        last_piece = text.len();
        text.extend_from_slice(&decoded);
    }
    let words = |from: usize| String::from_utf8_lossy(&text[from..]).to_lowercase();
    if !status.is_success() {
        return judge_error(status, &words(0));
    }
    let reply = &meter.reply;
    let ran_nothing = !reply.has_output() && reply.usage.tokens.total() == 0;
    // A stream's first events repeat the request, in which any word may stand.
    let is_shed = reply.failed && ran_nothing && says_any(&words(last_piece), &BUSY_WORDS);
    let is_dropped = is_stream && has_ended && !reply.has_begun;
    if is_shed || is_dropped { Start::Busy } else { Start::Answer }
}

/// A 400 or 422 that names the tier is left to the stage `retry`, which also remembers it.
fn judge_error(status: StatusCode, error: &str) -> Start {
    let is_forbidden = status == StatusCode::FORBIDDEN && says_any(error, &FLEX_WORDS);
    let asks_to_wait =
        matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    if is_forbidden || error.contains(OUT_OF_MONEY) {
        Start::Denied
    } else if asks_to_wait || status.is_server_error() {
        Start::Busy
    } else {
        Start::Answer
    }
}

fn says_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

/// The provider may yet bill the prompt, so it is booked, and counts against flex.
fn give_up(proxy: &Proxy, mut call: OpenCall) -> Try {
    let prepared = call.prepared();
    if let Some(planning) = &prepared.planning {
        let cost = planning.rules.cost(prepared.expected_prompt);
        block_in_place(|| charge(proxy, &planning.caller, prepared, Lever::Flex, cost));
    }
    let reason = format!(
        "gave this call up, as flex had not begun to answer after {} s",
        call.elapsed() / 1000
    );
    call.row_mut().decisions.push(Decision { lever: Lever::Flex, reason });
    call.give_up();
    Try::GivenUp
}
