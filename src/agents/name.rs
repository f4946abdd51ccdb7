//! Names of projects, sessions and models, as others give them.

const MAX_NAME_CHARS: usize = 120;

/// A name from outside, at a length that suits a ledger.
pub fn clipped_name(text: &str) -> String {
    crate::text::clip(text, MAX_NAME_CHARS)
}
