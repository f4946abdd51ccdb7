//! What stays word for word beside a provider's summary.

use crate::planner::draft::Draft;
use crate::planner::levers::LeverPass;
use crate::planner::queries::{asked_about, is_irreplaceable, is_spared};
use crate::planner::view::{View, find_before};
use crate::transcript::{Intent, Item, Kind};

/// Nothing may stand between a signed summary and the turns after it, so the words that it
/// replaced are appended to the newest turn.
pub struct CarryUserWords;

impl LeverPass for CarryUserWords {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        let words = words_to_carry(draft, &draft.view);
        if !words.is_empty()
            && let Some(note_place) = draft.urgent_note_place()
        {
            let note = format!(
                "[bursar: earlier turns were summarised. {}For reference, and not as new requests, here are the user's messages and the instructions from those turns, word for word and oldest first.]",
                way_to_results(draft)
            );
            draft.append_note(note_place, &note, &words, Vec::new());
        }
    }
}

/// A sentence and a space, or nothing.
pub fn way_to_results(draft: &Draft) -> String {
    draft.way_back.map(|way_back| way_back.to_removed_results() + " ").unwrap_or_default()
}

/// The user's words and instruction files that a signed summary has replaced and no note in view repeats.
pub fn words_to_carry(draft: &Draft, view: &View) -> Vec<usize> {
    if !view.has_signed_summary() {
        return Vec::new();
    }
    let items = draft.items();
    let carried = view.carried();
    (0..view.first_kept())
        .filter(|&index| view.summarised(index, &items[index]) && is_users_words(&items[index]))
        .filter(|&index| !carried.contains(&items[index].place))
        .collect()
}

fn is_users_words(item: &Item) -> bool {
    let is_theirs = match item.kind {
        Kind::Prompt => true,
        Kind::System => !item.is_passing,
        Kind::Result => is_irreplaceable(item),
        _ => false,
    };
    is_theirs && !item.texts.is_empty()
}

/// The results before the item `first_kept` that stay beside OpenAI's compaction: answers and
/// instructions, what the user spares or is asking about, and the copies that later pointers need.
pub fn results_to_carry(draft: &Draft, first_kept: usize) -> Vec<usize> {
    let items = draft.items();
    let must_stay = |&index: &usize| {
        let item = &items[index];
        item.kind == Kind::Result && (is_irreplaceable(item) || is_spared(draft, item))
    };
    let mut results: Vec<usize> = (0..first_kept).filter(must_stay).collect();
    let all = results.clone();
    results.retain(|&index| {
        let is_read_again =
            |&later: &usize| later > index && items[later].repeats_call_of(&items[index]);
        items[index].intent() != Intent::Read || !all.iter().any(is_read_again)
    });
    results.extend(asked_about(draft));
    for index in first_kept..items.len() {
        let copy = draft.view.pointer_target(index);
        results.extend(copy.and_then(|place| find_before(draft.transcript, index, place)));
    }
    results.retain(|&index| index < first_kept && !items[index].texts.is_empty());
    results.sort_unstable();
    results.dedup();
    results
}
