//! Lets a call go once its budgets hold its worst case. It waits in line while other holds are in the way.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use crate::budget::{self, Refusal, Verdict, without_retry_words};
use crate::dialect::Fault;
use crate::json::{Document, Splices};
use crate::ledger::Purpose;
use crate::planner::{Decision, Lever};
use crate::proxy::booking::Booking;
use crate::proxy::call::PreparedCall;
use crate::proxy::net::agent::{Problem, Stop};
use crate::proxy::net::limits::Limits;
use crate::proxy::open_call::OpenCall;
use crate::proxy::request::{Readable, Received};
use crate::proxy::state::holds::Holds;
use crate::text::printable;

/// Another proxy's holds end without notice, so the first in line looks again this often.
const POLL: Duration = Duration::from_millis(50);

pub async fn run(
    holds: &Holds,
    limits: &Limits,
    booking: &Arc<Booking>,
    mut call: PreparedCall,
    is_abandoned: impl Fn() -> bool,
) -> Result<OpenCall, Stop> {
    let output_limit = match call.granted_output_limit {
        Some(output_limit) => output_limit,
        None => wait_for_hold(holds, limits, &mut call, is_abandoned).await?,
    };
    if output_limit < call.worst_case.max_output {
        limits.blocking(call.body.len(), || lower_output_limit(&mut call, output_limit));
    }
    Ok(OpenCall::new(call, booking))
}

/// Refuses an agent that keeps making the same tool call, if the settings ask for that.
pub fn brake_loops(Readable { received, transcript, .. }: Readable) -> Result<(), Stop> {
    let Some(limit) = received.config.settings.budgeting.brake_repeats else { return Ok(()) };
    let (tool, repeats) = budget::repeats_at_end(transcript);
    if repeats < limit.get().max(2) || received.only_counts_tokens() {
        return Ok(());
    }
    Err(refuse(&Refusal::Loop { tool, repeats }, received))
}

/// Gives the call its id, and returns its output limit.
async fn wait_for_hold(
    holds: &Holds,
    limits: &Limits,
    call: &mut PreparedCall,
    is_abandoned: impl Fn() -> bool,
) -> Result<u64, Stop> {
    // Renewals and summaries neither wait nor complain.
    let is_agents = matches!(call.row.purpose, Purpose::Agent | Purpose::Verify);
    let wait_seconds = call.received.config.settings.budgeting.wait_seconds;
    let wait = if is_agents { Duration::from_secs(wait_seconds.into()) } else { Duration::ZERO };
    let deadline = Instant::now() + wait;
    // Held while this call is the first in its account's queue. Only that one looks again, and past
    // the deadline it is no longer told to wait.
    let mut queue_guard = None;
    while !is_abandoned() {
        let released = holds.released.notified();
        let permit = limits.preparing.acquire().await;
        let verdict = limits.blocking(0, || holds.try_hold(call, Instant::now() < deadline));
        drop(permit);
        match verdict {
            Verdict::Go(output_limit) => return Ok(output_limit),
            Verdict::Refuse(refusal) if is_agents => return Err(refuse(&refusal, &call.received)),
            Verdict::Refuse(_) => break,
            Verdict::Wait(_) if queue_guard.is_some() => drop(timeout(POLL, released).await),
            Verdict::Wait(account) => {
                queue_guard = timeout_at(deadline, holds.queue(account).lock_owned()).await.ok();
            }
        }
    }
    Err(Stop::NobodyWaits)
}

fn refuse(refusal: &Refusal, received: &Received) -> Stop {
    let message = refusal.message(&received.config.zone);
    tracing::warn!("{}", printable(&message));
    Problem::new(Fault::Budget, without_retry_words(&message)).into()
}

fn lower_output_limit(call: &mut PreparedCall, tokens: u64) {
    let body = call.body.clone();
    let Some(dialect) = call.dialect() else { return };
    let Ok(document) = Document::parse(&body) else { return };
    let by_openai = call.received.config.prices.is_by_openai(&call.row.model);
    let mut splices = Splices::default();
    dialect.limit_output(document.root(), tokens, by_openai, &mut splices);
    call.set_body(splices.apply(&body).into());
    call.row.lowered_output_limit = Some(tokens);
    let reason = format!(
        "lowered the output limit from {} to {tokens} tokens, which is what the budget still buys",
        call.worst_case.max_output
    );
    call.row.decisions.push(Decision { lever: Lever::Budget, reason });
}
