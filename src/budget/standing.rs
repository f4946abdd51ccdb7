//! What is spent and held of a budget.

use super::definition::Budget;
use super::window::Window;

/// Where a budget stands for a project's session, in its own unit.
#[derive(Clone, Debug)]
pub struct Standing {
    pub budget: Budget,
    pub project: String,
    pub session: String,
    /// Whose spending it counts here: that project, that session, or all.
    pub account: String,
    pub window: Window,
    /// What `bursar budget extend` has added in this window.
    pub extended: i64,
    pub spent: i64,
    pub reserved: i64,
}

impl Standing {
    /// The limit in this window.
    pub fn size(&self) -> i64 {
        self.budget.limit.size().saturating_add(self.extended)
    }

    pub fn unspent(&self) -> i64 {
        (self.size() - self.spent).max(0)
    }

    /// What is neither spent nor held.
    pub fn left(&self) -> i64 {
        (self.unspent() - self.reserved).max(0)
    }

    /// Rounded down. A budget of nothing is used up.
    pub fn used_percent(&self) -> u8 {
        let percent = (i128::from(self.spent) * 100).checked_div(self.size().into());
        percent.unwrap_or(100).clamp(0, 100) as u8
    }

    /// As "$5.00 per day for project shop (extended by $2.00)".
    pub fn described(&self) -> String {
        if self.extended == 0 {
            return self.budget.to_string();
        }
        format!("{} (extended by {})", self.budget, self.budget.limit.show(self.extended))
    }
}
