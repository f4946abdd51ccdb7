//! Which results, edits and thinking go in one batch.

use std::sync::Arc;

use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Edit};
use crate::planner::queries::{
    THINKING_TURNS, age, is_large, is_spared, provider_spares, read_behind_notice,
};
use crate::planner::view::{View, find_before};
use crate::transcript::{Intent, Item, Kind, ToolClass};

/// The size of what stands in a result's place: the provider's placeholder, and our stub.
const PLACEHOLDER_TOKENS: u64 = 10;
const STUB_TOKENS: u64 = 24;
/// A smaller result is not worth a stub.
const MIN_RESULT_TOKENS: u64 = 150;
/// Each look-back, up to a limit, keeps this many more turns.
const TURNS_PER_LOOK_BACK: u32 = 2;
const MAX_COUNTED_LOOK_BACKS: u32 = 20;

/// Each list holds the indexes of items, in order.
#[derive(Clone, Default)]
pub struct Batch {
    /// The results that get a stub of ours.
    pub stubs: Vec<usize>,
    /// The results, and the calls of edits, that the provider clears.
    pub by_provider: Vec<usize>,
    /// Those among them that the user is asking about, which a note repeats.
    pub asked_about: Vec<usize>,
    pub thinking: Vec<usize>,
}

impl Batch {
    /// Old results, and from a large prompt old thinking. The results `asked_about` are not lost.
    pub fn new(draft: &Draft, keep: u32, asked_about: &[usize]) -> Self {
        let mut batch = Self { thinking: old_thinking(draft), ..Self::default() };
        let results = old_results(draft, keep, asked_about);
        if draft.rules.provider_clears() {
            let is_asked_about = |index: &usize| asked_about.contains(index);
            batch.asked_about = results.iter().copied().filter(is_asked_about).collect();
            batch.by_provider = results;
        } else {
            batch.stubs = results;
        }
        batch
    }

    /// Adds the old edits, whose arguments only the provider can clear.
    pub fn add_edits(&mut self, draft: &Draft, keep: u32) {
        let items = draft.items();
        // The provider clears all of a tool's uses up to one turn, which never moves back.
        let cleared = (0..items.len()).filter(|&index| draft.view.cleared_by_provider(index));
        let reached = cleared.chain(self.by_provider.iter().copied()).max();
        let last_turn = match reached {
            Some(index) if draft.rules.provider_clears() => items[index].turn,
            _ => draft.transcript.turns().saturating_sub(keep),
        };
        let last_turn = last_turn.max(reached.map_or(0, |index| items[index].turn));
        let edits: Vec<usize> = (0..items.len())
            .take_while(|&index| items[index].turn <= last_turn)
            .filter(|&index| is_result_in_view(draft, index) && is_edit(draft, &items[index]))
            .collect();
        // A program that made an edit needs its result exact.
        if edits.iter().any(|&result| items[result].intent() != Intent::Edit) {
            return;
        }
        for result in edits {
            self.by_provider.extend(items[result].call);
            self.by_provider.push(result);
        }
        self.by_provider.sort_unstable();
    }

    pub fn edits(&self, draft: &Draft) -> usize {
        self.by_provider.iter().filter(|&&index| draft.items()[index].kind == Kind::Call).count()
    }

    pub fn results(&self, draft: &Draft) -> usize {
        self.stubs.len() + self.by_provider.len() - 2 * self.edits(draft)
    }

    /// The view with the sizes that the batch would leave. What a note repeats is as large as before.
    pub fn sized_view(&self, draft: &Draft) -> View {
        let items = draft.items();
        let mut view = draft.view.clone();
        let mut remove = |index: usize, change: Change, tokens: u64| {
            let edit = Edit::new(items[index].place, change, tokens);
            view.apply(draft.transcript, index, Arc::new(edit));
        };
        for &index in &self.thinking {
            remove(index, Change::ThinkingCleared, 0);
        }
        for &index in &self.stubs {
            remove(index, Change::Cleared(Default::default()), STUB_TOKENS);
        }
        for &index in &self.by_provider {
            let item = &items[index];
            let is_repeated = self.asked_about.contains(&index) || must_stay(draft, item);
            let tokens = if is_repeated { item.tokens } else { size_after_provider(item) };
            remove(index, Change::ClearedByProvider, tokens);
        }
        view
    }
}

pub fn size_after_provider(item: &Item) -> u64 {
    if item.kind == Kind::Call { item.tokens.min(PLACEHOLDER_TOKENS) } else { PLACEHOLDER_TOKENS }
}

/// Whether the provider is clearing edits already. It then clears the later ones in their turn.
pub fn clears_edits(draft: &Draft) -> bool {
    let is_cleared_call = |(index, item): (usize, &Item)| {
        item.kind == Kind::Call && draft.view.cleared_by_provider(index)
    };
    draft.items().iter().enumerate().any(is_cleared_call)
}

fn is_edit(draft: &Draft, result: &Item) -> bool {
    let is_spared = draft.policy.trim.spare_tools.iter().any(|rule| rule.matches(&result.name));
    ToolClass::of(&result.name) == ToolClass::Fixed(Intent::Edit) && !is_spared
}

