//! Clears old tool output, in rare and deep batches.
//!
//! We write a stub in each result's place. Where the model binds its thinking to the history, the
//! provider clears instead, and a note tells the way back.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::LeverPass;
use crate::money::Money;
use crate::planner::cache::{miss, placement};
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Edit, Recipe, Slot};
use crate::planner::lever::Lever;
use crate::planner::policy::Mode;
use crate::planner::queries::{
    context_limit, has_bound_thinking, is_spared, provider_spares, read_behind_notice,
};
use crate::planner::recall::{WayBack, path_of};
use crate::planner::view::{Block, View, find_before, size};
use crate::pricing::Tokens;
use crate::pricing::estimate::rough_tokens;
use crate::transcript::{FRAMING_TOKENS, Intent, Item, Kind};

/// The size of what stands in a result's place: the provider's placeholder, and our stub.
const PLACEHOLDER_TOKENS: u64 = 10;
const STUB_TOKENS: u64 = 24;
/// The provider's clearing leaves the request body as large as ever. Past this size we stop, so that
/// reported usage grows again and the agent compacts before it meets the 32 MB limit.
const MAX_BODY_BYTES: usize = 16 << 20;
/// A smaller result is not worth a stub.
const MIN_RESULT_TOKENS: u64 = 150;
/// A batch must remove this much, and a twentieth of the prompt.
const MIN_BATCH_TOKENS: u64 = 2000;
/// A warm cache is rewritten once carrying the batch has cost this many times the rewrite.
const CARRY_TO_REWRITE: f64 = 2.0;
/// In mid-task the agent may well go back for the batch, which is priced as this many calls of carrying it.
const LOOK_BACK_CALLS: f64 = 10.0;
/// Two misses show that the provider's clearing fails, and putting the results back costs a third.
const REWRITES_ON_FAILURE: f64 = 3.0;
/// Each look-back, up to a limit, keeps this many more turns.
const TURNS_PER_LOOK_BACK: u32 = 2;
const MAX_COUNTED_LOOK_BACKS: u32 = 20;
/// The turns that stay even under a ceiling.
const FEWEST_TURNS: u32 = 2;
/// A stub keeps declarations up to this share of the text.
const DECLARATIONS_PERCENT: usize = 15;
const MAX_DECLARATION_BYTES: usize = 300;

/// After a rewind, what follows the model's last turn must be there to be read.
pub struct ReturnNewest;

impl LeverPass for ReturnNewest {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        for index in draft.transcript.newest_start()..draft.items().len() {
            if draft.view.edit(index, Slot::Removal).is_some() {
                draft.edit(index, Change::Returned, 0);
            }
        }
    }
}

/// Takes back the clearing of a conversation in which it does not work.
pub struct ReturnAll;

impl LeverPass for ReturnAll {
    fn enabled(&self, draft: &Draft) -> bool {
        draft.rules.refuses_clearing || draft.memory.stopped.contains(&Lever::Clearing)
    }

    fn apply(&self, draft: &mut Draft) {
        let does_harm = |&index: &usize| match draft.view.change(index, Slot::Removal) {
            Some(Change::ClearedByProvider) => true,
            Some(Change::Cleared(_)) => draft.memory.stubs_void_thinking,
            _ => false,
        };
        let results: Vec<usize> = (0..draft.items().len()).filter(does_harm).collect();
        if !results.is_empty() {
            let reason = format!("put {} results back, as clearing fails here", results.len());
            draft.explain(Lever::Clearing, reason);
        }
        for index in results {
            draft.edit(index, Change::Returned, 0);
        }
    }
}

/// The provider cannot spare single results, so a note repeats those among them that must stay.
/// A rewind or a summary may take that note away, and then another follows.
pub struct CarrySpared;

impl LeverPass for CarrySpared {
    fn enabled(&self, _: &Draft) -> bool {
        true
    }

    fn apply(&self, draft: &mut Draft) {
        let items = draft.items();
        let carried = draft.view.carried();
        let missing: Vec<usize> = (draft.view.first_kept()..items.len())
            .filter(|&index| draft.view.cleared_by_provider(index))
            .filter(|&index| must_stay(draft, &items[index]))
            .filter(|&index| !carried.contains(&items[index].place))
            .collect();
        if !missing.is_empty()
            && let Some(note_place) = draft.urgent_note_place()
        {
            let name = |&index: &usize| format!("{} {}", items[index].name, items[index].subject());
            let names: Vec<String> = missing.iter().map(name).collect();
            let note = format!(
                "[bursar: these older results are never cleared, and follow in this order: {}.]",
                names.join("; ")
            );
            draft.append_note(note_place, &note, &missing, Vec::new());
        }
    }
}

