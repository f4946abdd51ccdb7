//! Stores what a plan leaves out and changes, before its request may leave.
//!
//! Most requests change nothing new. Unless a budget needs its hold, such a one leaves with a line in the
//! journal, and the ledger catches up while the provider thinks.

use std::time::Duration;

use anyhow::Result;

use crate::budget::Verdict;
use crate::ledger::Update;
use crate::planner::{Decision, Lever, Plan};
use crate::proxy::call::{NewEdits, PendingSummary, Planned, PreparedCall};
use crate::proxy::net::limits::Limits;
use crate::proxy::state::conversations::{Conversation, Conversations, SharedConversation};
use crate::proxy::state::holds::Holds;
use crate::proxy::state::originals::OriginalStore;
use crate::proxy::state::pauses::Pauses;

/// The time that a request gets to leave before the ledger catches up.
const HEAD_START: Duration = Duration::from_millis(2);

/// What storing a plan writes to.
#[derive(Clone, Copy)]
pub struct Stores<'a> {
    pub conversations: &'a Conversations,
    pub originals: &'a OriginalStore,
    pub holds: &'a Holds,
    pub pauses: &'a Pauses,
}

/// Returns the call, and the summary to have written beside it.
pub fn run(stores: Stores, planned: Planned) -> Result<(PreparedCall, Option<PendingSummary>)> {
    let Planned { mut call, mut conversation, new_edits, summary } = planned;
    // A count of tokens leaves its conversation as it was.
    let Some(planning) = call.planning.clone() else { return Ok((call, None)) };
    stores.conversations.remember(&conversation.head, &planning.conversation);
    stores.pauses.end(conversation.head.id);
    match new_edits {
        NewEdits::All => {
            write(stores, &mut conversation, &planning.plan, &mut call)?;
            // Its revision has changed.
            stores.conversations.remember(&conversation.head, &planning.conversation);
            let plan = &planning.plan;
            let memory = &mut conversation.state.memory;
            memory.note_summaries(plan.is_done_with_summary(), plan.summary_too_long);
        }
        NewEdits::Lossless => conversation.keep_unsaved(&planning.plan.new_edits),
    }
    if summary.is_some() {
        conversation.state.memory.summary_under_way = true;
    }
    Ok((call, summary))
}

/// The edits share one transaction with the call's first try for a hold.
fn write(
    stores: Stores,
    conversation: &mut Conversation,
    plan: &Plan,
    call: &mut PreparedCall,
) -> Result<()> {
    stores.originals.store(&plan.originals, &call.received.config.settings.storage)?;
    let leaves_at_once = !call.asks_for_flex && plan.shared_prefixes.is_empty();
    let may_leave_first = leaves_at_once && conversation.has_only_wholes_with(&plan.new_edits);
    let verdict = if may_leave_first && let Some(verdict) = stores.holds.pass_without_budget(call) {
        conversation.keep_unsaved(&plan.new_edits);
        call.is_stored_late = true;
        verdict
    } else {
        let reserve = |update: Update| stores.holds.reserve_on_arrival(call, update);
        stores.conversations.store(conversation, &plan.new_edits, reserve)?
    };
    call.row.decisions.splice(..0, std::mem::take(&mut conversation.untold));
    call.row.decisions.extend(conversation.news.take());
    if let Verdict::Go { output_limit, .. } = verdict {
        call.granted_output_limit = Some(output_limit);
    } else {
        // A budget may refuse this call, and then the next one tells of its edits.
        let is_of_edit = |decision: &&Decision| Lever::SAVING.contains(&decision.lever);
        conversation.untold = call.row.decisions.iter().filter(is_of_edit).cloned().collect();
    }
    Ok(())
}

/// Waits for the head of the call's answer. By then the ledger has all of the call.
pub async fn catch_up_during<T>(
    stores: Stores<'_>,
    limits: &Limits,
    call: &PreparedCall,
    head: impl Future<Output = T>,
) -> T {
    let Some(planning) = call.planning.as_ref().filter(|_| call.is_stored_late) else {
        return head.await;
    };
    let mut head = std::pin::pin!(head);
    let early = tokio::select! {
        biased;
        outcome = &mut head => Some(outcome),
        () = head_start() => None,
    };
    limits.blocking(0, || catch_up(stores, &planning.conversation, call));
    match early {
        Some(outcome) => outcome,
        None => head.await,
    }
}

/// To set a timer wakes another thread, so the request is written first.
async fn head_start() {
    tokio::task::yield_now().await;
    tokio::time::sleep(HEAD_START).await;
}

/// If this fails, the journal has the call, and the conversation's next request stores the rest.
fn catch_up(stores: Stores, shared: &SharedConversation, call: &PreparedCall) {
    let mut conversation = shared.lock();
    let note = |update: Update| stores.holds.note_under_way(call, update);
    match stores.conversations.store(&mut conversation, &[], note) {
        Ok(()) => stores.conversations.remember(&conversation.head, shared),
        Err(error) => tracing::warn!("this call will be booked later: {error:#}"),
    }
}
