//! Edits to a JSON text, as replacements of byte ranges.

use std::cmp::Reverse;
use std::ops::Range;

use bytes::Bytes;

use super::text::quote;
use super::value::Value;

#[derive(Default)]
pub struct Splices {
    edits: Vec<Splice>,
    /// Containers that were empty and have been given a child, which the next must follow.
    filled: Vec<usize>,
}

struct Splice {
    range: Range<usize>,
    replacement: Bytes,
}

/// An array's element, or an object's member with its key.
struct Child {
    span: Range<usize>,
    unwanted: bool,
}

impl Splices {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn replace_range(&mut self, range: Range<usize>, bytes: impl Into<Vec<u8>>) {
        self.edits.push(Splice { range, replacement: Bytes::from(bytes.into()) });
    }

    /// A value that is absent has no place, so nothing is done for it, here or in [`Self::wrap`].
    pub fn replace(&mut self, value: Value, json: impl Into<Bytes>) {
        if value.is_written() {
            self.edits.push(Splice { range: value.span(), replacement: json.into() });
        }
    }

    /// Puts text on both sides of a value.
    pub fn wrap(&mut self, value: Value, before: &str, after: &str) {
        if !value.is_written() {
            return;
        }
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
        let inner = object.get(outer);
        if inner.is_object() {
            self.set(inner, key, json);
        } else {
            self.set(object, outer, &format!("{{{}:{json}}}", quote(key)));
        }
    }

    /// Adds a last element to an array, or a last `"key":value` to an object.
    pub fn push(&mut self, container: Value, json: &str) {
        let close = container.span().end - 1;
        let was_empty = container.descendants().nth(1).is_none();
        let separator = if was_empty && !self.filled.contains(&close) {
            self.filled.push(close);
            ""
        } else {
            ","
        };
        self.replace_range(close..close, [separator, json].concat());
    }

    /// Removes the array's elements that `unwanted` picks, with their commas.
    pub fn remove_items(&mut self, array: Value, unwanted: impl Fn(Value) -> bool) {
        let children =
            array.items().map(|item| Child { span: item.span(), unwanted: unwanted(item) });
        self.remove_unwanted(children.collect());
    }

    pub fn remove_members(&mut self, object: Value, keys: &[&str]) {
        let children = object.members().map(|(key, value)| Child {
            span: key.span().start..value.span().end,
            unwanted: keys.iter().any(|name| key.is(name)),
        });
        self.remove_unwanted(children.collect());
    }

    /// A child goes with the comma before it, or with the one after it until a child has been kept.
    fn remove_unwanted(&mut self, children: Vec<Child>) {
        let mut kept_one = false;
        for (index, child) in children.iter().enumerate() {
            if !child.unwanted {
                kept_one = true;
            } else if kept_one {
                let previous = &children[index - 1];
                self.replace_range(previous.span.end..child.span.end, "");
            } else {
                let end = children.get(index + 1).map_or(child.span.end, |next| next.span.start);
                self.replace_range(child.span.start..end, "");
            }
        }
    }

    /// The edited text. An edit that lies inside a replaced range is void.
    pub fn apply(mut self, original: &[u8]) -> Vec<u8> {
        // Of edits that start at one byte, insertions come first, and then the widest.
        self.edits.sort_by_key(|Splice { range, .. }| {
            (range.start, !range.is_empty(), Reverse(range.end))
        });
        let mut pieces = Vec::with_capacity(2 * self.edits.len() + 1);
        let mut position = 0;
        for Splice { range, replacement } in &self.edits {
            if range.start >= position {
                pieces.extend([&original[position..range.start], replacement]);
                position = range.end;
            }
        }
        pieces.push(&original[position..]);
        pieces.concat()
    }
}
