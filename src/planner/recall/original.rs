//! What a marker leads back to.

use crate::digest::Digest;

/// Text that is left out, and must be stored before the request leaves.
pub struct Original {
    pub id: String,
    pub text: String,
}

impl Original {
    pub fn id_of(text: &str) -> String {
        Digest::of(text).short()
    }
}
