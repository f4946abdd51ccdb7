//! The settings and the ledger, opened together.

use std::path::Path;

use anyhow::Result;

use super::output;
use crate::agents::Project;
use crate::budget::{Budget, Standing};
use crate::home::Home;
use crate::insight::{self, BudgetStatus};
use crate::ledger::{Accounts, Ledger};
use crate::settings::{Config, Overrides, Repository};
use crate::team::News;
use crate::time;

/// What most commands work on.
pub struct Books {
    pub config: Config,
    pub ledger: Ledger,
}

impl Books {
    pub fn open(home: &Home) -> Result<Self> {
        let config = Config::load(home, &Overrides::default())?;
        let ledger = Ledger::open(home)?;
        if !config.settings.titles {
            ledger.forget_titles()?;
        }
        Ok(Self { config, ledger })
    }

    pub fn project_at(&self, folder: &Path) -> Option<Project> {
        Project::of(folder, &self.config.settings.projects)
    }

    fn project_here(&self) -> Option<Project> {
        self.project_at(&std::env::current_dir().ok()?)
    }

    pub fn repository_at(&self, folder: &Path) -> Repository {
        self.project_at(folder).map(|project| load_repository(&project.root)).unwrap_or_default()
    }

    /// The budgets of the settings, of the repository that the current folder is in, and of those
    /// that have held calls.
    pub fn budgets_in_files(&self) -> Result<Vec<Budget>> {
        let mut checkouts = self.ledger.checkouts()?;
        checkouts.extend(self.project_here().map(|project| (project.name, project.root)));
        checkouts.sort();
        checkouts.dedup();
        Ok(insight::budgets_in_files(&self.config, &checkouts, load_repository))
    }

    /// Where each budget stands that covers those accounts.
    pub fn standings(&self, accounts: &Accounts, repository: &Repository) -> Result<Vec<Standing>> {
        let mut in_files = self.config.budgets();
        in_files.extend(repository.budgets(&accounts.project));
        let now = time::now();
        let mut standings = self.ledger.standings(&in_files, accounts, now, &self.config.zone)?;
        if let Some((news, project)) = self.team_news(&accounts.project)? {
            standings.extend(news.standings(&project, now));
        }
        Ok(standings)
    }

    /// The team's budgets that cover a project, as last heard.
    pub fn team_budgets(&self, project: &str) -> Result<Vec<Budget>> {
        Ok(self
            .team_news(project)?
            .map(|(news, project)| news.budgets_of(&project))
            .unwrap_or_default())
    }

    /// With the project's name in the team, which the current folder may tell.
    fn team_news(&self, project: &str) -> Result<Option<(News, String)>> {
        if self.config.membership.is_none() {
            return Ok(None);
        }
        let checkout = self.project_here().filter(|here| here.name == project);
        let name = checkout.map_or(project.to_owned(), |checkout| checkout.name_in_team());
        Ok(Some((News::load(&self.ledger)?, name)))
    }

    /// The budget that a session is nearest to running out of.
    pub fn tightest_budget(
        &self,
        accounts: &Accounts,
        repository: &Repository,
    ) -> Result<Option<BudgetStatus>> {
        let Self { config, ledger } = self;
        let now = time::now();
        let mut statuses = Vec::new();
        for standing in self.standings(accounts, repository)? {
            statuses.push(BudgetStatus::of(standing, ledger, config, now)?);
        }
        let tightness = |status: &BudgetStatus| {
            let standing = &status.standing;
            let can_stop = status.alert.is_some() && !standing.budget.warn_only;
            (status.alert, can_stop, standing.used_percent(), -standing.unspent())
        };
        Ok(statuses.into_iter().max_by_key(tightness))
    }
}

/// A mistake in its file is told on standard error.
fn load_repository(root: &Path) -> Repository {
    let repository = Repository::load(root);
    if let Some(complaint) = repository.complaint() {
        output::note(&complaint);
    }
    repository
}
