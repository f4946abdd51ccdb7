//! Summaries, for conversations that outgrow clearing: the old turns as a summary, and the recent
//! ones as they are. The user's words and all instructions stay word for word.
//!
//! A model writes the summary beside the agent's call, and the next request adopts it. Where no model
//! can, a digest of files and steps stands in at once, unless that would void bound thinking.

use std::collections::BTreeSet;

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Edit, Slot};
use crate::planner::lever::Lever;
use crate::planner::memory::ReadySummary;
use crate::planner::model_rules::Backend;
use crate::planner::queries::{context_limit, has_bound_thinking, is_irreplaceable};
use crate::planner::summary_job::SummaryJob;
use crate::planner::view::{View, size};
use crate::transcript::{Intent, Item, Kind};

/// Once this many summaries have piled up, the next one merges them.
const MAX_SUMMARIES: usize = 3;
/// How much of a digest goes to each list of files, to the last steps, and to one answer among them.
const DIGEST_FILES_BYTES: usize = 1000;
const DIGEST_STEPS_BYTES: usize = 3000;
const DIGEST_ANSWER_BYTES: usize = 400;
/// How much of each item, and of all, a summarising model is shown.
const EXCERPT_BYTES: usize = 2000;
const MAX_MATERIAL_BYTES: usize = 400_000;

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
        let Some(ReadySummary { edit, preamble }) = &draft.memory.ready_summary else { return };
        let Some(index) = draft.items().iter().position(|item| item.anchor == edit.place) else {
            return;
        };
        let is_signed = matches!(edit.change, Change::SignedSummary(_));
        let is_safe = if is_signed {
            // The user's words need a note to be carried in.
            let has_same_preamble = *preamble == draft.transcript.whole_preamble_digest();
            has_same_preamble && takes_signed_summary(draft) && draft.note_place().is_some()
        } else {
            !has_bound_thinking(draft)
        };
        let is_news =
            index > draft.view.first_kept() && draft.view.edit(index, Slot::Summary).is_none();
        if is_safe && is_news {
            let name =
                if is_signed { "the provider's signed summary" } else { "a model's summary" };
            draft.summary_too_long = !adopt_if_smaller(draft, index, edit.clone(), name);
        }
    }
}

/// Asks for a summary as the limit nears, or writes a digest once it is passed and no model can.
pub struct StartSummary;

impl LeverPass for StartSummary {
    fn enabled(&self, draft: &Draft) -> bool {
        let has_just_adopted = draft.new_edits.iter().any(|edit| edit.slot() == Slot::Summary);
        is_allowed(draft) && !has_just_adopted
    }

    fn apply(&self, draft: &mut Draft) {
        let Some(limit) = context_limit(draft) else { return };
        let tokens = draft.provider_tokens(size(draft.blocks()));
        if tokens < limit * 8 / 10 {
            return;
        }
        let Some(split) = Split::find(draft, limit) else { return };
        if !is_worth_summarising(draft, &split) {
            return;
        }
        if !has_summarising_model(draft, &split) {
            let is_possible = !has_bound_thinking(draft) && draft.allows(Lever::Summaries);
            if tokens > limit && is_possible {
                write_digest(draft, &split);
            }
        } else if !draft.memory.summary_under_way && !has_summary_waiting(draft) {
            let is_signed = has_bound_thinking(draft);
            draft.summary_job = Some(new_job(draft, &split, is_signed));
        }
    }
}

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
fn way_to_results(draft: &Draft) -> String {
    draft.way_back.map(|way_back| way_back.to_removed_results() + " ").unwrap_or_default()
}

/// Whether a summary has been paid for that a later request can still adopt.
fn has_summary_waiting(draft: &Draft) -> bool {
    let Some(ReadySummary { edit, preamble }) = &draft.memory.ready_summary else { return false };
    let has_its_turns = draft.items().iter().any(|item| item.anchor == edit.place);
    let only_lacks_a_note = matches!(edit.change, Change::SignedSummary(_))
        && *preamble == draft.transcript.whole_preamble_digest()
        && draft.note_place().is_none();
    has_its_turns && only_lacks_a_note
}

