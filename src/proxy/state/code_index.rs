//! Asks the index for code to go with a new prompt.

use std::path::PathBuf;
use std::time::Duration;

use crate::agents::Project;
use crate::home::Home;
use crate::planner::{self, Edits, Mode, Question, Retrieved};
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
        let may_be_new_prompt = transcript.has_tools() && !transcript.is_mid_task();
        if !is_wanted || !may_be_new_prompt {
            return None;
        }
        let root = self.root_for(config, identity)?;
        let is_first_call = transcript.turns() == 0;
        // A first prompt gets the map whatever it says.
        let only_for_map = || (is_first_call && settings.map_tokens > 0).then(Question::default);
        let question = planner::question(transcript, edits).or_else(only_for_map)?;
        let ask = || self.indexer.ask(&self.home, config, &root, &question);
        let Retrieved { hits, map, .. } = tokio::task::block_in_place(ask)?;
        Some(Retrieved {
            hits,
            map: map.filter(|_| is_first_call),
            allowance: settings.tokens.into(),
        })
    }

    /// The agent's own checkout, if it is indexed. Without one, a project's name must fit exactly one index.
    pub fn root_for(&self, config: &Config, identity: &Identity) -> Option<PathBuf> {
        let indexes = retrieval::indexes(&self.home);
        if indexes.is_empty() {
            return None;
        }
        if let Some(checkout) = &identity.checkout {
            let checkout = checkout.canonicalize().ok()?;
            return indexes.iter().any(|index| index.serves(&checkout)).then_some(checkout);
        }
        let mut named =
            indexes.into_iter().filter(|index| !index.is_copy).map(|index| index.root).filter(
                |root| {
                    let project = Project::of(root, &config.settings.projects);
                    project.is_some_and(|project| project.name == identity.caller.project)
                },
            );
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
            self.indexer.load(&self.home, config, &index.root, wait);
        }
    }
}
