//! The secrets guard's settings. Its patterns are in a crate that the indexer shares.

pub use bursar_secrets::{Secret, WITHHELD, find_secrets, is_env_file, merge_overlaps, withhold};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// What to do about a secret in tool output.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SecretsMode {
    Off,
    #[default]
    Warn,
    Replace,
}

/// What is needed to guard text that Bursar itself puts into a request.
#[derive(Clone, Default)]
pub struct Guard {
    pub mode: SecretsMode,
    /// The values in the project's own `.env` files.
    pub known: Vec<String>,
}

/// `source` says where secrets of these kinds were found.
pub fn describe_finding(kinds: &[&str], source: &str, is_replaced: bool) -> String {
    let outcome = if is_replaced {
        "was replaced"
    } else {
        "went to the provider. Set secrets = \"replace\" to hold such values back"
    };
    format!("{} in {} {outcome}", kinds.join(" and "), source.trim())
}
