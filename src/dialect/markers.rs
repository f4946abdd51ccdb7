//! Cache markers as they are written. Their form goes by the model's scheme and not by the dialect,
//! since routers take Anthropic's in a Chat request.

use crate::json::{Splices, Value};
use crate::planner::{Part, Plan, Scheme};
use crate::transcript::{Lifetime, Transcript};

/// The member that marks a block.
#[derive(Clone, Copy)]
pub struct Marker {
    pub key: &'static str,
    pub json: &'static str,
}

impl Marker {
    fn new(scheme: Scheme, lifetime: Lifetime) -> Self {
        let breakpoint = |json| Self { key: "prompt_cache_breakpoint", json };
        let cache_control = |json| Self { key: "cache_control", json };
        match (scheme, lifetime) {
            (Scheme::Breakpoints, Lifetime::Short) => breakpoint(r#"{"mode":"explicit"}"#),
            (Scheme::Breakpoints, Lifetime::Long) => {
                breakpoint(r#"{"mode":"explicit","ttl":"12h"}"#)
            }
            (_, Lifetime::Short) => cache_control(r#"{"type":"ephemeral"}"#),
            (_, Lifetime::Long) => cache_control(r#"{"type":"ephemeral","ttl":"1h"}"#),
        }
    }
}

/// A marker of ours, with the index of its item.
pub struct AddedMarker {
    pub item: usize,
    pub marker: Marker,
}

pub fn added_markers(plan: &Plan, scheme: Scheme) -> Vec<AddedMarker> {
    let mut added = Vec::new();
    for mark in plan.marks.iter().filter(|mark| mark.ours) {
        let block = plan.blocks[mark.block];
        debug_assert_eq!(block.part, Part::Item);
        added.push(AddedMarker { item: block.item, marker: Marker::new(scheme, mark.lifetime) });
    }
    added
}

/// Gives the agent's own markers the long lifetime where the plan has it.
pub fn lengthen_agents_markers(
    plan: &Plan,
    root: Value,
    transcript: &Transcript,
    splices: &mut Splices,
) {
    let mut markers = Vec::new();
    for mark in plan.marks.iter().filter(|mark| !mark.ours && mark.lifetime == Lifetime::Long) {
        let node = transcript.items[plan.blocks[mark.block].item].node;
        markers.extend(node.get("content").items().map(|part| part.get("cache_control")));
        markers.push(node.get("cache_control"));
        // A marker on the request stands for one on its last block.
        if mark.block + 1 == plan.blocks.len() {
            markers.push(root.get("cache_control"));
        }
    }
    markers.retain(|marker| marker.is_object() && !marker.get("ttl").is("1h"));
    markers.sort_by_key(|marker| marker.span().start);
    markers.dedup_by_key(|marker| marker.span().start);
    for marker in markers {
        splices.set(marker, "ttl", "\"1h\"");
    }
}
