//! Reads a request into a transcript: the dialect's own items, and then what holds for all dialects.

use super::common::parameters::model_of;
use super::wire_format::WireFormat;
use crate::json::Value;
use crate::transcript::{self, Item, Lifetime, MARKER_KEYS, Transcript};

/// A request with more messages, blocks and tools is taken as one block that we may not edit.
const MAX_BLOCKS: usize = 300_000;
/// No dialect has its blocks deeper than this.
const BLOCK_DEPTH: u32 = 6;

pub fn transcribe<'a>(format: &dyn WireFormat, root: Value<'a>, path: &str) -> Transcript<'a> {
    let is_too_long = root.size() > MAX_BLOCKS && count_listed(root, BLOCK_DEPTH) > MAX_BLOCKS;
    let mut transcript = if is_too_long { as_one_block(root) } else { format.read(root, path) };
    transcript.model = model_of(root, path).unwrap_or_default();
    transcript.body_bytes = root.raw().len();
    transcript::complete(&mut transcript.items, format.attachment_rates());

    let on_items = transcript.items.iter().filter(|item| item.marker.is_some()).count();
    let on_request = usize::from(root.get("cache_control").exists());
    transcript.unclear_markers = count_markers(root) != on_items + on_request;
    apply_cache_options(root, &mut transcript);
    transcript
}

fn as_one_block(root: Value) -> Transcript {
    let items = vec![Item { node: root, ..Item::default() }];
    Transcript { items, remote_history: true, ..Transcript::default() }
}

/// The elements of all arrays, down to that depth.
fn count_listed(value: Value, depth: u32) -> usize {
    let Some(depth) = depth.checked_sub(1) else { return 0 };
    let elements = value.items().map(|item| 1 + count_listed(item, depth));
    elements.chain(value.members().map(|(_, member)| count_listed(member, depth))).sum()
}

/// Counts everything that looks like a marker, wherever it sits.
fn count_markers(root: Value) -> usize {
    let is_marker =
        |value: &Value| value.get("type").is("ephemeral") || value.get("mode").is("explicit");
    MARKER_KEYS.iter().flat_map(|key| root.search(key)).filter(is_marker).count()
}

/// Takes in what a request says of OpenAI's cache as a whole. Gateways accept that in any dialect.
fn apply_cache_options(root: Value, transcript: &mut Transcript) {
    let options = root.get("prompt_cache_options");
    // Without the implicit breakpoint, the agent has chosen what is to be cached.
    if options.get("mode").is("explicit") {
        transcript.unclear_markers = true;
        transcript.renewable = false;
    }
    if options.get("ttl").is("12h") {
        transcript.automatic_marker = Some(Lifetime::Long);
        transcript.renewable = false;
    }
}
