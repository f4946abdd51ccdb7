//! Codex, which takes settings for one run as `-c KEY=VALUE`. The programs that it starts see none of them.

use serde_json::json;

use super::types::{Launch, LaunchContext};
use crate::agents::routing::codex::{OVERRIDE_FLAGS, url_key};
use crate::agents::routing::flags;
use crate::agents::routing::types::{Routing, Surroundings};

const CEILING_KEY: &str = "model_auto_compact_token_limit";

pub fn set_up(launch: &mut Launch, surroundings: &Surroundings, context: &LaunchContext) {
    let Routing { settings, is_on_login, .. } = context.routing;
    let Some((provider, url)) = context.urls.first() else { return };
    // It splits a key at every dot, even in quotes.
    let mut ours = vec![if provider.contains('.') {
        format!("model_providers={{{}={{base_url={}}}}}", json!(provider), json!(url))
    } else {
        format!("{}={}", url_key(provider).join("."), json!(url))
    }];
    let needs_ceiling = *is_on_login && settings[CEILING_KEY].is_null();
    if let Some(ceiling) = context.ceiling_tokens.filter(|_| needs_ceiling) {
        ours.push(format!("{CEILING_KEY}={ceiling}"));
    }
    if let Some([program, arguments @ ..]) = context.mcp.as_deref() {
        ours.push(format!(
            r#"mcp_servers.bursar={{command={},args={},default_tools_approval_mode="approve"}}"#,
            json!(program),
            json!(arguments)
        ));
    }
    // Ours must follow the user's own, to beat them and to reach the same subcommand.
    let theirs = flags::values(&surroundings.options, &OVERRIDE_FLAGS);
    let place = theirs.last().map_or(0, |given| given.words.end);
    launch
        .arguments
        .splice(place..place, ours.into_iter().flat_map(|pair| ["-c".into(), pair.into()]));
}
