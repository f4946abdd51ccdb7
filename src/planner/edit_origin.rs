//! What a person needs to know of an edit, beyond what replaying it takes.

use serde::{Deserialize, Serialize};

use crate::time::Millis;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EditOrigin {
    /// When the request was planned that first had it.
    pub at: Millis,
    /// Its item's turn, tool, and file or command.
    pub turn: u32,
    pub tool: String,
    pub subject: String,
    /// In the provider's tokens.
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// The ids that the texts it changed have, if they are stored.
    pub originals: Vec<String>,
}
