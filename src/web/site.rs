//! What the pages are made from.

use std::sync::Arc;

use anyhow::Result;

use crate::insight::{self, BudgetStatus};
use crate::ledger::Ledger;
use crate::settings::{LiveConfig, Repository};
use crate::time::Millis;

pub struct Site {
    pub config: Arc<LiveConfig>,
    pub ledger: Arc<Ledger>,
    /// The ledger holds made-up data.
    pub is_demo: bool,
}

impl Site {
    pub(super) fn budget_statuses(&self, now: Millis) -> Result<Vec<BudgetStatus>> {
        let config = self.config.get();
        let in_files =
            insight::budgets_in_files(&config, &self.ledger.checkouts()?, Repository::load);
        insight::budget_statuses(&self.ledger, &config, &in_files, now)
    }
}
