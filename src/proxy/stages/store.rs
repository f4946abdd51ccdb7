//! Stores what a plan leaves out and changes, before its request may leave.

use anyhow::Result;

use crate::budget::Verdict;
use crate::ledger::Update;
use crate::planner::{Decision, Lever, Plan};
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
    let reserve = |update: Update| stores.holds.reserve_on_arrival(call, update);
    let verdict = stores.conversations.store(conversation, &plan.new_edits, reserve)?;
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
