//! Summaries, for conversations that outgrow clearing: the old turns as a summary, and the recent
//! ones as they are. The user's words and all instructions stay word for word.
//!
//! A model writes the summary beside the agent's call, and a later request adopts it. Where no model
//! can, a digest of files and steps stands in at once, unless that would void bound thinking.

mod adoption;
mod carry;
mod early;
mod job;
mod split;
mod text;

pub use carry::CarryUserWords;

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Slot};
use crate::planner::lever::Lever;
use crate::planner::memory::ReadySummary;
use crate::planner::queries::{THINKING_TURNS, age, context_limit, has_bound_thinking};
use crate::planner::summary_job::Author;
use crate::planner::view::size;
use adoption::Adoption;
use job::{author, new_job, takes_compaction, takes_signed_summary};
use split::Split;

fn is_allowed(draft: &Draft) -> bool {
    let is_wanted = draft.policy.compaction.summaries && !draft.transcript.agent_compacts;
    is_wanted && draft.may_edit_content() && draft.is_under_way()
}

/// Puts a finished summary to use, provided that its turns are still there and it is smaller.
pub struct AdoptReadySummary;

impl LeverPass for AdoptReadySummary {
    fn enabled(&self, draft: &Draft) -> bool {
        is_allowed(draft) && draft.allows(Lever::Summaries)
    }

    fn apply(&self, draft: &mut Draft) {
        let Some((ready, index)) = usable_summary(draft) else { return };
        if !is_time_for(draft, ready, index) {
            return;
        }
        let name = match ready.edit.change {
            Change::SignedSummary(_) => "the provider's signed summary",
            Change::Compacted { .. } => "the provider's compaction",
            _ => "a model's summary",
        };
        let occasion = if ready.is_early { "to save money" } else { "near the context limit" };
        let adoption = Adoption::new(draft, index, ready.edit.clone());
        draft.summary_too_long = !adoption.adopt_if_smaller(draft, &format!("{name}, {occasion}"));
    }
}

/// A summary that has been paid for and can be adopted sooner or later, with the item that it is keyed by.
fn usable_summary<'a>(draft: &Draft<'a>) -> Option<(&'a ReadySummary, usize)> {
    let ready = draft.memory.ready_summary.as_ref()?;
    let index = draft.items().iter().position(|item| item.anchor == ready.edit.place)?;
    let has_same_preamble = ready.preamble == draft.transcript.whole_preamble_digest();
    let is_safe = match ready.edit.change {
        Change::SignedSummary(_) => has_same_preamble && takes_signed_summary(draft),
        Change::Compacted { .. } => takes_compaction(draft),
        _ => !has_bound_thinking(draft),
    };
    let is_news =
        index > draft.view.first_kept() && draft.view.edit(index, Slot::Summary).is_none();
    (is_safe && is_news).then_some((ready, index))
}

fn is_time_for(draft: &Draft, ready: &ReadySummary, index: usize) -> bool {
    // The user's words need a note to be carried in.
    let lacks_note =
        matches!(ready.edit.change, Change::SignedSummary(_)) && draft.note_place().is_none();
    let keeps_enough = age(draft, &draft.items()[index]) + 1 >= THINKING_TURNS;
    // The model takes up a new prompt with all in view that the user may be referring to.
    let disturbs_nothing = keeps_enough && draft.transcript.is_mid_task();
    let is_pressing = !ready.is_early || near_limit(draft).is_some();
    !lacks_note && (is_pressing || disturbs_nothing)
}

/// The context limit, if the prompt has reached four fifths of it.
fn near_limit(draft: &Draft) -> Option<u64> {
    let tokens = draft.provider_tokens(size(draft.blocks()));
    context_limit(draft).filter(|limit| tokens >= limit * 8 / 10)
}

/// Asks for a summary that should pay or as the limit nears. Once that is passed and no model can
/// write one, a digest stands in.
pub struct StartSummary;

impl LeverPass for StartSummary {
    fn enabled(&self, draft: &Draft) -> bool {
        is_allowed(draft) && !draft.has_new_summary()
    }

    fn apply(&self, draft: &mut Draft) {
        let has_one_coming = draft.memory.summary_under_way || usable_summary(draft).is_some();
        let Some(limit) = near_limit(draft) else {
            if !has_one_coming {
                early::ask_if_it_pays(draft);
            }
            return;
        };
        let Some(split) = Split::within(draft, limit).filter(|split| split.frees_enough(draft))
        else {
            return;
        };
        match author(draft, &split, false) {
            Some(_) if has_one_coming => {}
            Some(author) => draft.summary_job = Some(new_job(draft, &split, author)),
            None if needs_digest(draft, &split, limit) => write_digest(draft, &split),
            None => {}
        }
    }
}

fn needs_digest(draft: &Draft, split: &Split, limit: u64) -> bool {
    let is_safe = !has_bound_thinking(draft) && split.is_safe_for(Author::Model);
    let is_past_limit = draft.provider_tokens(size(draft.blocks())) > limit;
    is_past_limit && is_safe && draft.allows(Lever::Summaries)
}

fn write_digest(draft: &mut Draft, split: &Split) {
    let items = draft.items();
    let job = new_job(draft, split, Author::Model);
    let covered = if job.earlier.is_empty() { &items[..split.first_kept] } else { split.old };
    let summary = job.finish(&text::digest(covered), None);
    let adoption = Adoption::new(draft, split.key_item, summary.edit);
    adoption.adopt_if_smaller(draft, "a digest, near the context limit");
}
