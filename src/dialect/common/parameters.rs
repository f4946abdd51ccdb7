//! What a request says besides its prompt: its model, its session, and what bounds its cost.

use super::items::either_case;
use crate::json::{Document, Value};
use crate::pricing::Usage;

/// Below this, an answer would be cut off before it was of any use.
const USEFUL_OUTPUT: u64 = 1024;
const MAX_ANSWERS: u64 = 128;

#[derive(Clone, Debug, Default)]
pub struct Parameters {
    pub max_output: Option<u64>,
    /// The lowest output limit that the request would still accept and profit from.
    pub least_output: u64,
    /// How many answers are generated, each up to the limit.
    pub answers: u64,
    /// The service tier and region asked for, with no tokens.
    pub service: Usage,
}

impl Parameters {
    /// Gateways accept one dialect's parameters in another, so each is looked for under all its names.
    pub(in crate::dialect) fn read(root: Value, request: Value, output_limit: Value) -> Self {
        let generation = either_case(request, "generationConfig");
        let gemini_budget =
            either_case(either_case(generation, "thinkingConfig"), "thinkingBudget");
        let thinking_budget = root.get("thinking").get("budget_tokens").or(gemini_budget);
        let answers = root.get("n").or(either_case(generation, "candidateCount"));
        let tier = if root.get("speed").is("fast") {
            Some("fast".to_owned())
        } else {
            either_case(request, "serviceTier").string().map(|tier| tier.to_lowercase())
        };
        let regional = root.get("inference_geo").is("us");
        Self {
            max_output: output_limit.count(),
            least_output: USEFUL_OUTPUT + thinking_budget.count().unwrap_or_default(),
            answers: answers.count().unwrap_or(1).clamp(1, MAX_ANSWERS),
            service: Usage { tier, regional, ..Usage::default() },
        }
    }
}

/// The model that a request names, in its body or its path.
pub fn model_of(root: Value, path: &str) -> Option<String> {
    root.get("model").string().or_else(|| model_in_path(path))
}

fn model_in_path(path: &str) -> Option<String> {
    let at_google = || path.rsplit_once("/models/")?.1.split([':', '/']).next();
    // Bedrock's ids hold colons.
    let at_bedrock = || path.rsplit_once("/model/")?.1.split('/').next();
    let name = percent_encoding::percent_decode_str(at_google().or_else(at_bedrock)?);
    Some(name.decode_utf8_lossy().into_owned())
}

/// The model that a body beyond parsing seems to name.
pub fn model_in_raw(body: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new(r#"(?-u)"model"\s*:\s*"([\w./:@-]{1,200})""#).ok()?;
    Some(String::from_utf8_lossy(&pattern.captures(body)?[1]).into_owned())
}

/// The session that a request's body names.
pub fn session_of(root: Value) -> Option<String> {
    let user = root.get("metadata").get("user_id").text();
    let in_user = match Document::parse(user.as_bytes()) {
        Ok(user) => user.root().get("session_id").string(),
        Err(_) => user.split_once("_session_").map(|(_, session)| session.to_owned()),
    };
    in_user.or(root.get("client_metadata").get("session_id").string())
}
