//! Summaries, for conversations that outgrow clearing: the old turns as a summary, and a window of
//! recent ones as they are. The user's words and all instructions stay word for word.

use std::collections::BTreeSet;

use super::plan::Draft;
use super::view::size;
use super::{Backend, Change, Edit, Lever, Slot};
use crate::digest::Digest;
use crate::pricing::estimate::rough_tokens;
use crate::transcript::{Intent, Item, Kind};

/// Once this many summaries have piled up, the next one merges them.
const MAX_SUMMARIES: usize = 3;
const DIGEST_BYTES: usize = 5000;
/// How much of each item, and of all, a summarising model is shown.
const EXCERPT_BYTES: usize = 2000;
const MAX_MATERIAL_BYTES: usize = 400_000;

/// A summary for the proxy to have written while the conversation goes on.
#[derive(Clone)]
pub struct SummaryJob {
    /// The index of the first item that stays.
    pub first_kept: usize,
    /// The turns as text for a model to summarise; `None` asks for the provider's signed compaction.
    pub material: Option<String>,
    place: Digest,
    /// The earlier summaries that stay, and what to say after the new one.
    earlier: Vec<String>,
    way_back: String,
}

impl SummaryJob {
    /// The edit for a model's summary, or for the JSON of a signed compaction block.
    pub fn finish(self, written: &str) -> Edit {
        let mut summaries = self.earlier;
        let change = match self.material {
            Some(_) => {
                summaries.push(format!(
                    "[bursar: a summary of earlier turns, which were removed. {}]\n{written}",
                    self.way_back
                ));
                Change::Summary(summaries.clone())
            }
            None => {
                summaries = vec![written.to_owned()];
                Change::SignedSummary(written.to_owned())
            }
        };
        Edit {
            place: self.place,
            change,
            tokens: summaries.iter().map(|text| rough_tokens(text.as_bytes())).sum(),
        }
    }
}

/// The most tokens that the prompt should hold: the user's ceiling, or most of the model's window.
pub(super) fn limit(draft: &Draft) -> Option<u64> {
    let window = draft.at.rules.price.window.map(|window| window / 10 * 8);
    [draft.at.policy.compaction.ceiling_tokens, window].into_iter().flatten().min()
}

fn allowed(draft: &Draft) -> bool {
    draft.at.policy.compaction.summaries && !draft.transcript.agent_compacts
}

/// Whether thinking in the turns that stay would be void after a summary of our own.
fn voids_thinking(draft: &Draft) -> bool {
    draft.at.rules.binds_thinking
        && draft.transcript.items.iter().any(|item| item.kind == Kind::Thinking)
}

/// Puts a finished summary to use, provided that its turns are still there and it is smaller.
pub(super) fn adopt_ready(draft: &mut Draft) {
    let Some(edit) = draft
        .memory
        .ready_summary
        .as_ref()
        .filter(|_| allowed(draft) && draft.at.rules.allows(Lever::Summaries))
    else {
        return;
    };
    let signed = matches!(edit.change, Change::SignedSummary(_));
    let at = draft.transcript.items.iter().position(|item| item.place == edit.place);
    let safe = if signed { draft.note_place().is_some() } else { !voids_thinking(draft) };
    if let Some(at) = at.filter(|&at| {
        safe && at > draft.view.first_kept() && draft.view.edit(at, Slot::Summary).is_none()
    }) {
        draft.summary_too_long = !adopt(
            draft,
            at,
            edit.clone(),
            if signed { "the provider's signed summary" } else { "a model's summary" },
        );
    }
}

fn adopt(draft: &mut Draft, at: usize, edit: Edit, what: &str) -> bool {
    let transcript = draft.transcript;
    let mut view = draft.view.clone();
    view.apply(transcript, at, edit.clone().into());
    let carried: u64 =
        words_to_carry(draft, &view).iter().map(|&at| transcript.items[at].tokens).sum();
    let (before, after) =
        (size(&draft.view.blocks(transcript)), size(&view.blocks(transcript)) + carried);
    if after < before {
        let (turns, before, after) =
            (transcript.items[at].turn - 1, draft.real(before), draft.real(after));
        draft.explain(Lever::Summaries, format!("replaced the first {turns} turns by {what}, near the context limit: {before} tokens became {after}"));
        draft.edit(at, edit.change, edit.tokens);
    }
    after < before
}

