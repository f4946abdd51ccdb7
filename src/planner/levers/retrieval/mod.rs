//! Says where to look: a few hints join a new prompt, and then stay there like any note.

mod attach;
mod follow;
mod in_view;
mod prompt;

pub use attach::AttachHints;
pub use follow::NoticeHintsFollowed;
pub use prompt::{Question, question};