/// Only a leading run of thinking may go, since a gap would void all that follows it.
fn old_thinking(draft: &Draft) -> Vec<usize> {
    let is_allowed = draft.policy.compaction.clear_thinking && draft.rules.is_claude_on_messages();
    if !is_allowed || !is_large(draft) {
        return Vec::new();
    }
    let items = draft.items();
    // A tool loop must not lose the thinking that it began with, however long ago that was.
    let newest = items.iter().rfind(|item| item.kind == Kind::Thinking);
    let newest_turn = newest.map_or(0, |item| item.turn);
    let may_go = |item: &Item| {
        let is_old = age(draft, item) >= THINKING_TURNS && item.turn < newest_turn;
        is_old && !item.must_keep
    };
    (0..items.len())
        .filter(|&index| items[index].kind == Kind::Thinking)
        .filter(|&index| !draft.view.removed(index, &items[index]))
        .take_while(|&index| may_go(&items[index]))
        .collect()
}

/// Each time the agent has gone back for something, more recent turns stay.
pub fn turns_to_keep(draft: &Draft) -> u32 {
    let extra = draft.memory.look_backs.min(MAX_COUNTED_LOOK_BACKS) * TURNS_PER_LOOK_BACK;
    draft.policy.compaction.keep_turns.saturating_add(extra).max(1)
}

fn file_name<'a>(item: &'a Item) -> Option<&'a str> {
    item.action.as_ref()?.subject.rsplit('/').next()
}

/// The indexes, in order, of the results to clear if the last `keep` turns stay.
fn old_results(draft: &Draft, keep: u32, asked_about: &[usize]) -> Vec<usize> {
    let items = draft.items();
    let recent = items.iter().rev().take_while(|item| age(draft, item) < keep);
    let being_edited: Vec<&str> =
        recent.filter(|item| item.intent() == Intent::Edit).filter_map(file_name).collect();
    let is_due = |item: &Item| {
        let age = age(draft, item);
        // Agents go back to files far more often than to logs and searches. The provider cannot tell them apart.
        if draft.rules.provider_clears() {
            age >= keep
        } else if item.may_show_file() {
            age >= keep && !file_name(item).is_some_and(|name| being_edited.contains(&name))
        } else {
            age >= keep.div_ceil(2)
        }
    };
    let mut batch: Vec<usize> = (0..items.len())
        .filter(|&index| is_result_in_view(draft, index))
        .filter(|&index| is_due(&items[index]) && may_clear(draft, index))
        .filter(|index| draft.rules.provider_clears() || !asked_about.contains(index))
        .collect();
    keep_what_is_pointed_to(draft, &mut batch, keep);
    batch
}

fn is_result_in_view(draft: &Draft, index: usize) -> bool {
    let item = &draft.items()[index];
    item.kind == Kind::Result && !draft.view.removed(index, item)
}

/// Whether a result could be cleared once it is old.
fn may_clear(draft: &Draft, index: usize) -> bool {
    let item = &draft.items()[index];
    let has_way_back = draft.way_back.is_some() || item.changes_nothing();
    if item.call.is_none() || !has_way_back {
        return false;
    }
    if draft.rules.provider_clears() {
        return !item.sent_as_text && !provider_spares(item, &draft.policy.trim.spare_tools);
    }
    let grows_old = !matches!(item.intent(), Intent::Data | Intent::Edit | Intent::Keep);
    let is_worth_a_stub = !item.must_keep && draft.view.tokens(index) > MIN_RESULT_TOKENS;
    grows_old && is_worth_a_stub && !must_stay(draft, item)
}

pub fn must_stay(draft: &Draft, result: &Item) -> bool {
    result.reads_instructions() || is_spared(draft, result)
}

/// A copy stays for as long as a pointer of ours, or a notice of the agent's, points to it.
fn keep_what_is_pointed_to(draft: &Draft, batch: &mut Vec<usize>, keep: u32) {
    let items = draft.items();
    for index in (0..items.len()).rev().filter(|&index| is_result_in_view(draft, index)) {
        let our_pointer = draft.view.pointer_target(index);
        let copy = match our_pointer {
            Some(place) => find_before(draft.transcript, index, place),
            None => read_behind_notice(draft.transcript, index),
        };
        let Some(copy) = copy else { continue };
        let Ok(copy_position) = batch.binary_search(&copy) else { continue };
        let pointer_position = batch.partition_point(|&other| other < index);
        let pointer_goes_too = batch.get(pointer_position) == Some(&index);
        if pointer_goes_too {
            continue;
        }
        if draft.rules.provider_clears() {
            // The provider clears all up to a turn, so the batch must end before the copy's.
            batch.retain(|&other| items[other].turn < items[copy].turn);
        } else if our_pointer.is_some() && age(draft, &items[index]) >= keep {
            batch.insert(pointer_position, index);
        } else {
            batch.remove(copy_position);
        }
    }
}
