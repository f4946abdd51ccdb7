//! A cursor into a [`Document`].

use std::borrow::Cow;
use std::ops::Range;

use super::scan::{Document, key_bit};
use super::text::{UNICODE_ESCAPE_BYTES, unescape};
use crate::digest::Digest;

/// Far above any real count.
const MAX_COUNT: f64 = 1e10;

// These keep values of different types apart in a digest. Digests are stored, so they are fixed.
const OBJECT_SEED: Digest = Digest(1);
const ARRAY_SEED: Digest = Digest(2);
const SCALAR_MARK: Digest = Digest(3);

/// One value, or the absence of one: look-ups chain without checks, and end in `None` or "".
#[derive(Clone, Copy, Default)]
pub struct Value<'a> {
    document: Option<&'a Document<'a>>,
    index: u32,
}

impl Document<'_> {
    pub fn root(&self) -> Value<'_> {
        Value::new(self, 0)
    }
}

impl<'a> Value<'a> {
    fn new(document: &'a Document<'a>, index: u32) -> Self {
        Self { document: Some(document), index }
    }

    #[inline]
    pub fn span(self) -> Range<usize> {
        self.document.map_or(0..0, |document| {
            let node = document.node(self.index);
            node.start as usize..node.end as usize
        })
    }

    #[inline]
    pub fn raw(self) -> &'a [u8] {
        self.document.map_or(&[], |document| &document.bytes[self.span()])
    }

    /// Whether the value is written down at all, even as `null`.
    pub fn is_written(self) -> bool {
        self.document.is_some()
    }

    /// Whether the value is there and not `null`.
    #[inline]
    pub fn exists(self) -> bool {
        !matches!(self.raw().first(), None | Some(b'n'))
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.raw().first() == Some(&b'"')
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.raw().first() == Some(&b'[')
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.raw().first() == Some(&b'{')
    }

    pub fn is_true(self) -> bool {
        self.raw() == b"true"
    }

    /// The decoded string, or "" for any other value.
    pub fn text(self) -> Cow<'a, str> {
        match self.raw() {
            [b'"', inner @ .., b'"'] => unescape(inner),
            _ => Cow::Borrowed(""),
        }
    }

    /// The decoded string, unless it is empty.
    pub fn string(self) -> Option<String> {
        Some(self.text().into_owned()).filter(|text| !text.is_empty())
    }

    /// Whether this is the given string, which must need no escapes.
    #[inline]
    pub fn is(self, word: &str) -> bool {
        match self.raw() {
            [b'"', inner @ .., b'"'] if inner.len() <= word.len() => inner == word.as_bytes(),
            [b'"', inner @ .., b'"'] => {
                let may_be_escaped_word =
                    inner.len() <= UNICODE_ESCAPE_BYTES * word.len() && inner.contains(&b'\\');
                may_be_escaped_word && self.text() == word
            }
            _ => false,
        }
    }

    pub fn number(self) -> Option<f64> {
        let text = std::str::from_utf8(self.raw()).ok()?;
        text.parse::<f64>().ok().filter(|number| number.is_finite())
    }

    /// A count, capped so that sums cannot overflow.
    pub fn count(self) -> Option<u64> {
        self.number().filter(|number| *number >= 0.0).map(|number| number.min(MAX_COUNT) as u64)
    }

    /// The values directly inside this one, or none if `wanted` is false.
    fn children(self, wanted: bool) -> impl Iterator<Item = Self> + use<'a> {
        let document = if wanted { self.document } else { None };
        let mut index = self.index + 1;
        std::iter::from_fn(move || {
            let document = document?;
            if index >= document.node(self.index).next {
                return None;
            }
            let child = Self::new(document, index);
            index = document.node(index).next;
            Some(child)
        })
    }

    /// An array's elements.
    pub fn items(self) -> impl Iterator<Item = Self> + use<'a> {
        self.children(self.is_array())
    }

    pub fn first(self) -> Self {
        self.items().next().unwrap_or_default()
    }

    /// An object's keys and values.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> + use<'a> {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// The member of that name. Of duplicates the last counts, as in the providers' parsers.
    #[inline]
    pub fn get(self, key: &str) -> Self {
        let bit = key_bit(key.as_bytes());
        match self.document {
            Some(document) if document.node(self.index).keys & bit != 0 => {
                self.find(document, key, bit)
            }
            _ => Self::default(),
        }
    }

    fn find(self, document: &'a Document<'a>, key: &str, bit: u32) -> Self {
        let mut found = Self::default();
        let mut key_index = self.index + 1;
        let end = document.node(self.index).next;
        while key_index < end {
            let value_index = key_index + 1;
            let may_match = document.node(key_index).keys & bit != 0;
            if may_match && Self::new(document, key_index).is(key) {
                found = Self::new(document, value_index);
            }
            key_index = document.node(value_index).next;
        }
        found
    }

    /// The values of all members of that name, at any depth, if it is written without escapes.
    pub fn search(self, key: &'a str) -> impl Iterator<Item = Self> + use<'a> {
        let bit = key_bit(key.as_bytes());
        let is_key = move |value: &Self| {
            let may_match =
                value.document.is_some_and(|document| document.node(value.index).keys == bit);
            may_match && value.is(key)
        };
        self.descendants().filter(is_key).map(|key| Self { index: key.index + 1, ..key })
    }

    /// How many values [`Self::descendants`] gives.
    pub fn size(self) -> usize {
        self.document.map_or(0, |document| (document.node(self.index).next - self.index) as usize)
    }

    /// This value and all inside it, keys included, in the order of the text.
    pub fn descendants(self) -> impl Iterator<Item = Self> + use<'a> {
        self.document.into_iter().flat_map(move |document| {
            let end = document.node(self.index).next;
            (self.index..end).map(move |index| Self::new(document, index))
        })
    }

    /// A hash of the meaning: blind to spacing, escapes, key order and top-level `ignored` keys.
    pub fn digest(self, ignored: &[&str]) -> Digest {
        if self.is_object() {
            let kept = self.members().filter(|(key, _)| !ignored.iter().any(|name| key.is(name)));
            let members = kept.map(|(key, value)| key.digest(&[]).and(value.digest(&[])).0);
            // A sum is the same in any order.
            Digest(members.fold(OBJECT_SEED.0, u64::wrapping_add))
        } else if self.is_array() {
            self.items().fold(ARRAY_SEED, |sum, item| sum.and(item.digest(&[])))
        } else if self.is_string() {
            Digest::of(self.text().as_bytes())
        } else {
            Digest::of(self.raw()).and(SCALAR_MARK)
        }
    }
}