pub struct ClearOldResults;

impl LeverPass for ClearOldResults {
    fn enabled(&self, draft: &Draft) -> bool {
        let can_tell_way_back = !draft.rules.provider_clears() || draft.note_place().is_some();
        draft.may_edit_content() && is_allowed(draft) && can_tell_way_back
    }

    fn apply(&self, draft: &mut Draft) {
        // A few long conversations make up the mean, so only half of it is counted on.
        let calls_left = draft.record.habits.calls_left(draft.transcript.turns()) / 2.0;
        let Some((offer, occasion)) = choose_offer(draft, calls_left) else { return };
        if offer.removed < MIN_BATCH_TOKENS.max(size(draft.blocks()) / 20) {
            return;
        }
        let Offer { batch, removed, rewrite, per_call, look_backs, .. } = offer;
        let reason = format!(
            "cleared {} old results ({} tokens), as {occasion}: {rewrite} now and {look_backs} for look-backs, against {per_call} on each of about {calls_left:.0} more calls",
            batch.len(),
            draft.provider_tokens(removed),
        );
        draft.explain(Lever::Clearing, reason);
        if draft.rules.provider_clears() {
            ask_provider(draft, &batch);
        } else {
            write_stubs(draft, &batch);
        }
    }
}

/// The rough tokens that a cold cache would let us clear.
pub fn clearable_tokens(draft: &Draft) -> u64 {
    if !is_allowed(draft) {
        return 0;
    }
    batch(draft, turns_to_keep(draft)).iter().map(|&index| gain(draft, index)).sum()
}

fn is_allowed(draft: &Draft) -> bool {
    let is_wanted = draft.policy.mode == Mode::Full
        && draft.policy.compaction.clearing
        && draft.allows(Lever::Clearing)
        && !draft.transcript.agent_compacts;
    if !is_wanted {
        return false;
    }
    if !draft.rules.provider_clears() {
        return !has_bound_thinking(draft);
    }
    let would_be_lost = |item: &Item| {
        let cannot_be_had_again = item.kind == Kind::Result && item.intent() == Intent::Keep;
        cannot_be_had_again && !provider_spares(item, &[])
    };
    draft.transcript.body_bytes < MAX_BODY_BYTES && !draft.items().iter().any(would_be_lost)
}

// Which results go.

/// Each time the agent has gone back for something, more recent turns stay.
fn turns_to_keep(draft: &Draft) -> u32 {
    let extra = draft.memory.look_backs.min(MAX_COUNTED_LOOK_BACKS) * TURNS_PER_LOOK_BACK;
    draft.policy.compaction.keep_turns.saturating_add(extra).max(1)
}

/// How many turns ago the item came.
fn age(draft: &Draft, item: &Item) -> u32 {
    draft.transcript.turns() - item.turn
}

fn file_name<'a>(item: &'a Item) -> Option<&'a str> {
    item.action.as_ref()?.subject.rsplit('/').next()
}

