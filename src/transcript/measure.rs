//! Hashes, sizes, places and links for the items that a dialect has read.

use std::collections::VecDeque;
use std::sync::Arc;

use super::action::Action;
use super::arguments::fenced_command;
use super::intent::Intent;
use super::item::{Item, Kind};
use crate::digest::Digest;
use crate::json::Value;
use crate::memo::Memo;
use crate::pricing::attachments::AttachmentRates;
use crate::pricing::estimate::rough_tokens;

/// What a provider adds around each block.
pub const FRAMING_TOKENS: u64 = 4;
/// What it adds to that for a call, and for each string in the call's arguments.
const CALL_TOKENS: u64 = 2;
const ARGUMENT_TOKENS: u64 = 1;
/// Hidden reasoning comes back encrypted, at about six bytes a token after a header.
const ENCRYPTED_HEADER_BYTES: usize = 400;
const ENCRYPTED_BYTES_PER_TOKEN: u64 = 6;
/// Caps the count for an item that is measured by its JSON.
const MIN_JSON_BYTES_PER_TOKEN: u64 = 3;
/// A result is looked for among this many unanswered calls. One without its call is left whole.
const MAX_OPEN_CALLS: usize = 256;
const MEMO_BYTES: usize = 1 << 20;
/// Command output shows its first tag within this many raw bytes, however the `<` is escaped.
const FIRST_TAG_BYTES: usize = 24;
pub const MARKER_KEYS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// Fills in the fields that follow from an item's content and position.
pub fn complete(items: &mut [Item], rates: AttachmentRates) {
    let mut occurrences = Digest::map::<u64>();
    occurrences.reserve(items.len());
    let mut open_calls = VecDeque::new();
    let mut turn = 0;
    let mut said_so_far = Digest::default();
    for index in 0..items.len() {
        let (earlier, [item, ..]) = items.split_at_mut(index) else { break };
        let starts_turn =
            item.by_model && !earlier.last().is_some_and(|previous| previous.by_model);
        if starts_turn {
            turn += 1;
            open_calls.clear();
        }
        item.turn = turn;
        if item.kind == Kind::Prompt {
            recognise_command_output(item, earlier);
        }

        let measure = remembered_measure(item, rates);
        item.digest = measure.digest;
        item.tokens = measure.tokens;
        item.media_tokens = measure.media_tokens;
        let seen = occurrences.entry(item.digest).or_default();
        item.place = item.digest.and(Digest(*seen));
        *seen += 1;
        item.anchor = item.place.and(said_so_far);
        // Agents drop thinking at times.
        if item.by_model && item.kind != Kind::Thinking {
            said_so_far = item.anchor;
        }

        if item.kind == Kind::Call {
            item.action = measure.action;
            open_calls.push_back(index);
        } else if item.kind == Kind::Result && !item.sent_as_text {
            link_to_call(item, earlier, &mut open_calls);
        }
    }
}

/// `open_calls` are the indices of the unanswered calls in `earlier`.
fn link_to_call<'a>(result: &mut Item<'a>, earlier: &[Item<'a>], open_calls: &mut VecDeque<usize>) {
    let position =
        open_calls.iter().take(MAX_OPEN_CALLS).position(|&call| answers(result, &earlier[call]));
    if let Some(call) = position.and_then(|position| open_calls.remove(position)) {
        result.call = Some(call);
        result.name = earlier[call].name.clone();
        result.action = earlier[call].action.clone();
    }
}

/// Gemini may give no ids, and then pairs by name and order.
fn answers(result: &Item, call: &Item) -> bool {
    call.id == result.id && (!result.id.is_empty() || call.name == result.name)
}

/// Agents without tools put one command in a code fence, and send its output back in tags.
/// Both must be there, and the tags must span the whole text, so no user's words are taken.
fn recognise_command_output(item: &mut Item, earlier: &[Item]) {
    let [text] = &*item.texts else { return };
    let Some(answer) = earlier.last() else { return };
    if answer.kind != Kind::Answer || !may_be_command_output(text.raw()) {
        return;
    }
    static MEMO: Memo<Option<CommandRun>> = Memo::new(MEMO_BYTES / 4, CommandRun::heap_bytes);
    let key = answer.digest.and(Digest::of(text.raw()));
    let Some(run) = MEMO.get(key, || CommandRun::of(&answer.text(), &text.text())) else { return };
    item.kind = Kind::Result;
    item.sent_as_text = true;
    item.name = "bash".into();
    item.failed = run.failed;
    item.action = Some(run.action);
    item.call = Some(earlier.len() - 1);
}

#[derive(Clone)]
struct CommandRun {
    action: Arc<Action>,
    failed: bool,
}

