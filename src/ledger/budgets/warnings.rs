//! Which warnings have been given. Each is given once a window, by one proxy.

use anyhow::Result;

use crate::budget::{self, Period, Standing, Warning, WarningCause};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::state;
use crate::time::HOUR;

impl Ledger {
    /// The warning that is due, if any: of a threshold, or else of the `other` cause.
    pub fn new_warning(
        &self,
        standing: &Standing,
        percents: &[u8],
        other: Option<WarningCause>,
    ) -> Result<Option<Warning>> {
        let threshold = budget::highest_threshold_passed(standing, percents);
        let Some(cause) = threshold.map(WarningCause::Threshold).or(other) else { return Ok(None) };
        let name = name(standing, cause);
        let is_new =
            self.write(LockWait::Brief, |db| state::change(db, &name, &window(standing)))?;
        Ok(is_new.then(|| Warning { standing: standing.clone(), cause }))
    }

    /// Whether spending is past a threshold, or a call has been found not to fit in this window.
    pub fn is_warned(&self, standing: &Standing, percents: &[u8]) -> Result<bool> {
        let is_past_threshold = budget::highest_threshold_passed(standing, percents).is_some();
        let short_in = self.read(|db| state::get(db, &name(standing, WarningCause::Short)))?;
        Ok(is_past_threshold || short_in == Some(window(standing)))
    }
}

/// It holds the size, so a budget that is raised or extended warns afresh.
fn name(standing: &Standing, cause: WarningCause) -> String {
    let Standing { budget, account, .. } = standing;
    let cause = match cause {
        WarningCause::Threshold(percent) => percent.to_string(),
        WarningCause::Short => "short".into(),
        WarningCause::Held => "held".into(),
    };
    let size = standing.size();
    format!("warned {cause} {size} {} {} {account}", budget.limit.unit(), budget.per.name())
}

/// A brake's window moves with the clock, so it goes by the full hour.
fn window(standing: &Standing) -> String {
    let start = standing.window.start;
    let into_hour = if standing.budget.per == Period::Hour { start % HOUR } else { 0 };
    (start - into_hour).to_string()
}
