//! Edits to a JSON text, as replacements of byte ranges.

use std::ops::Range;

use bytes::Bytes;

use super::text::quote;
use super::value::Value;

#[derive(Default)]
pub struct Splices {
    edits: Vec<(Range<usize>, Bytes)>,
    /// Containers that were empty and have been given a child, which the next must follow.
    filled: Vec<usize>,
}

impl Splices {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn replace_range(&mut self, range: Range<usize>, bytes: impl Into<Vec<u8>>) {
        self.edits.push((range, bytes.into().into()));
    }

    pub fn replace(&mut self, value: Value, json: impl Into<Bytes>) {
        self.edits.push((value.span(), json.into()));
    }

    /// Puts text on both sides of a value.
    pub fn wrap(&mut self, value: Value, before: &str, after: &str) {
        let Range { start, end } = value.span();
        self.replace_range(start..start, before);
        self.replace_range(end..end, after);
    }

    /// Gives an object's member a value, adding the member at the end if it is missing.
    pub fn set(&mut self, object: Value, key: &str, json: &str) {
        let present = object.get(key);
        if present.is_written() {
            self.replace(present, json.to_owned());
        } else if object.is_object() {
            self.push(object, &format!("{}:{json}", quote(key)));
        }
    }

    /// Sets `outer.key`, creating `outer` if need be.
    pub fn set_within(&mut self, object: Value, outer: &str, key: &str, json: &str) {
        match object.get(outer) {
            inner if inner.is_object() => self.set(inner, key, json),
            _ => self.set(object, outer, &format!("{{{}:{json}}}", quote(key))),
        }
    }

    /// Adds a last element to an array, or a last `"key":value` to an object.
    pub fn push(&mut self, container: Value, json: &str) {
        let close = container.span().end - 1;
        let first = container.descendants().nth(1).is_none() && !self.filled.contains(&close);
        if first {
            self.filled.push(close);
        }
        self.replace_range(close..close, [if first { "" } else { "," }, json].concat());
    }

    /// Removes the array's elements that `unwanted` picks, with their commas.
    pub fn remove_items(&mut self, array: Value, unwanted: impl Fn(Value) -> bool) {
        self.remove_spans(array.items().map(|item| (item.span(), unwanted(item))).collect());
    }

    pub fn remove_members(&mut self, object: Value, keys: &[&str]) {
        let spans = object.members().map(|(key, value)| {
            (key.span().start..value.span().end, keys.iter().any(|name| key.is(name)))
        });
        self.remove_spans(spans.collect());
    }

    fn remove_spans(&mut self, spans: Vec<(Range<usize>, bool)>) {
        let mut kept_one = false;
        for (at, (span, unwanted)) in spans.iter().enumerate() {
            if !unwanted {
                kept_one = true;
            } else if kept_one {
                self.replace_range(spans[at - 1].0.end..span.end, "");
            } else {
                let end = spans.get(at + 1).map_or(span.end, |(next, _)| next.start);
                self.replace_range(span.start..end, "");
            }
        }
    }

    /// The edited text. An edit that lies inside a replaced range is void.
    pub fn apply(mut self, original: &[u8]) -> Vec<u8> {
        self.edits.sort_by_key(|(range, _)| {
            (range.start, !range.is_empty(), std::cmp::Reverse(range.end))
        });
        let (mut pieces, mut at) = (Vec::with_capacity(2 * self.edits.len() + 1), 0);
        for (range, bytes) in &self.edits {
            if range.start >= at {
                pieces.extend([&original[at..range.start], bytes]);
                at = range.end;
            }
        }
        pieces.push(&original[at..]);
        pieces.concat()
    }
}
