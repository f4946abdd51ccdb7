//! Turns a read or search that equals one still in view into a pointer to it.

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::Change;
use crate::planner::lever::Lever;
use crate::planner::queries::{fresh_results, is_spared, same_call, same_output};
use crate::planner::recall::Original;
use crate::planner::view::find_before;
use crate::pricing::estimate::rough_tokens;
use crate::transcript::{FRAMING_TOKENS, Intent};

/// A pointer to less than this would save nothing worth the detour.
const MIN_REPEAT_TOKENS: u64 = 250;

pub struct PointToCopies;

impl LeverPass for PointToCopies {
    fn enabled(&self, draft: &Draft) -> bool {
        let is_wanted = draft.policy.compaction.repeats && draft.allows(Lever::Repeats);
        // We cannot tell what the provider clears at the agent's request.
        is_wanted && draft.may_edit_content() && !draft.transcript.agent_compacts
    }

    fn apply(&self, draft: &mut Draft) {
        for index in fresh_results(draft) {
            if let Some(copy) = copy_in_view(draft, index) {
                point_to(draft, index, copy);
            }
        }
    }
}

/// Gives a result's text back once the copy that stood for it is out of view.
pub struct KeepPointersTrue;

impl LeverPass for KeepPointersTrue {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        let items = draft.items();
        let mut dangling: Vec<usize> =
            (0..items.len()).filter(|&index| dangles(draft, index)).collect();
        if dangling.is_empty() {
            return;
        }
        // A summary of our own rewrites all that follows it anyway.
        if draft.has_new_summary() && matches!(draft.view.summary(), Some(Change::Summary(_))) {
            for index in dangling {
                draft.edit(index, Change::Whole, items[index].tokens);
            }
            return;
        }
        let carried = draft.view.carried();
        dangling.retain(|&index| !carried.contains(&items[index].place));
        if !dangling.is_empty()
            && let Some(note_place) = draft.urgent_note_place()
        {
            let note =
                "[bursar: results said to be still above may be gone, so here they are again.]";
            draft.append_note(note_place, note, &dangling, Vec::new());
        }
    }
}

/// Whether the item is a pointer in view, whose copy may not be.
fn dangles(draft: &Draft, index: usize) -> bool {
    let Draft { transcript, view, .. } = draft;
    let Some(place) = view.pointer_target(index) else { return false };
    let Some(copy) = find_before(transcript, index, place) else { return false };
    let may_be_gone = transcript.agent_clears || view.removed(copy, &transcript.items[copy]);
    let is_still_above = view.is_compacted() && view.is_carried(&transcript.items[copy]);
    may_be_gone && !is_still_above && !view.removed(index, &transcript.items[index])
}

/// The last result of the same call, if a pointer to it can stand for this one.
fn copy_in_view(draft: &Draft, index: usize) -> Option<usize> {
    let item = &draft.items()[index];
    let is_lookup = matches!(item.intent(), Intent::Read | Intent::Search | Intent::List);
    let stays_whole = item.must_keep || item.failed || is_spared(draft, item);
    let is_worth_a_pointer = is_lookup && !stays_whole && item.tokens >= MIN_REPEAT_TOKENS;
    if !is_worth_a_pointer {
        return None;
    }
    let latest = same_call(draft.transcript, index).next()?;
    let earlier = &draft.items()[latest];
    let is_copy = draft.view.intact(latest, earlier) && same_output(item, earlier);
    is_copy.then_some(latest)
}

fn point_to(draft: &mut Draft, index: usize, copy: usize) {
    let item = &draft.items()[index];
    let copy = &draft.items()[copy];
    let reason = format!(
        "pointed to the earlier copy of {} {}, in place of {} tokens",
        item.name,
        item.subject(),
        draft.provider_tokens(item.tokens)
    );
    draft.explain(Lever::Repeats, reason);
    let way_back = match draft.way_back {
        _ if item.changes_nothing() => " Repeating the call once more returns it in full.".into(),
        Some(way_back) => {
            format!(" To see it again, {}.", way_back.call(&Original::id_of(&item.text())))
        }
        None => String::new(),
    };
    let text = format!(
        "[bursar: identical to the result of the same call {} turns ago, which is still above.{way_back}]",
        item.turn - copy.turn
    );
    let tokens = rough_tokens(text.as_bytes()) + FRAMING_TOKENS;
    draft.edit(index, Change::Pointer { text, copy: copy.place }, tokens);
}
