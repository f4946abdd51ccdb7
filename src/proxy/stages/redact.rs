//! The secrets guard. It runs before anything is planned, so that a replaced value reaches neither
//! the provider nor any store of ours.

use std::path::Path;
use std::sync::Arc;

use crate::ledger::Redaction;
use crate::planner::{Decision, Lever, Recipe};
use crate::proxy::request::{Identity, Parsed, Readable, Received};
use crate::proxy::state::redactions::Redactions;
use crate::secrets::{Secret, env_values, find_secrets, is_env_file};
use crate::settings::SecretsMode;
use crate::text::printable;
use crate::transcript::{Item, Kind};

const ENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];
const MAX_ENV_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct Secrets {
    /// What was found in the newest output.
    pub findings: Vec<Decision>,
    /// The request without its secrets, if that differs. It must be parsed again.
    pub clean_request: Option<Arc<Received>>,
}

pub fn run(redactions: &Redactions, parsed: &Parsed, identity: &Identity) -> Secrets {
    let received = parsed.received;
    let Some(request) = parsed.readable() else { return Secrets::default() };
    if received.is_clean {
        return Secrets::default();
    }
    let replaces =
        received.config.settings.secrets == SecretsMode::Replace && !received.is_signed();
    let mut findings = Vec::new();
    for found in search_newest(request, identity.checkout.as_deref()) {
        findings.push(report(&found, replaces));
        if replaces {
            redactions.add(found.item.digest, found.redaction);
        }
    }
    if replaces {
        drop(redactions.catch_up());
    }
    if received.is_signed() {
        return Secrets { findings, clean_request: None };
    }
    // Earlier replacements are made again whatever the setting is now, or the cache would be lost.
    let clean_body = redactions.apply(request.transcript, &received.body);
    Secrets { findings, clean_request: clean_body.map(|body| with_clean_body(received, body)) }
}

fn with_clean_body(received: &Received, body: Vec<u8>) -> Arc<Received> {
    let mut clean = Received { body: body.into(), is_clean: true, ..received.clone() };
    clean.outgoing.set_body(clean.body.clone());
    Arc::new(clean)
}

/// An item that holds secrets.
struct Found<'a> {
    item: &'a Item<'a>,
    kinds: Vec<&'static str>,
    redaction: Redaction,
}

fn search_newest<'a>(request: Readable<'a>, checkout: Option<&Path>) -> Vec<Found<'a>> {
    let Readable { received, transcript, .. } = request;
    let is_searched = |item: &&Item| match item.kind {
        Kind::Result => true,
        // Claude Code has a large file's tokens counted by sending it as a user's message.
        Kind::Prompt => received.only_counts_tokens(),
        _ => false,
    };
    let newest: Vec<&Item> = transcript.newest().iter().filter(is_searched).collect();
    if received.config.settings.secrets == SecretsMode::Off || newest.is_empty() {
        return Vec::new();
    }
    let known = checkout.map(project_secrets).unwrap_or_default();
    newest.into_iter().filter_map(|item| search_item(item, &known)).collect()
}

fn search_item<'a>(item: &'a Item<'a>, known: &[String]) -> Option<Found<'a>> {
    let from_env_file = is_env_file(item.subject());
    let mut found = Found { item, kinds: Vec::new(), redaction: Redaction::new() };
    for text in item.texts.iter().map(|text| text.text()) {
        let secrets = find_secrets(&text, from_env_file, known);
        for secret in &secrets {
            if !found.kinds.contains(&secret.kind) {
                found.kinds.push(secret.kind);
            }
        }
        found.redaction.push((!secrets.is_empty()).then(|| without(&secrets, text.len())));
    }
    (!found.kinds.is_empty()).then_some(found)
}

/// The recipe for a text of that length without its secrets.
fn without(secrets: &[Secret], length: usize) -> Recipe {
    let mut recipe = Recipe::default();
    let mut done = 0;
    for secret in secrets {
        recipe.copy(done..secret.range.start);
        recipe.write("[bursar:secret-withheld]");
        done = secret.range.end;
    }
    recipe.copy(done..length);
    recipe
}

fn report(found: &Found, is_replaced: bool) -> Decision {
    let source = format!("{} {}", found.item.name, found.item.subject());
    let outcome = if is_replaced {
        "was replaced"
    } else {
        "went to the provider. Set secrets = \"replace\" to hold such values back"
    };
    let reason =
        format!("{} in the output of {} {outcome}", found.kinds.join(" and "), source.trim());
    tracing::warn!("{}", printable(&reason));
    Decision { lever: Lever::Secrets, reason }
}

/// The values in the checkout's own `.env` files.
fn project_secrets(checkout: &Path) -> Vec<String> {
    let mut values = Vec::new();
    for path in ENV_FILES.map(|name| checkout.join(name)) {
        let is_small_file =
            path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_ENV_BYTES);
        if is_small_file
            && let Ok(bytes) = std::fs::read(path)
            && let Some(text) = crate::text::decode(bytes)
        {
            values.extend(env_values(&text).map(|value| value.as_str().to_owned()));
        }
    }
    values
}
