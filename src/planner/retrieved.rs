//! What the code index found for a prompt.

use serde::Deserialize;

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
    pub confident: bool,
}
