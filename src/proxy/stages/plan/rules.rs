//! What kind of caller a request is from, and what its upstream accepts.

use crate::agents::Agent;
use crate::dialect::Dialect;
use crate::ledger::{Call, Caller, RecordKey};
use crate::planner::{Backend, Lever, Mode, ModelRules};
use crate::proxy::call::Refused;
use crate::proxy::request::{Identity, Readable};
use crate::proxy::state::records::CallerKind;
use crate::time;

pub fn caller_kind(request: Readable, identity: &Identity, row: &Call) -> CallerKind {
    let has_tools = request.transcript.has_tools();
    let mut caller = row.caller.agent.clone();
    if caller.is_empty() {
        caller.push_str("unnamed clients");
    }
    if !row.caller.subagent.is_empty() {
        caller.push_str(" sub-agents");
    }
    if !has_tools {
        caller.push_str(" without tools");
    }
    let key = RecordKey {
        upstream: row.upstream.clone(),
        model: row.model.clone(),
        project: row.caller.project.clone(),
        caller,
    };
    // Other agents' requests without tools are for titles and the like.
    let is_coding_agent = match identity.agent {
        Some(agent) => has_tools || agent == Agent::Aider,
        None => request.transcript.has_shell(),
    };
    CallerKind { key, is_coding_agent, is_main: row.caller.subagent.is_empty() }
}

pub fn model_rules(request: Readable, caller: &Caller, refused: Option<Refused>) -> ModelRules {
    let Readable { received, transcript, .. } = request;
    let mut levers_off = Vec::from_iter(refused.map(|refused| refused.lever));
    if received.only_counts_tokens() {
        // Without our markers the cache looks cold, and clearing would make the count too low.
        levers_off.extend([Lever::Markers, Lever::Clearing]);
    }
    let prices = &received.config.prices;
    let names_clearing = |refused: Refused| refused.is_named && refused.lever == Lever::Clearing;
    ModelRules {
        allows_own_calls: !caller.subscription,
        is_main: caller.subagent.is_empty(),
        levers_off,
        refuses_clearing: refused.is_some_and(names_clearing),
        ..ModelRules::new(prices, &transcript.model, backend(request, caller), time::now())
    }
}

fn backend(Readable { received, dialect, transcript, .. }: Readable, caller: &Caller) -> Backend {
    let model = &transcript.model;
    let is_openais_api = || {
        let is_at_openai =
            received.route.upstream == "openai" || received.address.host() == "api.openai.com";
        is_at_openai && !caller.subscription && received.config.prices.is_by_openai(model)
    };
    match dialect {
        Dialect::Anthropic => Backend::Anthropic,
        Dialect::Chat | Dialect::Responses if is_openais_api() => Backend::OpenAi,
        Dialect::Chat if model.contains("claude") => Backend::Router,
        Dialect::Chat | Dialect::Responses | Dialect::Gemini => Backend::Plain,
    }
}

/// Why we may not ask for the flex tier, in words.
pub fn obstacle_to_flex(request: Readable, rules: &ModelRules, mode: Mode) -> Option<&'static str> {
    let Readable { received, dialect, root, .. } = request;
    let is_at_gemini = received.route.upstream == "gemini"
        || received.address.host() == "generativelanguage.googleapis.com";
    // Vertex takes its tier in a header.
    let is_on_vertex = received.outgoing.uri.path().contains("/publishers/");
    let is_geminis_api = dialect == Dialect::Gemini && is_at_gemini && !is_on_vertex;
    let has_tiers = rules.backend == Backend::OpenAi || is_geminis_api;
    let agents_tier = dialect.parameters(root).service.tier;
    let is_left_open = matches!(agents_tier.as_deref(), None | Some("auto" | "unspecified"));
    if mode == Mode::Observe {
        Some("this conversation is only observed")
    } else if !rules.allows_own_calls {
        Some("a login has none")
    } else if rules.price.flex_factor().is_none() {
        Some("the model has none")
    } else if !has_tiers {
        Some("only OpenAI's and Gemini's own APIs are known to have it")
    } else if !is_left_open {
        Some("the agent has named a tier itself")
    } else {
        None
    }
}