/// The kept turns' thinking holds only after a summary by a model that binds it.
fn takes_signed_summary(draft: &Draft) -> bool {
    let rules = draft.rules;
    let is_binding_claude = rules.backend == Backend::Anthropic && rules.binds_thinking();
    is_binding_claude && !draft.transcript.refuses_signed_summary
}

/// Returns whether the summary was adopted.
fn adopt_if_smaller(draft: &mut Draft, index: usize, edit: Edit, name: &str) -> bool {
    let items = draft.items();
    let mut view = draft.view.clone();
    view.apply(draft.transcript, index, edit.clone().into());
    let carried: u64 = words_to_carry(draft, &view).iter().map(|&words| items[words].tokens).sum();
    let before = size(draft.blocks());
    let after = size(&view.blocks(draft.transcript)) + carried;
    if after >= before {
        return false;
    }
    let reason = format!(
        "replaced the first {} turns by {name}, near the context limit: {} tokens became {}",
        items[index].turn - 1,
        draft.provider_tokens(before),
        draft.provider_tokens(after),
    );
    draft.explain(Lever::Summaries, reason);
    draft.edit(index, edit.change, edit.tokens);
    true
}

/// The user's words and instruction files that a signed summary has replaced and no note in view repeats.
fn words_to_carry(draft: &Draft, view: &View) -> Vec<usize> {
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

/// Where the old turns end and the recent ones begin.
struct Split<'a> {
    /// The items that no earlier summary covers, and this one would.
    old: &'a [Item<'a>],
    first_kept: usize,
    /// The item of the first recent turn that the summary is keyed by.
    key_item: usize,
}

impl<'a> Split<'a> {
    /// At the earliest turn that leaves no more than a quarter of the limit, or else at the last.
    fn find(draft: &Draft<'a>, limit: u64) -> Option<Self> {
        let items = draft.items();
        let mut kept_tokens = 0;
        let mut first_kept = None;
        for index in (draft.view.first_kept() + 1..items.len()).rev() {
            kept_tokens += draft.view.tokens(index);
            if first_kept.is_some() && draft.provider_tokens(kept_tokens) > limit / 4 {
                break;
            }
            let starts_turn = items[index].by_model && !items[index - 1].by_model;
            if starts_turn && items[index].turn > 1 {
                first_kept = Some(index);
            }
        }
        let first_kept = first_kept?;
        // Agents drop thinking at times, so it makes a poor key.
        let key_item =
            (first_kept..items.len()).find(|&index| items[index].kind != Kind::Thinking)?;
        let old = &items[draft.view.first_kept()..first_kept];
        items[key_item].by_model.then_some(Self { old, first_kept, key_item })
    }
}

/// Whether a summary frees a quarter of the prompt, and replaces nothing that we do not understand.
fn is_worth_summarising(draft: &Draft, split: &Split) -> bool {
    let is_replaced = |item: &Item| item.by_model || item.kind == Kind::Result;
    let old_blocks = draft.blocks().iter().filter(|block| block.item < split.first_kept);
    let replaced = old_blocks.filter(|block| is_replaced(&draft.items()[block.item]));
    let freed: u64 = replaced.map(|block| block.tokens).sum();

    let mut unknown = split.old.iter().filter(|item| item.kind == Kind::Other);
    let has_unknown = unknown.any(|item| item.must_keep || !item.by_model);
    let has_setting = split.old.iter().any(|item| item.kind == Kind::System && item.must_keep);
    let would_lose_something = has_unknown || has_setting;
    freed >= size(draft.blocks()) / 4 && !would_lose_something
}

fn has_summarising_model(draft: &Draft, split: &Split) -> bool {
    let rules = draft.rules;
    let may_ask = rules.allows_own_calls && draft.allows(Lever::Summaries);
    let has_failed = draft.memory.summary_failed || draft.summary_too_long;
    if !may_ask || has_failed {
        return false;
    }
    if !has_bound_thinking(draft) {
        return true;
    }
    // Only the provider's signed summary will do. It is made without clearing, so all old turns must fit.
    let old = draft.view.first_kept()..split.first_kept;
    let sent = (0..draft.transcript.preamble_len()).chain(old);
    let old_tokens = draft.provider_tokens(sent.map(|index| draft.view.own_tokens(index)).sum());
    let fits = rules.price.window.is_none_or(|window| old_tokens < window / 10 * 9);
    takes_signed_summary(draft) && fits
}

