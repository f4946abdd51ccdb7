//! What the pages are made from.

use std::sync::Arc;

use anyhow::Result;

use crate::budget::Budget;
use crate::digest::Digest;
use crate::home::Home;
use crate::insight::{self, BudgetStatus};
use crate::ledger::Ledger;
use crate::originals::Originals;
use crate::settings::{LiveConfig, Repository};
use crate::time::{MINUTE, Millis};

pub struct Site {
    pub config: Arc<LiveConfig>,
    pub ledger: Arc<Ledger>,
    pub originals: Originals,
    /// The ledger holds made-up data.
    pub is_demo: bool,
    /// Tells this proxy from the next.
    started: Digest,
}

impl Site {
    pub fn new(config: Arc<LiveConfig>, ledger: Arc<Ledger>, home: &Home, is_demo: bool) -> Self {
        Self { config, ledger, originals: Originals::new(home), is_demo, started: Digest::random() }
    }

    /// Changes whenever a page might: with the ledger, the settings, a repository's budgets, a restart,
    /// and each minute, since spans and budgets move with the clock.
    pub(super) fn revision(&self, now: Millis) -> Result<String> {
        let config = self.config.get();
        let settings = (
            config.settings.titles,
            config.zone.iana_name(),
            config.membership.is_some(),
            self.budgets_in_files()?,
        );
        let of_settings = Digest::of(format!("{settings:?}")).and(self.started).short();
        Ok(format!("{}-{of_settings}-{}", self.ledger.revision()?, now / MINUTE))
    }

    fn budgets_in_files(&self) -> Result<Vec<Budget>> {
        Ok(insight::budgets_in_files(
            &self.config.get(),
            &self.ledger.checkouts()?,
            Repository::load,
        ))
    }

    pub(super) fn budget_statuses(&self, now: Millis) -> Result<Vec<BudgetStatus>> {
        insight::budget_statuses(&self.ledger, &self.config.get(), &self.budgets_in_files()?, now)
    }
}
