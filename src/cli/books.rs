//! The settings and the ledger, opened together.

use std::path::Path;

use anyhow::{Context, Result};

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
        let config = Config::load(home, &Overrides::default())?;
        let ledger = Ledger::open(home)?;
        Ok(Self { config, ledger })
    }

    pub fn project_at(&self, folder: &Path) -> Option<Project> {
        Project::of(folder, &self.config.settings.projects)
    }

    pub fn repository_at(&self, folder: &Path) -> Result<Repository> {
        let Some(project) = self.project_at(folder) else { return Ok(Repository::default()) };
        Repository::load(&project.root).context("none of this file applies until it is mended")
    }

    /// The budgets of the settings, and of the repository that the current folder is in.
    pub fn budgets_in_files(&self) -> Vec<Budget> {
        let mut budgets = self.config.budgets();
        if let Ok(here) = std::env::current_dir()
            && let Some(project) = self.project_at(&here)
        {
            match self.repository_at(&here) {
                Ok(repository) => budgets.extend(repository.budgets(&project.name)),
                Err(error) => output::note(&format!("{error:#}")),
            }
        }
        budgets
    }
}
