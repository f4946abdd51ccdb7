//! The secrets guard. It runs before all else, so that a replaced value reaches neither the provider
//! nor any store of ours. Only the places of replacements are kept, to make them again.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use parking_lot::{Mutex, RwLock};

use super::Proxy;
use super::receive::Received;
use crate::dialect::Endpoint;
use crate::digest::Digest;
use crate::json::{Splices, quote};
use crate::ledger::{Ledger, Redaction};
use crate::planner::{Decision, Lever, Recipe};
use crate::secrets::{env_values, find_secrets, is_env_file};
use crate::settings::Guarding;
use crate::transcript::{Item, Kind, Transcript};

const ENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];
const MAX_ENV_BYTES: u64 = 256 << 10;

/// The replacements in force, by item.
#[derive(Default)]
pub struct Redactions {
    all: RwLock<HashMap<Digest, Redaction>>,
    /// Which opening of the ledger has been read, and up to which number.
    read: Mutex<(Digest, i64)>,
}

impl Redactions {
    /// Loads those that are new in the ledger, as from another proxy. Blocks.
    pub fn catch_up(&self, ledger: &Ledger) -> Result<()> {
        let (opening, (known, number)) = (ledger.opening()?, *self.read.lock());
        for (number, item, redaction) in
            ledger.redactions_after(if opening == known { number } else { 0 })?
        {
            self.all.write().insert(item, redaction);
            *self.read.lock() = (opening, number);
        }
        Ok(())
    }
}

impl Proxy {
    /// What was found in the newest output, and the body without its secrets if that differs. Blocks.
    pub(super) fn guard_secrets(
        &self,
        received: &Received,
        transcript: &Transcript,
        root: Option<&Path>,
    ) -> (Vec<Decision>, Option<Vec<u8>>) {
        let (mode, mut decisions) = (received.config.settings.secrets, Vec::new());
        let signed = super::headers::signs_body(&received.outgoing.headers);
        let replaces = mode == Guarding::Replace && !signed;
        // Claude Code has a large file's tokens counted by sending it as a user's message.
        let counting = matches!(received.endpoint, Endpoint::Count(_));
        let newest: Vec<&Item> = transcript.items[transcript.newest()..]
            .iter()
            .filter(|item| {
                mode != Guarding::Off
                    && (item.kind == Kind::Result || counting && item.kind == Kind::Prompt)
            })
            .collect();
        let known = root.filter(|_| !newest.is_empty()).map(project_secrets).unwrap_or_default();
        for item in newest {
            let Some((kinds, redaction)) = inspect(item, &known) else { continue };
            let source = format!("{} {}", item.name, item.subject());
            let outcome = if replaces {
                "was replaced"
            } else {
                "went to the provider. Set secrets = \"replace\" to hold such values back"
            };
            let reason = format!("{kinds} in the output of {} {outcome}", source.trim());
            tracing::warn!("{}", crate::text::printable(&reason));
            decisions.push(Decision { lever: Lever::Secrets, reason });
            if replaces {
                // Replaced even if it cannot be stored: a leak is worse than a lost cache.
                drop(
                    self.ledger
                        .store_redaction(item.digest, &redaction)
                        .inspect_err(|error| tracing::warn!("cannot store that: {error:#}")),
                );
                self.redactions.all.write().entry(item.digest).or_insert(redaction);
            }
        }

        if replaces {
            drop(self.redactions.catch_up(&self.ledger));
        }
        let all = self.redactions.all.read();
        if signed || all.is_empty() {
            return (decisions, None);
        }
        let mut splices = Splices::default();
        for (item, redaction) in
            transcript.items.iter().filter_map(|item| Some((item, all.get(&item.digest)?)))
        {
            for (text, recipe) in item
                .texts
                .iter()
                .zip(redaction)
                .filter_map(|(text, recipe)| Some((text, recipe.as_ref()?)))
            {
                splices.replace(*text, quote(&recipe.render(&text.text())));
            }
        }
        (decisions, (!splices.is_empty()).then(|| splices.apply(&received.body)))
    }
}

fn inspect(item: &Item, known: &[String]) -> Option<(String, Redaction)> {
    let (from_env_file, mut kinds) =
        (item.action.as_ref().is_some_and(|action| is_env_file(&action.subject)), Vec::new());
    let recipe = |text: &crate::json::Value| {
        let (text, mut recipe, mut done) = (text.text(), Recipe::default(), 0);
        for secret in find_secrets(&text, from_env_file, known) {
            recipe.copy(done..secret.range.start);
            recipe.write("[bursar:secret-withheld]");
            kinds.extend((!kinds.contains(&secret.kind)).then_some(secret.kind));
            done = secret.range.end;
        }
        recipe.copy(done..text.len());
        (done > 0).then_some(recipe)
    };
    let redaction: Redaction = item.texts.iter().map(recipe).collect();
    (!kinds.is_empty()).then(|| (kinds.join(" and "), redaction))
}

fn project_secrets(root: &Path) -> Vec<String> {
    let files = ENV_FILES.iter().map(|name| root.join(name)).filter(|path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_ENV_BYTES)
    });
    let texts = files.filter_map(|path| crate::text::decode(std::fs::read(path).ok()?));
    texts
        .flat_map(|text| {
            env_values(&text).map(|value| value.as_str().to_owned()).collect::<Vec<_>>()
        })
        .collect()
}
