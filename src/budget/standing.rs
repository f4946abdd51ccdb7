//! What is spent and held of a budget.

use super::definition::Budget;
use super::limit::Amount;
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
    /// Present for a team's budget.
    pub lease: Option<Leased>,
}

/// How a team's budget stands for one proxy.
#[derive(Clone, Debug)]
pub struct Leased {
    /// What its lease has room for. `None` until the database has been asked.
    pub room: Option<i64>,
    /// The part of what is spent that is in others' leases, which nobody has settled.
    pub unsettled: i64,
    /// Why the lease cannot be renewed. It is then all that is left.
    pub outage: Option<String>,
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

    /// False for a team's budget that the database has not been asked about.
    pub fn is_known(&self) -> bool {
        self.lease.as_ref().is_none_or(|lease| lease.room.is_some())
    }

    /// Whether a call with that hold must wait for the team's database.
    pub fn lacks_lease_for(&self, hold: Amount) -> bool {
        let needed = self.budget.limit.measure(hold);
        self.lease.as_ref().is_some_and(|lease| lease.room.unwrap_or_default() < needed)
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
