//! Gives the agent all of what it goes back for, and has that call charged against the saving.
//!
//! These passes run in every mode, since the removal may stem from an earlier one.

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Slot};
use crate::planner::lever::Lever;
use crate::planner::queries::{fresh_results, read_behind_notice, same_call, same_output};
use crate::planner::recall::{Answer, answer};
use crate::pricing::estimate::rough_tokens;
use crate::secrets::{SecretsMode, describe_finding};
use crate::transcript::{FRAMING_TOKENS, Intent, Kind, Recalls};

/// Answers a call that names one of our paths. Only the model's own call counts, never a result's text.
pub struct AnswerRecalls;

impl LeverPass for AnswerRecalls {
    fn enabled(&self, draft: &Draft) -> bool {
        !draft.policy.cannot_store
    }

    fn apply(&self, draft: &mut Draft) {
        for index in fresh_results(draft) {
            let item = &draft.items()[index];
            if let Some(action) = item.action.as_ref().filter(|_| item.is_recall()) {
                answer_recalls(draft, index, &action.recalls);
            }
        }
    }
}

fn answer_recalls(draft: &mut Draft, index: usize, recalls: &Recalls) {
    let items = draft.items();
    let keeps_result = recalls.does_more;
    let mut tokens = if keeps_result { items[index].tokens } else { FRAMING_TOKENS };
    let mut excerpts = Vec::new();
    for recall in &recalls.list {
        let Answer { excerpt, text, result, secrets } =
            answer(recall, &items[..index], &draft.view, draft.policy);
        tokens += rough_tokens(text.as_bytes());
        excerpts.push(excerpt);
        let what = result.map_or("removed output".into(), |result| {
            let part = if items[result].kind == Kind::Call { "arguments" } else { "output" };
            format!("the {part} of {} {}", items[result].name, items[result].subject())
        });
        if !secrets.is_empty() {
            let is_replaced = draft.policy.secrets.mode == SecretsMode::Replace;
            draft.explain(Lever::Secrets, describe_finding(&secrets, &what, is_replaced));
        }
        let lever = result
            .map_or_else(|| hiding_lever(draft, index), |result| lever_that_hid(draft, result));
        let reason = format!("the agent recalled {what}; this call is charged against the saving");
        charge(draft, lever, reason);
    }
    draft.edit(index, Change::Recalled { excerpts, keeps_result }, tokens);
}

/// An agent that asks again for what it was not shown gets it whole.
pub struct NoticeLookBacks;

impl LeverPass for NoticeLookBacks {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        for index in fresh_results(draft) {
            let item = &draft.items()[index];
            let opens_original = item.action.as_ref().is_some_and(|action| action.opens_original);
            if !opens_original && !asks_again(draft, index) {
                continue;
            }
            if opens_original || only_went_back(draft, index) {
                let reason = format!(
                    "the agent went back for {} {}; this call is charged against the saving",
                    item.name,
                    item.subject()
                );
                charge(draft, hiding_lever(draft, index), reason);
            }
            draft.edit(index, Change::Whole, item.tokens);
        }
    }
}

/// Puts a removed read back behind the agent's "file unchanged" notice that points to it.
pub struct RestoreReads;

impl LeverPass for RestoreReads {
    fn enabled(&self, draft: &Draft) -> bool {
        !draft.policy.cannot_store
    }

    fn apply(&self, draft: &mut Draft) {
        let items = draft.items();
        for notice in draft.fresh.clone() {
            if let Some(read) = read_behind_notice(draft.transcript, notice)
                && draft.view.removed(read, &items[read])
            {
                let reason = "the agent pointed to a cleared read, which was put back".to_owned();
                charge(draft, lever_that_hid(draft, read), reason);
                let tokens = items[notice].tokens + items[read].tokens;
                draft.edit(notice, Change::Restored { read: items[read].place }, tokens);
            }
        }
    }
}

fn charge(draft: &mut Draft, lever: Lever, reason: String) {
    draft.looks_back = Some(lever);
    draft.explain(Lever::LookBacks, reason);
}

/// The lever that a look-back is put down to. A saved copy is taken to be of the latest text hidden.
fn hiding_lever(draft: &Draft, look_back: usize) -> Lever {
    let mut candidates = same_call(draft.transcript, look_back).chain((0..look_back).rev());
    let hidden = candidates.find(|&index| is_partly_hidden(draft, index));
    hidden.map_or(Lever::Trimming, |index| lever_that_hid(draft, index))
}

fn lever_that_hid(draft: &Draft, index: usize) -> Lever {
    if draft.view.summarised(index, &draft.items()[index]) {
        Lever::Summaries
    } else if draft.view.edit(index, Slot::Removal).is_some() {
        Lever::Clearing
    } else if draft.view.pointer_target(index).is_some() {
        Lever::Repeats
    } else {
        Lever::Trimming
    }
}

fn is_partly_hidden(draft: &Draft, index: usize) -> bool {
    !draft.view.intact(index, &draft.items()[index])
}

/// Whether a result repeats a call whose earlier output the model cannot see in full.
fn asks_again(draft: &Draft, index: usize) -> bool {
    let items = draft.items();
    let mut earlier_results = same_call(draft.transcript, index);
    let Some(hidden) = earlier_results.find(|&earlier| is_partly_hidden(draft, earlier)) else {
        return false;
    };
    if same_output(&items[index], &items[hidden]) {
        return true;
    }
    // With another outcome, a command is new work if an edit came between or its last run is long past.
    let mut calls_between = items[hidden..index].iter().filter(|item| item.kind == Kind::Call);
    let was_edited = calls_between.any(|call| call.intent() == Intent::Edit);
    let was_cleared = draft.view.edit(hidden, Slot::Removal).is_some();
    !was_edited && !was_cleared
}

/// Whether the repeat would not have been made without Bursar: it follows the hidden result at
/// once, or it tells nothing new.
fn only_went_back(draft: &Draft, index: usize) -> bool {
    let Some(latest) = same_call(draft.transcript, index).next() else { return false };
    let item = &draft.items()[index];
    let earlier = &draft.items()[latest];
    let follows_at_once = item.turn == earlier.turn + 1;
    is_partly_hidden(draft, latest) && (follows_at_once || same_output(item, earlier))
}
