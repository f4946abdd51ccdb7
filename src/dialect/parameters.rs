//! The request parameters that bound a call's cost.

use super::{Dialect, either_case};
use crate::json::{Splices, Value};
use crate::pricing::Usage;

/// Below this, an answer would be cut off before it was of any use.
const USEFUL_OUTPUT: u64 = 1024;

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

impl Dialect {
    fn output_limit(self, root: Value) -> Value {
        match self {
            Self::Anthropic => root.get("max_tokens"),
            Self::Chat => root.get("max_completion_tokens").or(root.get("max_tokens")),
            Self::Responses => root.get("max_output_tokens"),
            Self::Gemini => either_case(self.generation_config(root), "maxOutputTokens"),
        }
    }

    fn generation_config(self, root: Value) -> Value {
        either_case(self.request(root), "generationConfig")
    }

    pub fn parameters(self, root: Value) -> Parameters {
        let config = self.generation_config(root);
        let thinking = root
            .get("thinking")
            .get("budget_tokens")
            .or(either_case(either_case(config, "thinkingConfig"), "thinkingBudget"));
        let tier = root.get("speed").string().filter(|speed| speed == "fast").or(either_case(
            self.request(root),
            "serviceTier",
        )
        .string()
        .map(|tier| tier.to_lowercase()));
        Parameters {
            max_output: self.output_limit(root).count(),
            least_output: USEFUL_OUTPUT + thinking.count().unwrap_or_default(),
            answers: root
                .get("n")
                .or(either_case(config, "candidateCount"))
                .count()
                .unwrap_or(1)
                .clamp(1, 128),
            service: Usage {
                tier,
                regional: root.get("inference_geo").is("us"),
                ..Usage::default()
            },
        }
    }

    /// `openai` says that the model is OpenAI's own, whose newer models refuse `max_tokens`.
    pub fn limit_output(self, root: Value, tokens: u64, openai: bool, splices: &mut Splices) {
        let (present, tokens) = (self.output_limit(root), tokens.to_string());
        match self {
            _ if present.exists() => splices.replace(present, tokens),
            Self::Chat if openai => splices.set(root, "max_completion_tokens", &tokens),
            Self::Anthropic | Self::Chat => splices.set(root, "max_tokens", &tokens),
            Self::Responses => splices.set(root, "max_output_tokens", &tokens),
            Self::Gemini => match self.generation_config(root) {
                config if config.is_object() => splices.set(config, "maxOutputTokens", &tokens),
                _ => splices.set_within(
                    self.request(root),
                    "generationConfig",
                    "maxOutputTokens",
                    &tokens,
                ),
            },
        }
    }

    /// Asks a streamed Chat call to report its usage. Returns whether the agent had not.
    pub fn ask_for_usage(self, root: Value, splices: &mut Splices) -> bool {
        let missing = self == Self::Chat
            && root.get("stream").is_true()
            && !root.get("stream_options").get("include_usage").is_true();
        if missing {
            splices.set_within(root, "stream_options", "include_usage", "true");
        }
        missing
    }
}