/// The user's words and instruction files that a summary has replaced and no note in view repeats.
fn words_to_carry(draft: &Draft, view: &super::View) -> Vec<usize> {
    let items = &draft.transcript.items;
    let notes =
        (view.first_kept()..items.len()).filter_map(|at| match view.change(at, Slot::Note) {
            Some(Change::Note { carry, .. }) => Some(carry),
            _ => None,
        });
    let carried: Vec<Digest> = notes.flatten().copied().collect();
    let is_words = |item: &Item| {
        matches!(item.kind, Kind::Prompt | Kind::System)
            || item.kind == Kind::Result && is_irreplaceable(item)
    };
    let signed = matches!(view.summary(), Some((_, Edit { change: Change::SignedSummary(_), .. })));
    let lost = |&at: &usize| {
        view.summarised(at, &items[at]) && is_words(&items[at]) && !items[at].texts.is_empty()
    };
    (0..view.first_kept())
        .filter(|at| signed && lost(at) && !carried.contains(&items[*at].place))
        .collect()
}

/// A result that holds the user's answer or instructions, and so survives any summary.
pub fn is_irreplaceable(result: &Item) -> bool {
    let name = result.name.to_ascii_lowercase();
    result.reads_instructions()
        || result.intent() == Intent::Keep
            && ["question", "ask_", "user", "skill"].iter().any(|word| name.contains(word))
}

/// Nothing may stand between a signed summary and the turns after it, so the words that it
/// replaced are appended to the newest turn.
pub(super) fn carry_user_words(draft: &mut Draft) {
    let words = words_to_carry(draft, &draft.view);
    if let Some(at) = draft.note_place().filter(|_| !words.is_empty()) {
        let note = "[bursar: earlier turns were summarised. For reference, and not as new requests, here are the user's messages and the instructions from those turns, word for word and oldest first.]";
        draft.append_note(at, note, &words, Vec::new());
    }
}

/// Asks for a summary as the limit nears, or writes a digest once it is passed and no model can.
pub(super) fn consider(draft: &mut Draft) -> Option<SummaryJob> {
    let Draft { transcript, memory, at, .. } = *draft;
    let limit = limit(draft).filter(|_| allowed(draft))?;
    let blocks = draft.view.blocks(transcript);
    let tokens = draft.real(size(&blocks));
    if tokens < limit * 8 / 10 || draft.new_edits.iter().any(|edit| edit.slot() == Slot::Summary) {
        return None;
    }
    let (first_kept, anchor) = window(draft, limit)?;
    let old = &transcript.items[draft.view.first_kept()..first_kept];
    let goes = |block: &&super::Block| {
        block.item < first_kept
            && matches!(&transcript.items[block.item], item if item.by_model || item.kind == Kind::Result)
    };
    let freed: u64 = blocks.iter().filter(goes).map(|block| block.tokens).sum();
    let unknown = |item: &Item| item.kind == Kind::Other && (item.must_keep || !item.by_model);
    if freed < size(&blocks) / 4 || old.iter().any(unknown) {
        return None;
    }

    let signed = voids_thinking(draft);
    // The provider summarises without its own clearing, so all of the old turns must fit.
    let fits = at.rules.price.window.is_none_or(|window| {
        draft.real(old.iter().map(|item| item.tokens).sum()) < window / 10 * 9
    });
    let has_model = at.rules.allows_own_calls
        && at.rules.allows(Lever::Summaries)
        && !memory.summary_failed
        && !draft.summary_too_long
        && (!signed || at.rules.backend == Backend::Anthropic && fits);
    // A tool call that is still open needs its thinking.
    let may_digest = !signed
        || transcript.items[transcript.newest()..].iter().all(|item| item.kind != Kind::Result);
    if if has_model { memory.summary_under_way } else { tokens <= limit || !may_digest } {
        return None;
    }

    let mut earlier = match draft.view.summary() {
        Some((_, Edit { change: Change::Summary(earlier), .. })) => earlier.clone(),
        _ => Vec::new(),
    };
    let from_start = !has_model && (earlier.is_empty() || earlier.len() >= MAX_SUMMARIES);
    let merged = if earlier.len() >= MAX_SUMMARIES {
        std::mem::take(&mut earlier).join("\n\n") + "\n\n"
    } else {
        String::new()
    };
    let id = draft.keep_original(as_text(&transcript.items[..first_kept], usize::MAX));
    let material = (!signed || !has_model)
        .then(|| merged + &as_text(old, (MAX_MATERIAL_BYTES / old.len()).min(EXCERPT_BYTES)));
    let job = SummaryJob {
        first_kept,
        material,
        place: transcript.items[anchor].place,
        earlier,
        way_back: draft.route(&id),
    };
    if has_model {
        return Some(job);
    }
    let digest = digest(if from_start { &transcript.items[..first_kept] } else { old });
    if adopt(draft, anchor, job.finish(&digest), "a digest") && signed {
        for at in (first_kept..transcript.items.len())
            .filter(|&at| transcript.items[at].kind == Kind::Thinking)
        {
            draft.edit(at, Change::Omitted, 0);
        }
    }
    None
}

