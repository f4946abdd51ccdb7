//! Warnings that a budget is running out, each given once a window.

use anyhow::Result;
use jiff::tz::TimeZone;

use super::accounts::Accounts;
use crate::budget::{Budget, Origin, Standing};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::state;
use crate::time::Millis;

/// A budget whose spending has just passed a threshold.
pub struct Warning {
    pub standing: Standing,
    pub percent: u8,
}

impl Ledger {
    /// The thresholds that spending has passed. Each is returned once, to one proxy.
    pub fn new_warnings(
        &self,
        budgets: &[Budget],
        accounts: &Accounts,
        percents: &[u8],
        now: Millis,
        zone: &TimeZone,
    ) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for budget in budgets.iter().filter(|budget| budget.origin != Origin::Brake) {
            let standing = self.standing(budget, accounts, now, zone)?;
            let Some(percent) = highest_passed(&standing, percents) else { continue };
            let warning = Warning { standing, percent };
            if self.claim_warning(&warning)? {
                warnings.push(warning);
            }
        }
        Ok(warnings)
    }

    /// Returns false if some proxy has given that warning in this window.
    fn claim_warning(&self, warning: &Warning) -> Result<bool> {
        let Standing { budget, account, window, .. } = &warning.standing;
        let name = format!(
            "warned {} {} {} {} {account}",
            warning.percent,
            budget.limit.size(),
            budget.limit.unit(),
            budget.per.name(),
        );
        self.write(LockWait::Brief, |db| state::change(db, &name, &window.start.to_string()))
    }
}

/// A budget that only warns has a threshold at its limit, too.
fn highest_passed(standing: &Standing, percents: &[u8]) -> Option<u8> {
    let spent = i128::from(standing.spent);
    let limit = i128::from(standing.budget.limit.size());
    let at_limit = standing.budget.warn_only.then_some(100);
    let thresholds = percents.iter().copied().chain(at_limit);
    thresholds.filter(|percent| spent * 100 >= limit * i128::from(*percent)).max()
}
