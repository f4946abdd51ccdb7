//! A list of values that mostly has one or none, and then takes no memory of its own.

use std::ops::Deref;

use super::value::Value;

/// `SmallVec` would do, but it makes the lifetime of all that holds it invariant.
#[derive(Clone)]
pub enum Values<'a> {
    One([Value<'a>; 1]),
    Other(Vec<Value<'a>>),
}

impl Default for Values<'_> {
    fn default() -> Self {
        Self::Other(Vec::new())
    }
}

impl<'a> Deref for Values<'a> {
    type Target = [Value<'a>];

    fn deref(&self) -> &Self::Target {
        match self {
            Self::One(only) => only,
            Self::Other(values) => values,
        }
    }
}

impl<'a> FromIterator<Value<'a>> for Values<'a> {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut values = values.into_iter();
        let Some(first) = values.next() else { return Self::default() };
        match values.next() {
            None => Self::One([first]),
            Some(second) => Self::Other([first, second].into_iter().chain(values).collect()),
        }
    }
}
