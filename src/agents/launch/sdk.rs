//! Any other program, through the variables that the official SDKs and LiteLLM read.

use anyhow::Result;

use super::types::{Launch, LaunchContext};
use super::user_settings::variable;

/// Variables that mean the same, so that the user's gateway in one counts for the others too.
struct BaseUrl {
    upstream: &'static str,
    version: &'static str,
    variables: &'static [&'static str],
}

const BASE_URLS: [BaseUrl; 4] = [
    BaseUrl {
        upstream: "anthropic",
        version: "",
        variables: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
    },
    BaseUrl {
        upstream: "openai",
        version: "/v1",
        variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    },
    BaseUrl { upstream: "gemini", version: "", variables: &["GOOGLE_GEMINI_BASE_URL"] },
    BaseUrl { upstream: "gemini", version: "/v1beta", variables: &["GEMINI_API_BASE"] },
];

pub fn set_up(launch: &mut Launch, context: &LaunchContext) -> Result<()> {
    for BaseUrl { upstream, version, variables } in BASE_URLS {
        for name in variables {
            let gateway =
                variable(name).or_else(|| variables.iter().find_map(|other| variable(other)));
            launch.environment.push((name, context.url(upstream, version, gateway)?));
        }
    }
    Ok(())
}
