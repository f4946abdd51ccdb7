//! The secrets guard. It runs before anything is planned, so that a replaced value reaches neither
//! the provider nor any store of ours.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::agents::project_secrets;
use crate::json::{RawOffsets, Splices, quote};
use crate::ledger::Redaction;
use crate::planner::trim::inner_outputs;
use crate::planner::{Decision, Fingerprint, Lever, Recipe};
use crate::proxy::request::{Identity, Parsed, Readable, Received};
use crate::proxy::state::conversations::Conversations;
use crate::proxy::state::redactions::Redactions;
use crate::secrets::{
    Secret, SecretsMode, WITHHELD, describe_finding, find_secrets, is_env_file, merge_overlaps,
};
use crate::transcript::{Item, Kind, Transcript};

#[derive(Default)]
pub struct Secrets {
    /// What was found in the newest output.
    pub findings: Vec<Decision>,
    /// The request without its secrets, if that differs. It must be parsed again.
    pub clean_request: Option<Arc<Received>>,
}

pub fn run(
    redactions: &Redactions,
    conversations: &Conversations,
    parsed: &Parsed,
    identity: &Identity,
) -> Secrets {
    let received = parsed.received;
    let Some(request) = parsed.readable() else { return Secrets::default() };
    if received.is_clean {
        return Secrets::default();
    }
    let transcript = request.transcript;
    let found = search_newest(request, identity.checkout.as_deref());
    let replaces = received.config.settings.secrets == SecretsMode::Replace;
    let mut to_apply = BTreeMap::new();
    if !received.is_signed() {
        if replaces {
            drop(redactions.catch_up());
        }
        // Earlier replacements are made again whatever the setting is now, or the cache would be lost.
        to_apply = redactions.of(transcript);
        // Release 0.1.0 kept those of counted messages too, which must not reword a new prompt.
        let is_new_prompt = |index: usize| {
            index >= transcript.newest_start() && transcript.items[index].kind == Kind::Prompt
        };
        to_apply.retain(|&index, _| !is_new_prompt(index));
        for new in found.iter().filter(|_| replaces) {
            to_apply.entry(new.index).or_insert_with(|| new.redaction.clone());
        }
        leave_what_has_gone_up(&mut to_apply, conversations, transcript, identity);
    }
    let mut findings = Vec::new();
    for new in found {
        let is_replaced = to_apply.contains_key(&new.index);
        findings.push(report(&new, is_replaced));
        if is_replaced && !received.only_counts_tokens() {
            redactions.add(new.item.digest, new.redaction);
        }
    }
    let clean_request = (!to_apply.is_empty())
        .then(|| with_clean_body(received, apply(&to_apply, transcript, &received.body)));
    Secrets { findings, clean_request }
}

/// A secret that a conversation has sent cannot be called back, and to replace it now would cost the
/// cache and the thinking after it.
fn leave_what_has_gone_up(
    to_apply: &mut BTreeMap<usize, Redaction>,
    conversations: &Conversations,
    transcript: &Transcript,
    identity: &Identity,
) {
    if to_apply.is_empty() {
        return;
    }
    let places = to_apply.keys().map(|&index| transcript.items[index].place).collect();
    let sent = conversations.sent_among(identity, &Fingerprint::of(transcript), places);
    to_apply.retain(|&index, _| !sent.contains(&transcript.items[index].place));
}

fn apply(redactions: &BTreeMap<usize, Redaction>, transcript: &Transcript, body: &[u8]) -> Vec<u8> {
    let mut splices = Splices::default();
    for (&index, redaction) in redactions {
        for (text, recipe) in transcript.items[index].texts.iter().zip(redaction) {
            if let Some(recipe) = recipe {
                splices.replace(*text, quote(&recipe.render(&text.text())));
            }
        }
    }
    splices.apply(body)
}

fn with_clean_body(received: &Received, body: Vec<u8>) -> Arc<Received> {
    let mut clean = Received { body: body.into(), is_clean: true, ..received.clone() };
    clean.outgoing.set_body(clean.body.clone());
    Arc::new(clean)
}

/// An item that holds secrets.
struct Found<'a> {
    index: usize,
    item: &'a Item<'a>,
    kinds: Vec<&'static str>,
    redaction: Redaction,
}

fn search_newest<'a>(request: Readable<'a>, checkout: Option<&Path>) -> Vec<Found<'a>> {
    let Readable { received, transcript, .. } = request;
    let is_searched = |&index: &usize| match transcript.items[index].kind {
        Kind::Result => true,
        // Claude Code has a large file's tokens counted by sending it as a user's message.
        Kind::Prompt => received.only_counts_tokens(),
        _ => false,
    };
    let newest = transcript.newest_start()..transcript.items.len();
    let newest: Vec<usize> = newest.filter(is_searched).collect();
    if received.config.settings.secrets == SecretsMode::Off || newest.is_empty() {
        return Vec::new();
    }
    let known = checkout.map(project_secrets).unwrap_or_default();
    newest.into_iter().filter_map(|index| search_item(transcript, index, &known)).collect()
}

fn search_item<'a>(
    transcript: &'a Transcript,
    index: usize,
    known: &[String],
) -> Option<Found<'a>> {
    let item = &transcript.items[index];
    let from_env_file = is_env_file(item.subject());
    let mut found = Found { index, item, kinds: Vec::new(), redaction: Redaction::new() };
    for text in item.texts.iter().map(|text| text.text()) {
        let secrets = secrets_in(&text, from_env_file, known);
        for secret in &secrets {
            if !found.kinds.contains(&secret.kind) {
                found.kinds.push(secret.kind);
            }
        }
        found.redaction.push((!secrets.is_empty()).then(|| without(&secrets, text.len())));
    }
    (!found.kinds.is_empty()).then_some(found)
}

/// Inside a command's result object, escapes would hide the starts of lines.
fn secrets_in(text: &str, from_env_file: bool, known: &[String]) -> Vec<Secret> {
    let mut secrets = find_secrets(text, from_env_file, known);
    for output in inner_outputs(text) {
        let base = output.string.start + 1;
        let mut offsets = RawOffsets::new(&text[base..output.string.end - 1]);
        for Secret { kind, range } in find_secrets(&output.text, from_env_file, known) {
            let range = base + offsets.of(range.start)..base + offsets.of(range.end);
            secrets.push(Secret { kind, range });
        }
    }
    merge_overlaps(secrets)
}

/// The recipe for a text of that length without its secrets.
fn without(secrets: &[Secret], length: usize) -> Recipe {
    let mut recipe = Recipe::default();
    let mut done = 0;
    for secret in secrets {
        recipe.copy(done..secret.range.start);
        recipe.write(WITHHELD);
        done = secret.range.end;
    }
    recipe.copy(done..length);
    recipe
}

fn report(found: &Found, is_replaced: bool) -> Decision {
    let source = format!("the output of {} {}", found.item.name, found.item.subject());
    let reason = describe_finding(&found.kinds, &source, is_replaced);
    tracing::warn!("{reason}");
    Decision { lever: Lever::Secrets, reason }
}
