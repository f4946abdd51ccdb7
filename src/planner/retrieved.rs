//! What the code index found for a prompt, and what becomes of the hints.

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Retrieved {
    /// Best first.
    pub hits: Vec<Hit>,
    pub map: Option<String>,
    /// The most tokens that the hits may add.
    #[serde(skip)]
    pub allowance: u64,
}

#[derive(Deserialize)]
pub struct Hit {
    pub path: String,
    pub start_line: u64,
    pub end_line: u64,
    pub score: f64,
    pub text: String,
    pub symbol: String,
    /// It is all but certain to be read.
    pub confident: bool,
}

/// What one request does with hints.
#[derive(Clone, Debug, Default)]
pub struct HintUse {
    /// The agent has gone to a file of the last ones.
    pub were_followed: bool,
    /// The paths of the new ones.
    pub given: Vec<String>,
}

/// A conversation's hints so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HintMemory {
    /// The paths of the last ones, until one is followed.
    pub open: Vec<String>,
    /// How many notes in a row have not been followed.
    pub unfollowed: u32,
}

impl HintMemory {
    pub fn note(&mut self, hints: &HintUse) {
        if hints.were_followed {
            *self = Self::default();
        }
        if !hints.given.is_empty() {
            self.open.clone_from(&hints.given);
            self.unfollowed += 1;
        }
    }
}
