//! Edits to tool output that has never gone up. They disturb neither the cache nor bound thinking.

use super::plan::{Draft, original_id};
use super::{Change, Lever, Slot, trim};
use crate::pricing::estimate::rough_tokens;
use crate::transcript::{Intent, Item, Kind, Transcript};

/// A pointer to less than this would save nothing worth the detour.
const MIN_REPEAT_TOKENS: u64 = 250;
/// An earlier result is looked for so many items back, which keeps the work linear.
const HORIZON: usize = 4096;

fn fresh_results(draft: &Draft) -> Vec<usize> {
    let is_open = |&at: &usize| {
        draft.transcript.items[at].kind == Kind::Result
            && draft.view.edit(at, Slot::First).is_none()
    };
    draft.fresh.iter().copied().filter(is_open).collect()
}

/// Earlier results of the same call, newest first.
fn same_call<'a>(transcript: &'a Transcript, at: usize) -> impl Iterator<Item = usize> + 'a {
    let key = |item: &Item| {
        item.action.as_ref().map(|action| action.key).filter(|_| item.kind == Kind::Result)
    };
    let wanted = key(&transcript.items[at]);
    (at.saturating_sub(HORIZON)..at)
        .rev()
        .filter(move |&earlier| wanted.is_some() && key(&transcript.items[earlier]) == wanted)
}

/// Whether two results say the same, but for the timing header that Codex puts first.
fn same_output(one: &Item, other: &Item) -> bool {
    let (one, other) = (one.text(), other.text());
    one == other
        || one.starts_with(['C', 'S', 'W'])
            && trim::after_header(&one).trim_start() == trim::after_header(&other).trim_start()
}

fn edited_between(transcript: &Transcript, from: usize, to: usize) -> bool {
    transcript.items[from..to]
        .iter()
        .any(|item| item.kind == Kind::Call && item.intent() == Intent::Edit)
}

/// An agent that asks again for what it was not shown gets all of it.
pub(super) fn notice_look_backs(draft: &mut Draft) {
    let transcript = draft.transcript;
    for at in fresh_results(draft) {
        let item = &transcript.items[at];
        let recovers = item.action.as_ref().is_some_and(|action| action.recovers);
        let hidden = |&earlier: &usize| !draft.view.intact(earlier, &transcript.items[earlier]);
        // A command that is run again after an edit, with another outcome, is new work.
        let asks_again = same_call(transcript, at).find(hidden).is_some_and(|earlier| {
            same_output(item, &transcript.items[earlier])
                || !edited_between(transcript, earlier, at)
                    && draft.view.edit(earlier, Slot::Removal).is_none()
        });
        if !recovers && !asks_again {
            continue;
        }
        let latest = same_call(transcript, at).next().filter(hidden);
        let went_back = |earlier: usize| {
            item.turn == transcript.items[earlier].turn + 1
                || same_output(item, &transcript.items[earlier])
        };
        if recovers || latest.is_some_and(went_back) {
            draft.looks_back = true;
            let subject = item.subject();
            draft.explain(
                Lever::LookBacks,
                format!(
                    "the agent went back for {} {subject}; this call is charged against the saving",
                    item.name
                ),
            );
        }
        draft.edit(at, Change::Whole, item.tokens);
    }
}

pub(super) fn is_spared(draft: &Draft, item: &Item) -> bool {
    draft.at.policy.trim.spare_tools.iter().any(|tool| tool.eq_ignore_ascii_case(&item.name))
}

