//! The keys under which spending is counted, and budgets are told apart.

use crate::budget::{Budget, Period};

/// The account of all projects together.
const EVERYTHING: &str = "all";
/// Begins the account of a run.
pub(super) const OF_RUN: &str = "r:";

/// The accounts of a project, of one of its sessions, and of the run that this may be in.
#[derive(Clone, Debug)]
pub struct Accounts {
    pub project: String,
    pub session: String,
    pub(super) of_project: String,
    pub(super) of_session: String,
    of_run: Option<String>,
}

impl Accounts {
    pub fn new(project: &str, session: &str) -> Self {
        Self {
            project: project.to_owned(),
            session: session.to_owned(),
            of_project: format!("p:{project}"),
            of_session: format!("s:{session}:{}:{project}", session.len()),
            of_run: None,
        }
    }

    /// `run` is empty outside any.
    pub fn in_run(self, run: &str) -> Self {
        Self { of_run: (!run.is_empty()).then(|| format!("{OF_RUN}{run}")), ..self }
    }

    /// Each account that a call is charged to.
    pub(super) fn charged(&self) -> impl Iterator<Item = &str> {
        [EVERYTHING, &self.of_project, &self.of_session].into_iter().chain(self.of_run.as_deref())
    }

    pub(super) fn counted_by(&self, budget: &Budget) -> &str {
        if budget.counts_all() {
            EVERYTHING
        } else if budget.per == Period::Session {
            &self.of_session
        } else if budget.per == Period::Run {
            self.of_run.as_deref().unwrap_or(OF_RUN)
        } else {
            &self.of_project
        }
    }
}

/// A budget that is set to another amount is another budget.
pub(super) fn budget_key(budget: &Budget) -> String {
    let (kind, project) = budget.scope.parts();
    let action = if budget.warn_only { "warn" } else { "stop" };
    let size = budget.limit.size();
    format!("{action} {size} {} {} {kind} {project}", budget.limit.unit(), budget.per.name())
}
