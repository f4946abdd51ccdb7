//! Asks the index for code to go with a new prompt.

use std::path::PathBuf;
use std::time::Duration;

use super::Proxy;
use super::identity::Identity;
use crate::agents::Project;
use crate::planner::{self, Edits, Retrieved};
use crate::retrieval;
use crate::settings::Config;
use crate::transcript::{Kind, Transcript};

/// So many of the latest indexes are loaded ahead of need.
const PRELOADED: usize = 4;

impl Proxy {
    /// Blocks, up to the deadline in the settings.
    pub(super) fn retrieve(
        &self,
        config: &Config,
        identity: &Identity,
        transcript: &Transcript,
        edits: &Edits,
    ) -> Option<Retrieved> {
        let settings = &config.settings.retrieval;
        // A request without tools may be for a title, and aider chooses its own files.
        let is_agent = transcript.items.iter().any(|item| item.kind == Kind::Tool);
        let query = planner::new_prompt(transcript, edits)
            .filter(|_| is_agent && settings.tokens.max(settings.map_tokens) > 0)?;
        let root = self.index_of(config, identity)?;
        let ask = || self.indexer.ask(&self.home, settings, &root, &query, transcript.turns() == 0);
        let retrieved = tokio::task::block_in_place(ask)?;
        Some(Retrieved { allowance: settings.tokens.into(), ..retrieved })
    }

    /// The index of the agent's own checkout. Without a folder, a project's name must fit exactly one.
    pub(super) fn index_of(&self, config: &Config, identity: &Identity) -> Option<PathBuf> {
        let mut roots = retrieval::indexed(&self.home).into_iter().map(|index| index.root);
        if let Some(own) = &identity.root {
            let own = own.canonicalize().ok()?;
            return roots.find(|root| *root == own);
        }
        let mut named = roots.filter(|root| {
            Project::of(root, &config.settings.projects)
                .is_some_and(|project| project.name == identity.caller.project)
        });
        named.next().filter(|_| named.next().is_none())
    }

    pub(super) fn load_indexes(&self, wait: Duration) {
        let config = self.config.get();
        for index in retrieval::indexed(&self.home)
            .iter()
            .take(PRELOADED)
            .filter(|_| config.settings.mode == planner::Mode::Full)
        {
            self.indexer.load(&self.home, &config.settings.retrieval, &index.root, wait);
        }
    }
}