impl CommandRun {
    fn of(answer: &str, output: &str) -> Option<Self> {
        let command = fenced_command(answer).filter(|_| is_in_output_tags(output))?;
        let failed = !output.starts_with("<returncode>0<");
        Some(Self { action: Arc::new(Action::of_command(command)), failed })
    }

    fn heap_bytes(run: &Option<Self>) -> usize {
        run.as_ref().map_or(0, |run| heap_bytes(&run.action))
    }
}

fn heap_bytes(action: &Action) -> usize {
    size_of::<Action>() + action.subject.len()
}

/// Spares ordinary prompts their decoding.
fn may_be_command_output(raw: &[u8]) -> bool {
    let head = &raw[..raw.len().min(FIRST_TAG_BYTES)];
    memchr::memmem::find(head, b"returncode").is_some()
}

fn is_in_output_tags(text: &str) -> bool {
    text.starts_with("<returncode>")
        && ["</output>", "</output_tail>"].iter().any(|tag| text.trim_end().ends_with(tag))
}

#[derive(Clone)]
struct Measure {
    digest: Digest,
    tokens: u64,
    media_tokens: u64,
    action: Option<Arc<Action>>,
}

impl Measure {
    fn heap_bytes(&self) -> usize {
        self.action.as_deref().map_or(0, heap_bytes)
    }
}

/// Goes by the hash of the item's raw bytes, so that unchanged history is not decoded again.
fn remembered_measure(item: &Item, rates: AttachmentRates) -> Measure {
    static MEMO: Memo<Measure> = Memo::new(MEMO_BYTES, Measure::heap_bytes);
    // Agents move their markers from item to item, and those lie outside the text.
    let key = match &*item.texts {
        [text] if item.media.is_empty() && item.kind != Kind::Thinking => {
            Digest::of(text.raw()).and(Digest::of(&*item.id))
        }
        _ => Digest::of(item.node.raw()).and(Digest(rates.page_tokens)),
    };
    MEMO.get(key.and(Digest(item.kind as u64)), || measure(item, rates))
}

fn measure(item: &Item, rates: AttachmentRates) -> Measure {
    let mut digest = Digest(item.kind as u64).and(Digest::of(&*item.id));
    let mut text_tokens = 0;
    for text in item.texts.iter().map(|text| text.text()) {
        digest = digest.and(Digest::of(&*text));
        text_tokens += rough_tokens(text.as_bytes());
    }
    let mut media_tokens = 0;
    for data in &item.media {
        digest = digest.and(data.digest(&[]));
        // Chat wraps a file's data in an object.
        media_tokens += rates.tokens(&data.get("file_data").or(*data).text());
    }

    let mut action = None;
    let tokens = match item.kind {
        Kind::Call => {
            digest = digest.and(Digest::of(&*item.name)).and(item.arguments.digest(&[]));
            action = Some(Arc::new(action_of(item)));
            FRAMING_TOKENS + CALL_TOKENS + text_tokens + argument_tokens(item.arguments)
        }
        Kind::Thinking => {
            digest = digest.and(item.node.digest(&MARKER_KEYS));
            text_tokens.max(encrypted_tokens(item.node))
        }
        _ if item.texts.is_empty() && item.media.is_empty() => {
            digest = digest.and(item.node.digest(&MARKER_KEYS));
            FRAMING_TOKENS + json_tokens(item.node.raw())
        }
        _ => FRAMING_TOKENS + text_tokens,
    };
    Measure { digest, tokens: tokens + media_tokens, media_tokens, action }
}

fn action_of(call: &Item) -> Action {
    let mut action = Action::of_call(&call.name, call.arguments);
    if call.by_program {
        action.intent = Intent::Keep;
        action.recalls.list.clear();
    }
    action
}

fn argument_tokens(arguments: Value) -> u64 {
    let strings = arguments.descendants().filter(|value| value.is_string());
    strings.map(|string| ARGUMENT_TOKENS + rough_tokens(string.text().as_bytes())).sum()
}

/// Takes the block's longest string for its encrypted reasoning.
fn encrypted_tokens(block: Value) -> u64 {
    let strings = block.descendants().filter(|value| value.is_string());
    let longest = strings.map(|string| string.raw().len()).max().unwrap_or(0);
    longest.saturating_sub(ENCRYPTED_HEADER_BYTES) as u64 / ENCRYPTED_BYTES_PER_TOKEN
}

fn json_tokens(raw: &[u8]) -> u64 {
    rough_tokens(raw).min(raw.len() as u64 / MIN_JSON_BYTES_PER_TOKEN)
}
