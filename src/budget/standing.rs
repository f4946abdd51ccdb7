//! What is spent and held of a budget.

use super::definition::Budget;
use super::window::Window;

/// Where a budget stands, in its own unit.
#[derive(Clone, Debug)]
pub struct Standing {
    pub budget: Budget,
    /// Whose spending it counts here: a project, a session, or all.
    pub account: String,
    pub window: Window,
    pub spent: i64,
    pub reserved: i64,
}

impl Standing {
    pub fn left(&self) -> i64 {
        (self.budget.limit.size() - self.spent - self.reserved).max(0)
    }
}