/// The start of the earliest turn that leaves a window of a quarter of the limit, and an item of
/// that turn to key the summary by.
fn window(draft: &Draft, limit: u64) -> Option<(usize, usize)> {
    let items = &draft.transcript.items;
    let (mut kept, mut start) = (0, None);
    for at in (draft.view.first_kept() + 1..items.len()).rev() {
        kept += draft.view.tokens(at, &items[at]);
        if start.is_some() && draft.real(kept) > limit / 4 {
            break;
        }
        if items[at].by_model && !items[at - 1].by_model && items[at].turn > 1 {
            start = Some(at);
        }
    }
    // Agents drop thinking at times, so it makes a poor key.
    let anchor = (start?..items.len())
        .find(|&at| items[at].kind != Kind::Thinking)
        .filter(|&at| items[at].by_model)?;
    Some((start?, anchor))
}

fn excerpt(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!(
        "{} [...] {}",
        &text[..text.floor_char_boundary(bytes / 2)],
        &text[text.ceil_char_boundary(text.len() - bytes / 2)..]
    )
}

fn as_text(items: &[Item], bytes_each: usize) -> String {
    let line = |item: &Item| {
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
    items.iter().filter_map(line).collect()
}

/// What can be said of old turns without a model: the files touched, and the last steps taken.
fn digest(items: &[Item]) -> String {
    let files = |intent: Intent| {
        let calls =
            items.iter().filter(|item| item.kind == Kind::Result && item.intent() == intent);
        let files: BTreeSet<&str> =
            calls.filter_map(|item| Some(item.action.as_ref()?.subject.as_str())).collect();
        excerpt(&files.into_iter().collect::<Vec<_>>().join(", "), DIGEST_BYTES / 5)
    };
    let step = |item: &Item| match (item.kind, &item.action) {
        (Kind::Answer, _) => Some(format!("- said: {}\n", excerpt(&item.text(), 400))),
        (Kind::Result, Some(action)) => Some(format!(
            "- {} {}{}\n",
            item.name,
            action.subject,
            if item.failed { " (failed)" } else { "" }
        )),
        _ => None,
    };
    let mut room = DIGEST_BYTES * 3 / 5;
    let fits = |line: &String| room.checked_sub(line.len()).inspect(|left| room = *left).is_some();
    let mut steps: Vec<String> = items.iter().rev().filter_map(step).take_while(fits).collect();
    steps.reverse();
    format!(
        "Files edited: {}\nFiles read: {}\nThe last steps:\n{}",
        files(Intent::Edit),
        files(Intent::Read),
        steps.concat()
    )
}
