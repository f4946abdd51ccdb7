//! Asks the index for code to go with a new prompt.

use std::path::PathBuf;
use std::time::Duration;

use crate::agents::Project;
use crate::home::Home;
use crate::planner::{self, Edits, Mode, Retrieved};
use crate::proxy::request::Identity;
use crate::retrieval::{self, Indexer};
use crate::settings::Config;
use crate::transcript::Transcript;

/// So many of the latest indexes are loaded ahead of need.
const PRELOADED: usize = 4;

pub struct CodeIndex {
    home: Home,
    indexer: Indexer,
}

impl CodeIndex {
    pub fn new(home: Home) -> Self {
        Self { home, indexer: Indexer::default() }
    }

    /// Blocks, up to the deadline in the settings.
    pub fn ask(
        &self,
        config: &Config,
        identity: &Identity,
        transcript: &Transcript,
        edits: &Edits,
    ) -> Option<Retrieved> {
        let settings = &config.settings.retrieval;
        let is_wanted = settings.tokens > 0 || settings.map_tokens > 0;
        // A request without tools may be for a title, and aider chooses its own files.
        if !is_wanted || !transcript.has_tools() {
            return None;
        }
        let query = planner::new_prompt(transcript, edits)?;
        let root = self.root_for(config, identity)?;
        let with_map = transcript.turns() == 0;
        let ask = || self.indexer.ask(&self.home, settings, &root, &query, with_map);
        let retrieved = tokio::task::block_in_place(ask)?;
        Some(Retrieved { allowance: settings.tokens.into(), ..retrieved })
    }

    /// The agent's own checkout, if it is indexed. Without one, a project's name must fit exactly one index.
    pub fn root_for(&self, config: &Config, identity: &Identity) -> Option<PathBuf> {
        let mut roots = retrieval::indexes(&self.home).into_iter().map(|index| index.root);
        if let Some(checkout) = &identity.checkout {
            let checkout = checkout.canonicalize().ok()?;
            return roots.find(|root| *root == checkout);
        }
        let mut named = roots.filter(|root| {
            let project = Project::of(root, &config.settings.projects);
            project.is_some_and(|project| project.name == identity.caller.project)
        });
        let first = named.next()?;
        named.next().is_none().then_some(first)
    }

    /// Waits so long for each index to load.
    pub fn preload(&self, config: &Config, wait: Duration) {
        let mut modes = config.settings.modes.values().chain([&config.settings.mode]);
        if !modes.any(|mode| *mode == Mode::Full) {
            return;
        }
        for index in retrieval::indexes(&self.home).iter().take(PRELOADED) {
            self.indexer.load(&self.home, &config.settings.retrieval, &index.root, wait);
        }
    }
}