pub(super) fn trim_results(draft: &mut Draft) {
    let (transcript, policy) = (draft.transcript, &draft.at.policy.trim);
    for at in fresh_results(draft).into_iter().filter(|_| policy.enabled) {
        let item = &transcript.items[at];
        if item.intent() > Intent::Data || is_spared(draft, item) {
            continue;
        }
        let (mut parts, mut cut, mut tokens) = (Vec::new(), false, item.tokens);
        for text in item.texts.iter().map(|text| text.text()) {
            let way_back = || {
                format!(
                    "{}. Repeating this call returns it uncut.",
                    draft.route(&original_id(&text))
                )
            };
            let trimmed = trim::trim(&text, item.intent(), policy, way_back);
            if let Some(trimmed) = &trimmed {
                tokens = (tokens + rough_tokens(trimmed.recipe.render(&text).as_bytes()))
                    .saturating_sub(rough_tokens(text.as_bytes()));
                if trimmed.cut {
                    cut = true;
                    draft.keep_original(text.into_owned());
                }
            }
            parts.push(trimmed.map(|trimmed| trimmed.recipe));
        }
        if parts.iter().any(Option::is_some) {
            let subject = item.subject();
            let (before, after) = (draft.real(item.tokens), draft.real(tokens));
            let verb = if cut { "cut" } else { "tidied" };
            draft.explain(
                Lever::Trimming,
                format!(
                    "{verb} the output of {} {subject} from {before} to {after} tokens",
                    item.name
                ),
            );
            draft.edit(at, Change::Trimmed { parts, cut }, tokens);
        }
    }
}

pub(super) fn point_to_copies(draft: &mut Draft) {
    let transcript = draft.transcript;
    for at in fresh_results(draft).into_iter().filter(|_| draft.at.policy.compaction.repeats) {
        let item = &transcript.items[at];
        let is_lookup = matches!(item.intent(), Intent::Read | Intent::Search | Intent::List);
        if !is_lookup
            || item.tokens < MIN_REPEAT_TOKENS
            || item.must_keep
            || item.failed
            || is_spared(draft, item)
        {
            continue;
        }
        let is_copy = |&earlier: &usize| {
            draft.view.intact(earlier, &transcript.items[earlier])
                && same_output(item, &transcript.items[earlier])
        };
        let Some(copy) = same_call(transcript, at).next().filter(is_copy) else { continue };
        let text = format!(
            "[bursar: identical to the result of the same call {} turns ago, which is still above. Repeating the call once more returns it in full.]",
            item.turn - transcript.items[copy].turn
        );
        let subject = item.subject();
        draft.explain(
            Lever::Repeats,
            format!(
                "pointed to the earlier copy of {} {subject}, in place of {} tokens",
                item.name,
                draft.real(item.tokens)
            ),
        );
        let tokens = rough_tokens(text.as_bytes()) + 4;
        draft.edit(at, Change::Pointer { text, copy: transcript.items[copy].place }, tokens);
    }
}

/// The earlier read that an agent's own "file unchanged" notice points to.
pub(super) fn read_behind_notice(transcript: &Transcript, at: usize) -> Option<usize> {
    fn is_notice(item: &Item) -> bool {
        item.tokens < 150 && {
            let text = item.text().to_ascii_lowercase();
            ["unchanged", "not changed", "not been modified"]
                .iter()
                .any(|words| text.contains(words))
        }
    }
    fn file<'a>(item: &'a Item) -> Option<&'a str> {
        let action = item
            .action
            .as_ref()
            .filter(|action| item.kind == Kind::Result && action.intent == Intent::Read)?;
        Some(&action.subject)
    }
    let items = &transcript.items;
    let wanted = file(&items[at]).filter(|_| is_notice(&items[at]))?;
    let same_range = same_call(transcript, at).find(|&earlier| !is_notice(&items[earlier]));
    same_range.or_else(|| {
        let is_read =
            |&earlier: &usize| file(&items[earlier]) == Some(wanted) && !is_notice(&items[earlier]);
        (at.saturating_sub(HORIZON)..at).rfind(is_read)
    })
}

/// Mends notices that point to a removed read, and records all else as having gone up whole.
pub(super) fn finish(draft: &mut Draft) {
    let transcript = draft.transcript;
    for at in std::mem::take(&mut draft.fresh) {
        let item = &transcript.items[at];
        match read_behind_notice(transcript, at)
            .filter(|&read| draft.view.removed(read, &transcript.items[read]))
        {
            Some(read) => {
                let read = &transcript.items[read];
                draft.looks_back = true;
                draft.explain(
                    Lever::LookBacks,
                    "the agent pointed to a cleared read, which was put back".into(),
                );
                draft.edit(at, Change::Restored { read: read.place }, item.tokens + read.tokens);
            }
            None if draft.view.edit(at, Slot::First).is_none() => {
                draft.edit(at, Change::Whole, item.tokens)
            }
            None => {}
        }
    }
}