/// The indexes, in order, of the results to clear if the last `keep` turns stay.
fn batch(draft: &Draft, keep: u32) -> Vec<usize> {
    let items = draft.items();
    let recent = items.iter().rev().take_while(|item| age(draft, item) < keep);
    let being_edited: Vec<&str> =
        recent.filter(|item| item.intent() == Intent::Edit).filter_map(file_name).collect();
    let is_due = |item: &Item| {
        let age = age(draft, item);
        // Agents go back to files far more often than to logs and searches. The provider cannot tell them apart.
        if draft.rules.provider_clears() {
            age >= keep
        } else if matches!(item.intent(), Intent::Read | Intent::Diff | Intent::Unclear) {
            age >= keep && !file_name(item).is_some_and(|name| being_edited.contains(&name))
        } else {
            age >= keep.div_ceil(2)
        }
    };
    let mut batch: Vec<usize> = (0..items.len())
        .filter(|&index| is_result_in_view(draft, index))
        .filter(|&index| is_due(&items[index]) && may_clear(draft, index))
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

fn must_stay(draft: &Draft, result: &Item) -> bool {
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

// Whether it pays.

/// One way to clear, in rough tokens and in money.
struct Offer {
    batch: Vec<usize>,
    removed: u64,
    prompt_after: u64,
    /// What this request would cost more; negative when the cache is cold.
    rewrite: Money,
    /// What each later request would cost less.
    per_call: Money,
    /// An allowance for the agent going back for some of it.
    look_backs: Money,
    /// What the batch has cost to carry since it grew old.
    carried: Money,
}

/// The offer to take, with the occasion for it in words.
fn choose_offer(draft: &Draft, calls_left: f64) -> Option<(Offer, &'static str)> {
    let limit = context_limit(draft);
    let is_near_limit =
        |rough: u64| limit.is_some_and(|limit| draft.provider_tokens(rough) > limit * 9 / 10);
    let mut keep = turns_to_keep(draft);
    let mut offer = price_batch(draft, keep);
    if is_near_limit(size(draft.blocks())) && draft.is_under_way() {
        // Fewer turns stay until the prompt has room to grow by a quarter.
        while is_near_limit(offer.prompt_after * 5 / 4) && keep > FEWEST_TURNS {
            keep = (keep / 2).max(FEWEST_TURNS);
            offer = price_batch(draft, keep);
        }
        return Some((offer, "the context is near its limit"));
    }
    let occasion = occasion_to_profit(draft, &offer, calls_left)?;
    Some((offer, occasion))
}

fn occasion_to_profit(draft: &Draft, offer: &Offer, calls_left: f64) -> Option<&'static str> {
    // With no earlier call seen, we cannot know what the provider has cached.
    let knows_cache = draft.memory.previous.is_some() && !miss::may_be_false(draft);
    if !knows_cache || miss::may_be_undone(draft) {
        return None;
    }
    let price = offer.rewrite + offer.look_backs;
    let should_pay = draft.is_under_way() && offer.per_call.times(calls_left) > price;
    if !should_pay || at_risk(draft, offer) > draft.memory.stake().max(Money::ZERO) {
        return None;
    }
    if avoids_dearer_tier(draft, offer) {
        return Some("a dearer price tier is near");
    }
    if price <= Money::ZERO {
        let is_cold = draft.memory.cache.last_entry(draft.blocks(), 0, draft.now).is_none();
        let occasion =
            if is_cold { "the cache is cold anyway" } else { "even this call then costs less" };
        return Some(occasion);
    }
    // Waiting until carrying has cost more than clearing makes the batches rare and deep.
    let has_waited_enough = offer.carried >= price.times(CARRY_TO_REWRITE);
    has_waited_enough.then_some("carrying them has cost more than a rewrite")
}

/// What is lost if the conversation ends now or, in a trial, if the provider's clearing fails again.
fn at_risk(draft: &Draft, offer: &Offer) -> Money {
    if !draft.rules.provider_clears() || !draft.record.is_on_trial(Lever::Clearing) {
        return offer.rewrite;
    }
    let rewritten = Tokens { cache_write: offer.prompt_after, ..Tokens::default() };
    offer.rewrite.max(Money::ZERO) + draft.cost(rewritten).times(REWRITES_ON_FAILURE)
}

/// A little room for growth, so that a price tier is avoided before it is reached.
fn with_growth(tokens: u64) -> u64 {
    tokens * 21 / 20
}

fn avoids_dearer_tier(draft: &Draft, offer: &Offer) -> bool {
    let Some(tier) = draft.rules.price.long_context else { return false };
    let reaches_tier = |rough: u64| with_growth(draft.provider_tokens(rough)) > tier.above;
    reaches_tier(size(draft.blocks())) && !reaches_tier(offer.prompt_after)
}

/// What a note repeats takes as much room as before.
fn cleared_size(draft: &Draft, index: usize) -> u64 {
    let item = &draft.items()[index];
    if !draft.rules.provider_clears() {
        STUB_TOKENS
    } else if is_spared(draft, item) {
        item.tokens
    } else {
        PLACEHOLDER_TOKENS
    }
}

/// The rough tokens that clearing a result removes.
fn gain(draft: &Draft, index: usize) -> u64 {
    draft.view.tokens(index).saturating_sub(cleared_size(draft, index))
}

fn price_batch(draft: &Draft, keep: u32) -> Offer {
    let batch = batch(draft, keep);
    let mut view = draft.view.clone();
    let mut overdue_token_turns = 0;
    for &index in &batch {
        let item = &draft.items()[index];
        // Only its size matters here, so one kind of removal stands for both.
        let change = Change::ClearedByProvider;
        let edit = Edit { place: item.place, change, tokens: cleared_size(draft, index) };
        view.apply(draft.transcript, index, Arc::new(edit));
        let overdue_turns = age(draft, item).saturating_sub(keep);
        overdue_token_turns += gain(draft, index) * u64::from(overdue_turns);
    }
    let before = draft.blocks();
    let after = view.blocks(draft.transcript);
    let removed = size(before).saturating_sub(size(&after));

    let read_cost = |tokens: u64| draft.cost(Tokens { cache_read: tokens, ..Tokens::default() });
    let per_call = read_cost(with_growth(size(before))) - read_cost(with_growth(size(&after)));
    let look_back_calls = if draft.transcript.is_mid_task() { LOOK_BACK_CALLS } else { 0.0 };
    Offer {
        batch,
        removed,
        prompt_after: size(&after),
        rewrite: cost_now(draft, &view, &after) - cost_now(draft, &draft.view, before),
        per_call,
        look_backs: read_cost(removed).times(look_back_calls),
        carried: per_call.times(overdue_token_turns as f64 / removed.max(1) as f64),
    }
}

/// What this request would cost as `view`, with the markers that it would then get.
fn cost_now(draft: &Draft, view: &View, blocks: &[Block]) -> Money {
    let marks = placement::choose(draft, view, blocks);
    draft.cost(draft.memory.cache.bill(blocks, &marks, &draft.rules.cache, draft.now))
}

// What stands in their place.

fn write_stubs(draft: &mut Draft, batch: &[usize]) {
    let mut has_explained = false;
    for &index in batch {
        let item = &draft.items()[index];
        let text = item.text();
        let id = draft.keep_original(text.to_string());
        let declarations = declarations(&text);
        let except = if declarations.is_empty() { "" } else { ", but for these declarations" };
        // The first stub of a batch explains the way back for all of them.
        let mut notice = if draft.view.is_replaced_by_recall(index) {
            "[old output cleared; this call can be repeated]".to_owned()
        } else if has_explained && draft.way_back.is_some() {
            format!("[old output cleared{except}: {}]", path_of(&id))
        } else {
            has_explained = true;
            let way_back = draft.way_back_to(item, &id).unwrap_or_default();
            format!("[bursar: old output cleared{except}. {way_back}]")
        };
        if !declarations.is_empty() {
            notice.push('\n');
        }
        let mut recipe = Recipe::default();
        recipe.write(notice);
        for line in declarations {
            recipe.copy(line);
        }
        let tokens = rough_tokens(recipe.render(&text).as_bytes()) + FRAMING_TOKENS;
        draft.edit(index, Change::Cleared(recipe), tokens);
    }
}

/// The lines that declare a function or a type, so that the agent still knows what stands where.
fn declarations(text: &str) -> Vec<Range<usize>> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let position = r"(?:[^\s:]+[:-]\d+[:-]| *\d+(?:\t|→|: ))?[ \t]*";
        let modifiers = r"(?:(?:export|default|pub(?:\([a-z]+\))?|async|static|public|private|protected|abstract|final) +)*";
        let keyword = "(?:fn|func|def|function|class|struct|enum|trait|interface|type|impl|module)";
        Regex::new(&format!(r"(?m)^{position}{modifiers}{keyword} [^\n]+\n"))
            .expect("valid pattern")
    });
    let mut room = text.len() * DECLARATIONS_PERCENT / 100;
    let mut lines = Vec::new();
    for line in DECLARATION.find_iter(text).filter(|line| line.len() < MAX_DECLARATION_BYTES) {
        if line.len() > room {
            break;
        }
        room -= line.len();
        lines.push(line.range());
    }
    lines
}

/// The provider's placeholder names no way back, so a note does.
fn ask_provider(draft: &mut Draft, batch: &[usize]) {
    let Some(note_place) = draft.note_place() else { return };
    let mut list = String::from(
        "Cleared tool results: call id, tool, subject, and the file that holds the result.\n",
    );
    for &index in batch {
        let item = &draft.items()[index];
        let id = draft.keep_original(item.text().into_owned());
        let folder = &draft.policy.originals;
        list += &format!("{}\t{}\t{}\t{folder}/{id}.txt\n", item.id, item.name, item.subject());
        draft.edit(index, Change::ClearedByProvider, PLACEHOLDER_TOKENS);
    }
    let list_id = draft.keep_original(list);
    // Without a way back, only the results of calls that change nothing are cleared.
    let way_back =
        draft.way_back.map_or("Their calls can be repeated.".into(), WayBack::to_removed_results);
    let note = format!(
        "[bursar: older tool results were cleared. {way_back} For the user: bursar expand {list_id}]"
    );
    draft.append_note(note_place, &note, &[], Vec::new());
}
