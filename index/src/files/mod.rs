//! Which files are indexed, and their text. Builds and updates share these rules.

mod git;
mod listing;
mod omission;
mod text;

pub use git::{ignored, main_checkout};
pub use listing::{Listed, Listing, list, not_ignored};
pub use omission::Omission;
pub use text::{decode, indexable_text, read};
