//! Hashes, sizes, places and links for the items that a dialect has read.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::{Action, Intent, Item, Kind};
use crate::digest::Digest;
use crate::pricing::estimate::{image_tokens, rough_tokens};

/// What a provider adds around each block.
const FRAMING_TOKENS: u64 = 4;
const MEMO_GENERATION: usize = 16_384;
pub const MARKER_KEYS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

#[derive(Clone)]
struct Measure {
    digest: Digest,
    tokens: u64,
    media_tokens: u64,
    action: Option<Arc<Action>>,
}

/// Measures by the hash of their raw bytes, so that unchanged history is not decoded again.
/// When the young generation is full it replaces the old one, which bounds the memory.
#[derive(Default)]
struct Memo {
    young: HashMap<Digest, Measure>,
    old: HashMap<Digest, Measure>,
}

static MEMO: LazyLock<Mutex<Memo>> = LazyLock::new(Mutex::default);

fn remembered(item: &Item) -> Measure {
    let key = Digest::of(item.node.raw()).and(Digest(item.kind as u64));
    let mut memo = MEMO.lock();
    if let Some(known) = memo.young.get(&key) {
        return known.clone();
    }
    let known = memo.old.remove(&key);
    drop(memo);
    let measure = known.unwrap_or_else(|| measure(item));
    let mut memo = MEMO.lock();
    if memo.young.len() >= MEMO_GENERATION {
        memo.old = std::mem::take(&mut memo.young);
    }
    memo.young.insert(key, measure.clone());
    measure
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
    let mut occurrences: HashMap<Digest, u64> = HashMap::with_capacity(items.len());
    let mut open_calls: Vec<usize> = Vec::new();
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
            open_calls.push(at);
        } else if item.kind == Kind::Result && !item.as_text {
            // Gemini may give no ids, and then pairs by name and order.
            let answers =
                |call: &Item| call.id == item.id && (!item.id.is_empty() || call.name == item.name);
            if let Some(open) = open_calls.iter().position(|&call| answers(&earlier[call])) {
                let call = open_calls.remove(open);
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
        (item.kind, item.as_text, item.name) = (Kind::Result, true, "bash".into());
        item.call = Some(earlier.len() - 1);
    }
}
