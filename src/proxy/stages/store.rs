//! Stores what a plan leaves out and changes, before its request may leave.

use anyhow::Result;

use crate::budget::Verdict;
use crate::ledger::{LockWait, Update};
use crate::planner::{Decision, Lever, Memory, Plan, Slot};
use crate::proxy::call::{NewEdits, PendingSummary, Planned, PreparedCall};
use crate::proxy::state::conversations::{Conversation, Conversations};
use crate::proxy::state::holds::Holds;
use crate::proxy::state::originals::OriginalStore;
use crate::proxy::state::pauses::Pauses;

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
            note_summaries(&mut conversation.state.memory, &planning.plan);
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
    let reserve = |update: Update| stores.holds.reserve(call, Some(update), true, LockWait::Brief);
    let verdict = stores.conversations.store(conversation, &plan.new_edits, reserve)?;
    call.row.decisions.splice(..0, std::mem::take(&mut conversation.untold));
    if let Verdict::Go(output) = verdict {
        call.granted_output_limit = Some(output);
    } else {
        // A budget may refuse this call, and then the next one tells of its edits.
        let is_of_edit = |decision: &&Decision| Lever::SAVING.contains(&decision.lever);
        conversation.untold = call.row.decisions.iter().filter(is_of_edit).cloned().collect();
    }
    Ok(())
}

/// A ready summary is dropped once it has been adopted, found too long, or overtaken by the next.
fn note_summaries(memory: &mut Memory, plan: &Plan) {
    memory.summary_failed |= plan.summary_too_long;
    let has_new_summary = plan.new_edits.iter().any(|edit| edit.slot() == Slot::Summary);
    let is_done_with = has_new_summary || plan.summary_too_long || plan.summary_job.is_some();
    if is_done_with {
        memory.ready_summary = None;
    }
}
