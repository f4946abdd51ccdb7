//! Warnings that a budget is running out.

use super::definition::Origin;
use super::remedy::extend_command;
use super::scope::Scope;
use super::standing::Standing;
use crate::text::printable;

pub struct Warning {
    pub standing: Standing,
    /// The threshold that spending has passed. Without one, a call might not fit before that.
    pub threshold: Option<u8>,
}

impl Warning {
    pub fn percent(&self) -> u8 {
        self.threshold.unwrap_or_else(|| self.standing.used_percent())
    }

    pub fn message(&self) -> String {
        let Standing { budget, project, spent, .. } = &self.standing;
        let has_many_holders = budget.scope == Scope::Each && !project.is_empty();
        let whose = if has_many_holders { format!(" by {project}") } else { String::new() };
        let mut message = format!(
            "Bursar: {}% of the budget of {} is used{whose}: {} spent.",
            self.percent(),
            self.standing.described(),
            budget.limit.show(*spent)
        );
        if self.threshold.is_none() {
            message += " A call that finds no cache may not fit in the rest.";
        }
        if let Some(command) = extend_command(&self.standing, 0).filter(|_| !budget.warn_only) {
            message += &format!(" To add to it, run `{command}`.");
        }
        printable(&message)
    }
}

/// A budget that only warns has a threshold at its limit, too. A brake has none.
pub fn highest_threshold_passed(standing: &Standing, percents: &[u8]) -> Option<u8> {
    if standing.budget.origin == Origin::Brake {
        return None;
    }
    let at_limit = standing.budget.warn_only.then_some(100);
    let thresholds = percents.iter().copied().chain(at_limit);
    thresholds.filter(|percent| standing.used_percent() >= *percent).max()
}
