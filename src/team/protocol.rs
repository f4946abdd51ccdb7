//! What goes to the database's function `sync`, and what comes back. Quantities are in a budget's own unit.

use serde::{Deserialize, Serialize};

use crate::budget::{Budget, Leased, Limit, Origin, Period, Scope, Standing, Window};
use crate::ledger::{SharedCall, storable};
use crate::time::Millis;

/// Begins the name of a lease's account.
pub const OF_TEAM: &str = "t:";

#[derive(Debug, Serialize)]
pub struct Request<'a> {
    pub now_ms: Millis,
    /// Of the terms that we have.
    pub revision: Option<i64>,
    pub calls: &'a [SharedCall],
    /// Holders whose leases are given back.
    pub ended: &'a [i64],
    pub leases: Option<&'a LeaseRequest>,
}

#[derive(Debug, Serialize)]
pub struct LeaseRequest {
    pub holder: i64,
    pub round: u64,
    /// A lease that is not among these is given back.
    pub asks: Vec<Ask>,
}

/// Which of a budget's accounts a lease is on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LeaseKey {
    pub budget: i32,
    /// Empty unless the budget counts a project.
    pub project: String,
}

#[derive(Debug, Serialize)]
pub struct Ask {
    #[serde(flatten)]
    pub key: LeaseKey,
    /// What our calls hold, or have cost and not yet reported.
    pub owed: i64,
    /// We go on admitting calls up to this, so the lease must not fall below it.
    pub kept: i64,
    /// For calls that wait for the answer, and for those to come.
    pub needed: i64,
    pub wanted: i64,
    /// A call waits for others' leases to end.
    pub is_waiting: bool,
}

#[derive(Deserialize)]
pub struct Reply {
    pub oldest_client: usize,
    /// `None` if the database has taken our holder to have ended.
    pub leases: Option<Vec<Grant>>,
    /// `None` if ours are the latest.
    pub terms: Option<Terms>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    #[serde(flatten)]
    pub key: LeaseKey,
    /// What we may spend beyond the calls that the database has.
    pub size: i64,
    /// The most of that which we should keep for calls to come.
    pub slice: i64,
    pub extended: i64,
    pub spent: i64,
    /// In others' leases that nobody renews, and in those that somebody does.
    pub unsettled: i64,
    pub others: i64,
    pub starts_ms: Option<Millis>,
    /// By this machine's clock.
    pub ends_ms: Option<Millis>,
}

impl Grant {
    pub fn is_current(&self, now: Millis) -> bool {
        self.ends_ms.is_none_or(|end| now < end)
    }
}

/// The budgets that can hold this member's calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub revision: i64,
    pub budgets: Vec<TeamBudget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BudgetRow", into = "BudgetRow")]
pub struct TeamBudget {
    pub id: i32,
    pub budget: Budget,
    /// Calls go on without a lease while the database is out of reach.
    pub allow_offline: bool,
}

impl TeamBudget {
    pub fn counts_one_project(&self) -> bool {
        self.budget.scope != Scope::All && !self.budget.scope.is_of_members()
    }

    /// `project` is from [`account_name`].
    pub fn key(&self, project: &str) -> LeaseKey {
        let project = if self.counts_one_project() { project } else { "" };
        LeaseKey { budget: self.id, project: project.to_owned() }
    }

    /// Where it stands for a project, by the database's word. Without that, nothing is known to be spent.
    pub fn standing(&self, project: &str, grant: Option<&Grant>) -> Standing {
        let of_grant = |quantity: fn(&Grant) -> i64| grant.map_or(0, quantity);
        Standing {
            budget: self.budget.clone(),
            project: project.to_owned(),
            session: String::new(),
            account: self.key(project).account(),
            window: Window {
                start: grant.and_then(|grant| grant.starts_ms).unwrap_or_default(),
                end: grant.and_then(|grant| grant.ends_ms),
            },
            extended: of_grant(|grant| grant.extended),
            spent: of_grant(|grant| grant.spent + grant.unsettled),
            reserved: of_grant(|grant| grant.others),
            lease: Some(Leased {
                room: None,
                unsettled: of_grant(|grant| grant.unsettled),
                outage: None,
            }),
        }
    }
}

impl LeaseKey {
    /// Its name among the ledger's accounts.
    pub fn account(&self) -> String {
        format!("{OF_TEAM}{}:{}", self.budget, self.project)
    }
}

/// A project's or a member's name as budgets go by it. Hosts of repositories ignore case, so a team does.
pub fn account_name(name: &str) -> String {
    storable(name).to_ascii_lowercase()
}

impl AsRef<Budget> for TeamBudget {
    fn as_ref(&self) -> &Budget {
        &self.budget
    }
}

/// A row of the table `budgets`.
#[derive(Serialize, Deserialize)]
struct BudgetRow {
    id: i32,
    scope: String,
    name: String,
    per: Period,
    unit: String,
    size: i64,
    warn_only: bool,
    strict: bool,
    allow_offline: bool,
}

impl TryFrom<BudgetRow> for TeamBudget {
    type Error = &'static str;
    fn try_from(row: BudgetRow) -> Result<Self, Self::Error> {
        let BudgetRow { id, per, warn_only, strict, allow_offline, .. } = row;
        let scope =
            Scope::from_parts(&row.scope, row.name).ok_or("a budget has an unknown scope")?;
        let limit = Limit::of(&row.unit, row.size);
        let budget = Budget { scope, limit, per, warn_only, strict, origin: Origin::Team };
        Ok(Self { id, budget, allow_offline })
    }
}

impl From<TeamBudget> for BudgetRow {
    fn from(TeamBudget { id, budget, allow_offline }: TeamBudget) -> Self {
        let Budget { limit, per, warn_only, strict, .. } = budget;
        let (scope, name) = budget.scope.parts();
        Self {
            id,
            scope: scope.into(),
            name: name.into(),
            per,
            unit: limit.unit().into(),
            size: limit.size(),
            warn_only,
            strict,
            allow_offline,
        }
    }
}
