//! The settings and the ledger, opened together.

use anyhow::Result;

use super::output;
use crate::agents::Project;
use crate::budget::Budget;
use crate::home::Home;
use crate::ledger::Ledger;
use crate::settings::{Config, Overrides, Repository};

/// What most commands work on.
pub struct Books {
    pub config: Config,
    pub ledger: Ledger,
}

impl Books {
    pub fn open(home: &Home) -> Result<Self> {
        Ok(Self { config: Config::load(home, &Overrides::default())?, ledger: Ledger::open(home)? })
    }
}

/// The budgets of the settings, and of the repository that the current folder is in.
pub fn outside(books: &Books) -> Vec<Budget> {
    let mut budgets = books.config.budgets();
    if let Some(project) = std::env::current_dir()
        .ok()
        .and_then(|folder| Project::of(&folder, &books.config.settings.projects))
    {
        match Repository::load(&project.root) {
            Ok(repository) => budgets.extend(repository.budgets(&project.name)),
            Err(error) => output::note(&format!("{error:#}")),
        }
    }
    budgets
}
