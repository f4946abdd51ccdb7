//! What goes into a rewrite and what comes out, and the pieces of it that dialects share.

use crate::json::{Splices, Value};
use crate::planner::View;
use crate::transcript::{Item, Transcript};

/// An agent's request, and the edits to make to it.
#[derive(Clone, Copy)]
pub struct EditedRequest<'a> {
    pub root: Value<'a>,
    pub transcript: &'a Transcript<'a>,
    pub view: &'a View,
}

#[derive(Default)]
pub struct Rewritten {
    pub splices: Splices,
    /// What `anthropic-beta` must list.
    pub betas: Vec<&'static str>,
}

pub fn raw_json(value: Value) -> String {
    String::from_utf8_lossy(value.raw()).into_owned()
}

/// Items and texts as the parts of one message, for APIs that want the roles to alternate.
pub fn joined_parts(
    items: &[&Item],
    texts: &[String],
    text_part: impl Fn(&str) -> String,
) -> String {
    let as_part = |item: &&Item| {
        if item.node.is_string() { text_part(&item.text()) } else { raw_json(item.node) }
    };
    let mut parts: Vec<String> = items.iter().map(as_part).collect();
    parts.extend(texts.iter().map(|text| text_part(text)));
    parts.join(",")
}

/// Takes items out of a message's parts. Providers refuse an empty message, so `filler` stays in one.
pub fn remove_parts(parts: Value, items: &[&Item], filler: &str, splices: &mut Splices) {
    let is_removed = |part: Value| items.iter().any(|item| item.node.span() == part.span());
    if parts.items().all(is_removed) {
        splices.replace(parts, format!("[{filler}]"));
    } else {
        splices.remove_items(parts, is_removed);
    }
}
