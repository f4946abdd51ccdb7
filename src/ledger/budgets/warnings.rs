//! Which warnings have been given. Each is given once a window, by one proxy.

use anyhow::Result;

use crate::budget::{self, Period, Standing, Warning};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::state;
use crate::time::HOUR;

impl Ledger {
    /// The warning that is due, if any. `is_short` says that a call might not fit.
    pub fn new_warning(
        &self,
        standing: &Standing,
        percents: &[u8],
        is_short: bool,
    ) -> Result<Option<Warning>> {
        let threshold = budget::highest_threshold_passed(standing, percents);
        if threshold.is_none() && !is_short {
            return Ok(None);
        }
        let name = name(standing, threshold);
        let is_new =
            self.write(LockWait::Brief, |db| state::change(db, &name, &window(standing)))?;
        Ok(is_new.then(|| Warning { standing: standing.clone(), threshold }))
    }

    /// Whether spending is past a threshold, or a call has been found not to fit in this window.
    pub fn is_warned(&self, standing: &Standing, percents: &[u8]) -> Result<bool> {
        let is_past_threshold = budget::highest_threshold_passed(standing, percents).is_some();
        let short_in = self.read(|db| state::get(db, &name(standing, None)))?;
        Ok(is_past_threshold || short_in == Some(window(standing)))
    }
}

/// It holds the size, so a budget that is raised or extended warns afresh.
fn name(standing: &Standing, threshold: Option<u8>) -> String {
    let Standing { budget, account, .. } = standing;
    let cause = threshold.map_or("short".into(), |percent| percent.to_string());
    let size = standing.size();
    format!("warned {cause} {size} {} {} {account}", budget.limit.unit(), budget.per.name())
}

/// A brake's window moves with the clock, so it goes by the full hour.
fn window(standing: &Standing) -> String {
    let start = standing.window.start;
    let into_hour = if standing.budget.per == Period::Hour { start % HOUR } else { 0 };
    (start - into_hour).to_string()
}