/// All that the summary replaces is set aside as an original.
fn new_job(draft: &mut Draft, split: &Split, is_signed: bool) -> SummaryJob {
    let mut earlier = match draft.view.summary() {
        Some(Change::Summary(earlier)) => earlier.clone(),
        _ => Vec::new(),
    };
    let mut to_merge = String::new();
    if earlier.len() >= MAX_SUMMARIES {
        to_merge = earlier.join("\n\n") + "\n\n";
        earlier.clear();
    }
    let bytes_each = (MAX_MATERIAL_BYTES / split.old.len()).min(EXCERPT_BYTES);
    let material = (!is_signed).then(|| to_merge + &as_text(split.old, bytes_each));
    let id = draft.keep_original(as_text(&draft.items()[..split.first_kept], usize::MAX));
    SummaryJob {
        first_kept: split.first_kept,
        material,
        place: draft.items()[split.key_item].anchor,
        preamble: draft.transcript.whole_preamble_digest(),
        earlier,
        way_back: format!(
            "{}All of it is saved as {}/{id}.txt (also: bursar expand {id})",
            way_to_results(draft),
            draft.policy.originals
        ),
    }
}

fn write_digest(draft: &mut Draft, split: &Split) {
    let items = draft.items();
    let is_signed = false;
    let job = new_job(draft, split, is_signed);
    let covered = if job.earlier.is_empty() { &items[..split.first_kept] } else { split.old };
    let summary = job.finish(&digest(covered));
    adopt_if_smaller(draft, split.key_item, summary.edit, "a digest");
}

/// The text's two ends, if it is longer than that.
fn excerpt(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(bytes / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - bytes / 2)..];
    format!("{start} [...] {end}")
}

fn as_text(items: &[Item], bytes_each: usize) -> String {
    let section = |item: &Item| {
        let (label, text) = match item.kind {
            Kind::Prompt => ("user".to_owned(), item.text()),
            Kind::Answer => ("assistant".to_owned(), item.text()),
            Kind::Call => {
                (format!("call {}", item.name), String::from_utf8_lossy(item.arguments.raw()))
            }
            Kind::Result => (format!("result {}", item.name), item.text()),
            _ => return None,
        };
        Some(format!("## {label}\n{}\n", excerpt(&text, bytes_each)))
    };
    items.iter().filter_map(section).collect()
}

/// What can be said of old turns without a model: the files touched, and the last steps taken.
fn digest(items: &[Item]) -> String {
    let files = |intent: Intent| {
        let results = items.iter().filter(|item| item.kind == Kind::Result);
        let names: BTreeSet<&str> =
            results.filter(|item| item.intent() == intent).map(Item::subject).collect();
        excerpt(&Vec::from_iter(names).join(", "), DIGEST_FILES_BYTES)
    };
    let mut steps = String::new();
    for step in items.iter().rev().filter_map(digest_step) {
        if steps.len() + step.len() > DIGEST_STEPS_BYTES {
            break;
        }
        steps.insert_str(0, &step);
    }
    let edited = files(Intent::Edit);
    let read = files(Intent::Read);
    format!("Files edited: {edited}\nFiles read: {read}\nThe last steps:\n{steps}")
}

fn digest_step(item: &Item) -> Option<String> {
    match (item.kind, &item.action) {
        (Kind::Answer, _) => {
            Some(format!("- said: {}\n", excerpt(&item.text(), DIGEST_ANSWER_BYTES)))
        }
        (Kind::Result, Some(action)) => {
            let outcome = if item.failed { " (failed)" } else { "" };
            Some(format!("- {} {}{outcome}\n", item.name, action.subject))
        }
        _ => None,
    }
}
