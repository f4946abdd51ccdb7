//! Hashes, sizes, places and links for the items that a dialect has read.

use std::collections::VecDeque;
use std::sync::Arc;

use super::action::Action;
use super::intent::Intent;
use super::item::{Item, Kind};
use crate::digest::Digest;
use crate::memo::Memo;
use crate::pricing::estimate::{image_tokens, rough_tokens};

/// What a provider adds around each block.
const FRAMING_TOKENS: u64 = 4;
/// A result is looked for among this many unanswered calls. One without its call is left whole.
const MAX_OPEN_CALLS: usize = 256;
pub const MARKER_KEYS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

#[derive(Clone)]
struct Measure {
    digest: Digest,
    tokens: u64,
    media_tokens: u64,
    action: Option<Arc<Action>>,
}

/// Measures by the hash of their raw bytes, so that unchanged history is not decoded again.
fn remembered(item: &Item) -> Measure {
    static MEMO: Memo<Measure> = Memo::new(1 << 20, |measure| {
        measure.action.as_ref().map_or(0, |action| size_of::<Action>() + action.subject.len())
    });
    // Agents move their markers from item to item, and those lie outside the text.
    let key = match item.texts.as_slice() {
        [text] if item.media.is_empty() && item.kind != Kind::Thinking => {
            Digest::of(text.raw()).and(Digest::of(&*item.id))
        }
        _ => Digest::of(item.node.raw()),
    };
    MEMO.get(key.and(Digest(item.kind as u64)), || measure(item))
}

fn measure(item: &Item) -> Measure {
    let mut digest = Digest(item.kind as u64).and(Digest::of(&*item.id));
    let mut tokens = FRAMING_TOKENS;
    for text in item.texts.iter().map(|text| text.text()) {
        digest = digest.and(Digest::of(&*text));
        tokens += rough_tokens(text.as_bytes());
    }
    let media_tokens = item.media.iter().map(|data| image_tokens(data.raw())).sum();
    digest = item.media.iter().fold(digest, |sum, data| sum.and(data.digest(&[])));

    let mut action = None;
    match item.kind {
        Kind::Call => {
            let mut call = Action::of_call(&item.name, item.arguments);
            if item.by_program {
                call.intent = Intent::Keep;
            }
            digest = digest.and(Digest::of(&*item.name)).and(item.arguments.digest(&[]));
            let words = item.arguments.descendants().filter(|value| value.is_string());
            tokens += words.map(|word| 1 + rough_tokens(word.text().as_bytes())).sum::<u64>() + 2;
            action = Some(Arc::new(call));
        }
        Kind::Thinking => {
            digest = digest.and(item.node.digest(&MARKER_KEYS));
            // Hidden reasoning comes back encrypted, at about six bytes a token after a header.
            let sealed = item
                .node
                .descendants()
                .filter(|value| value.is_string())
                .map(|text| text.raw().len())
                .max();
            tokens =
                (tokens - FRAMING_TOKENS).max(sealed.unwrap_or(0).saturating_sub(400) as u64 / 6);
        }
        _ if item.texts.is_empty() && item.media.is_empty() => {
            digest = digest.and(item.node.digest(&MARKER_KEYS));
            let raw = item.node.raw();
            tokens += rough_tokens(raw).min(raw.len() as u64 / 3);
        }
        _ => {}
    }
    Measure { digest, tokens: tokens + media_tokens, media_tokens, action }
}

/// Fills in the fields that follow from an item's content and position.
pub fn complete(items: &mut [Item]) {
    let (mut occurrences, mut open_calls) = (Digest::map::<u64>(), VecDeque::<usize>::new());
    occurrences.reserve(items.len());
    let mut turn = 0;
    for at in 0..items.len() {
        let (earlier, [item, ..]) = items.split_at_mut(at) else { break };
        if item.by_model && !earlier.last().is_some_and(|previous| previous.by_model) {
            turn += 1;
            open_calls.clear();
        }
        item.turn = turn;
        if item.kind == Kind::Prompt {
            recognise_command_output(item, earlier);
        }
        let measure = remembered(item);
        (item.digest, item.tokens, item.media_tokens) =
            (measure.digest, measure.tokens, measure.media_tokens);
        let seen = occurrences.entry(item.digest).or_default();
        item.place = item.digest.and(Digest(*seen));
        *seen += 1;

        if item.kind == Kind::Call {
            item.action = measure.action;
            open_calls.push_back(at);
        } else if item.kind == Kind::Result && !item.sent_as_text {
            // Gemini may give no ids, and then pairs by name and order.
            let answers =
                |call: &Item| call.id == item.id && (!item.id.is_empty() || call.name == item.name);
            let open =
                open_calls.iter().take(MAX_OPEN_CALLS).position(|&call| answers(&earlier[call]));
            if let Some(call) = open.and_then(|open| open_calls.remove(open)) {
                item.call = Some(call);
                item.name = earlier[call].name.clone();
                item.action = earlier[call].action.clone();
            }
        }
    }
}

/// Agents without tools put one command in a code fence, and send its output back in tags.
/// Both must be there, and the tags must span the whole text, so no user's words are taken.
fn recognise_command_output(item: &mut Item, earlier: &[Item]) {
    let ([text], Some(answer)) = (item.texts.as_slice(), earlier.last()) else { return };
    if answer.kind != Kind::Answer
        || memchr::memmem::find(&text.raw()[..text.raw().len().min(24)], b"returncode").is_none()
    {
        return;
    }
    let (output, said) = (text.text(), answer.text());
    let tagged = output.starts_with("<returncode>")
        && ["</output>", "</output_tail>"].iter().any(|tag| output.trim_end().ends_with(tag));
    let fenced = ["```bash\n", "```sh\n", "```mswea_bash_command\n"]
        .iter()
        .find_map(|fence| said.split_once(fence));
    if let Some((command, _)) =
        fenced.and_then(|(_, rest)| rest.split_once("\n```")).filter(|_| tagged)
    {
        item.failed = !output.starts_with("<returncode>0<");
        item.action = Some(Arc::new(Action::of_command(command)));
        (item.kind, item.sent_as_text, item.name) = (Kind::Result, true, "bash".into());
        item.call = Some(earlier.len() - 1);
    }
}
