//! Lets a call go once it has its hold on its budgets. It waits in line while other holds are in the way.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout, timeout_at};

use crate::budget::{self, OutputLimit, Refusal, Verdict, without_retry_words};
use crate::dialect::Fault;
use crate::json::{Document, Splices};
use crate::ledger::{Call, Purpose};
use crate::planner::{Decision, Lever};
use crate::proxy::booking::Booking;
use crate::proxy::call::PreparedCall;
use crate::proxy::net::agent::{Problem, Stop};
use crate::proxy::net::limits::Limits;
use crate::proxy::open_call::OpenCall;
use crate::proxy::request::{Identity, Readable, Received};
use crate::proxy::state::holds::{Holds, Place};
use crate::proxy::team::{Team, WishGuard};
use crate::team::{Wish, account_name};

/// Another proxy's holds end without notice, so the first in line looks again this often.
const POLL: Duration = Duration::from_millis(50);
/// An agent's next call can come before its last is booked. That hold must not count as a parallel call's.
const BOOKING_WAIT: Duration = Duration::from_millis(500);

pub async fn run(
    holds: &Holds,
    limits: &Limits,
    booking: &Arc<Booking>,
    mut call: PreparedCall,
    is_abandoned: impl Fn() -> bool,
) -> Result<OpenCall, Stop> {
    let output_limit = match call.granted_output_limit {
        Some(output_limit) => output_limit,
        None => wait_for_hold(holds, limits, booking, &mut call, is_abandoned).await?,
    };
    let is_adjustable = matches!(call.worst_case.output_limit, OutputLimit::Adjustable { .. });
    if is_adjustable && output_limit < call.worst_case.max_output {
        limits.blocking(call.body.len(), || lower_output_limit(&mut call, output_limit));
    }
    Ok(OpenCall::new(call, booking))
}

/// Refuses an agent that keeps making the same tool call, if the settings ask for that.
pub fn brake_loops(booking: &Booking, request: Readable, row: &Call) -> Result<(), Stop> {
    let Readable { received, transcript, .. } = request;
    let Some(limit) = received.config.settings.budgeting.brake_repeats else { return Ok(()) };
    let (tool, repeats) = budget::repeats_at_end(transcript);
    if repeats < limit.get().max(2) || received.only_counts_tokens() {
        return Ok(());
    }
    Err(refuse(booking, &Refusal::Loop { tool, repeats }, row, received))
}

/// Refuses a paid call while a mistake in `.bursar.toml` hides the budgets that it is under.
pub fn check_repositories(
    booking: &Booking,
    identity: &Identity,
    call: &PreparedCall,
) -> Result<(), Stop> {
    let mut repositories = identity.limiting_repositories.iter().map(|(_, repository)| repository);
    let wrong = repositories.find(|repository| repository.hides_budgets);
    match wrong.and_then(|repository| repository.mistake.clone()) {
        Some(mistake) if call.row.purpose != Purpose::Free => {
            Err(refuse(booking, &Refusal::WrongFile(mistake), &call.row, &call.received))
        }
        _ => Ok(()),
    }
}

/// Refuses a paid call while the team's budgets have never been heard of.
pub fn check_team(booking: &Booking, team: &Team, call: &PreparedCall) -> Result<(), Stop> {
    match team.refusal_for_unknown_budgets(&call.row) {
        Some(refusal) if call.row.purpose != Purpose::Free => {
            Err(refuse(booking, &refusal, &call.row, &call.received))
        }
        _ => Ok(()),
    }
}

/// Gives the call its id, and returns its output limit.
async fn wait_for_hold(
    holds: &Holds,
    limits: &Limits,
    booking: &Booking,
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
    let mut queue_guard: Option<OwnedMutexGuard<()>> = None;
    let mut has_just_come = true;
    let mut has_given_up_on_team = false;
    let mut may_ask_again = is_agents;
    // Kept until the next verdict, so that no round gives back the room that was taken for this call.
    let mut _wish: Option<WishGuard> = None;
    while !is_abandoned() {
        let released = holds.released.notified();
        let permit = limits.preparing.acquire().await;
        let place = Place {
            may_wait: Instant::now() < deadline,
            has_just_come,
            others_behind: queue_guard.as_ref().map(others_behind),
            has_given_up_on_team,
        };
        let verdict = limits.blocking(0, || holds.try_hold(call, place));
        drop(permit);
        _wish = wish_after(&verdict, place, &call.row).map(|wish| holds.team.wish(wish));
        match verdict {
            Verdict::Go { output_limit, .. } => return Ok(output_limit),
            Verdict::Refuse(refusal) if may_ask_again && holds.team.may_have_lifted(&refusal) => {
                may_ask_again = false;
                holds.team.next_round().await;
            }
            Verdict::Refuse(refusal) if is_agents => {
                drop(queue_guard);
                let PreparedCall { row, received, .. } = &*call;
                booking.notifier.warn_before(&refusal, &received.config).await;
                let _permit = limits.preparing.acquire().await;
                return Err(block_in_place(|| refuse(booking, &refusal, row, received)));
            }
            Verdict::Refuse(_) => break,
            Verdict::NeedsLease(_) => {
                let has_failed = holds.team.next_round().await.is_some();
                has_given_up_on_team =
                    has_failed && (!place.may_wait || holds.team.has_lasting_outage());
            }
            Verdict::Wait(_) if has_just_come => {
                has_just_come = false;
                drop(timeout(BOOKING_WAIT, booking.rows.all_booked()).await);
            }
            Verdict::Wait(_) if queue_guard.is_some() => drop(timeout(POLL, released).await),
            Verdict::Wait(account) => {
                queue_guard = timeout_at(deadline, holds.queue(account).lock_owned()).await.ok();
            }
        }
    }
    Err(Stop::NobodyWaits)
}

/// What a call that goes on waiting asks of its team.
fn wish_after(verdict: &Verdict, place: Place, row: &Call) -> Option<Wish> {
    let project = row.caller.team_project.as_ref()?;
    match verdict {
        Verdict::NeedsLease(hold) => {
            Some(Wish::Lease { project: account_name(project), hold: *hold })
        }
        Verdict::Wait(account) if !place.has_just_come => Wish::turn_in(account),
        _ => None,
    }
}

/// Each call in a queue owns it once.
fn others_behind(first: &OwnedMutexGuard<()>) -> usize {
    Arc::strong_count(OwnedMutexGuard::mutex(first)) - 1
}

/// Blocks.
fn refuse(booking: &Booking, refusal: &Refusal, row: &Call, received: &Received) -> Stop {
    let message = refusal.message(&received.config.zone);
    booking.notifier.note_refusal(row, refusal, &message);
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
        "lowered the output limit from {} to {tokens} tokens, which is its share of what the budget still buys",
        call.worst_case.max_output
    );
    call.row.decisions.push(Decision { lever: Lever::Budget, reason });
}
