//! Warnings that a budget is running out.

use super::definition::Origin;
use super::remedy::extend_command;
use super::scope::Scope;
use super::standing::Standing;
use crate::text::printable;

#[derive(Clone, Copy, PartialEq)]
pub enum WarningCause {
    /// Spending has passed this percentage.
    Threshold(u8),
    /// A call would not fit, or not with a cold cache.
    Short,
    /// Calls under way hold all that is left.
    Held,
}

pub struct Warning {
    pub standing: Standing,
    pub cause: WarningCause,
}

impl Warning {
    pub fn percent(&self) -> u8 {
        match self.cause {
            WarningCause::Threshold(percent) => percent,
            WarningCause::Short | WarningCause::Held => self.standing.used_percent(),
        }
    }

    pub fn message(&self) -> String {
        let Standing { budget, project, spent, .. } = &self.standing;
        let has_many_holders = budget.scope == Scope::Each && !project.is_empty();
        let whose = if has_many_holders { format!(" by {project}") } else { String::new() };
        let mut message = format!(
            "Bursar: at least {}% of the budget of {} is used{whose}: {} spent.",
            self.percent(),
            self.standing.described(),
            budget.limit.show(*spent)
        );
        message += match self.cause {
            WarningCause::Threshold(_) => "",
            WarningCause::Short => {
                " A large call, or one that finds no cache, does not fit in the rest."
            }
            WarningCause::Held => " Calls still running hold the rest.",
        };
        if let Some(command) = extend_command(&self.standing, 0).filter(|_| !budget.warn_only) {
            let who =
                if budget.origin == Origin::Team { "the team's administrator can " } else { "" };
            message += &format!(" To add to it, {who}run `{command}`.");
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
