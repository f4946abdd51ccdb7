//! Where each budget stands, whether it warns or refuses, and when it will run out at the present rate.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::budget::{self, Budget, Period, Scope, Standing};
use crate::ledger::{Accounts, Ledger, RefusedBy};
use crate::settings::{Config, Repository};
use crate::time::{DAY, HOUR, MINUTE, Millis};

/// A default or per-session budget is shown for those that were active this recently.
const RECENT: Millis = 31 * DAY;
/// A budget that never resets is not said to run out later than this.
const HORIZON: Millis = 3650 * DAY;
/// The ledger counts spending by the quarter of an hour.
const QUARTER: Millis = 15 * MINUTE;
/// No project or session has this name.
const NOBODY: &str = "\0";

pub struct BudgetStatus {
    pub standing: Standing,
    /// Whose standing it is, under a budget that covers many.
    pub project: Option<String>,
    pub session: Option<String>,
    pub runs_out: Option<Millis>,
    /// The calls that it has refused in its window.
    pub refusals: u64,
    pub alert: Option<Alert>,
    /// What would make room, while there is an alert.
    pub extend_command: Option<String>,
}

/// The graver is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    Warning,
    /// The last call that it refused would still not fit.
    Refusing,
}

impl BudgetStatus {
    pub fn of(standing: Standing, ledger: &Ledger, config: &Config, now: Millis) -> Result<Self> {
        let is_per_session = standing.budget.per == Period::Session;
        let is_for_all = matches!(standing.budget.scope, Scope::All | Scope::Unattributed);
        let is_known = |name: &String| name != NOBODY;
        let session =
            Some(standing.session.clone()).filter(|name| is_per_session && is_known(name));
        let names_project = !is_for_all || session.is_some();
        let project = Some(standing.project.clone()).filter(|name| names_project && is_known(name));

        let RefusedBy { refusals, needed } = ledger.refused_by(&standing)?;
        let needed = needed.unwrap_or_default();
        // A default that covers nobody yet has nobody to warn.
        let has_holder = is_known(&standing.project) && is_per_session == session.is_some();
        let alert = if needed > standing.unspent() {
            Some(Alert::Refusing)
        } else {
            let is_warned = ledger.is_warned(&standing, &config.settings.budgeting.thresholds())?;
            (has_holder && is_warned).then_some(Alert::Warning)
        };
        Ok(Self {
            project,
            session,
            runs_out: runs_out(ledger, &standing, alert, now)?,
            refusals,
            alert,
            extend_command: alert.and_then(|_| budget::extend_command(&standing, needed)),
            standing,
        })
    }
}

/// The budgets of the settings, and of each project's checkouts.
pub fn budgets_in_files(
    config: &Config,
    checkouts: &[(String, PathBuf)],
    load: impl Fn(&Path) -> Repository,
) -> Vec<Budget> {
    let mut budgets = config.budgets();
    for (project, root) in checkouts {
        for budget in load(root).budgets(project) {
            // A repository's worktrees have the same file.
            if !budgets.contains(&budget) {
                budgets.push(budget);
            }
        }
    }
    budgets
}

/// Whose spending a budget is shown for.
struct Holder<'a> {
    project: Option<&'a str>,
    session: Option<&'a str>,
}

impl Holder<'_> {
    fn accounts(&self, budget: &Budget) -> Accounts {
        // A default that covers no project yet shows nothing spent, and not unattributed traffic.
        let no_project = if budget.scope == Scope::Each { NOBODY } else { "" };
        Accounts::new(self.project.unwrap_or(no_project), self.session.unwrap_or(NOBODY))
    }
}

pub fn budget_statuses(
    ledger: &Ledger,
    config: &Config,
    others: &[Budget],
    now: Millis,
) -> Result<Vec<BudgetStatus>> {
    let all = ledger.budgets(others)?;
    let latest = if all.is_empty() { Vec::new() } else { ledger.latest_sessions(now - RECENT)? };
    let mut statuses = Vec::new();
    for budget in &all {
        for holder in holders(budget, &all, &latest) {
            let standing = ledger.standing(budget, &holder.accounts(budget), now, &config.zone)?;
            statuses.push(BudgetStatus::of(standing, ledger, config, now)?);
        }
    }
    Ok(statuses)
}

/// Always at least one. `latest` has each active project, with its latest session.
fn holders<'a>(
    budget: &'a Budget,
    all: &[Budget],
    latest: &'a [(String, String)],
) -> Vec<Holder<'a>> {
    let is_per_session = budget.per == Period::Session;
    let mut holders = Vec::new();
    if is_per_session || budget.scope == Scope::Each {
        for (project, session) in latest {
            if budget::covering(all, project).any(|covering| covering == budget) {
                let session = is_per_session.then_some(session.as_str());
                holders.push(Holder { project: Some(project), session });
            }
        }
    }
    if holders.is_empty() {
        holders.push(Holder { project: budget.scope.project(), session: None });
    }
    holders
}

/// The present rate is that of about the last hour.
fn runs_out(
    ledger: &Ledger,
    standing: &Standing,
    alert: Option<Alert>,
    now: Millis,
) -> Result<Option<Millis>> {
    let start = now - HOUR - now % QUARTER;
    let spent_lately = ledger.spent_since(standing, start)?;
    let unspent = standing.unspent();
    let at = if unspent == 0 || alert == Some(Alert::Refusing) {
        now
    } else if spent_lately > 0 {
        let wait = unspent as f64 / spent_lately as f64 * (now - start) as f64;
        now.saturating_add(wait as Millis)
    } else {
        return Ok(None);
    };
    let horizon = if standing.budget.per == Period::Hour { HOUR } else { HORIZON };
    let end = standing.window.end.unwrap_or(now + horizon);
    Ok((at < end).then_some(at))
}

impl Serialize for BudgetStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let standing = &self.standing;
        let budget = &standing.budget;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("scope", budget.scope.kind())?;
        map.serialize_entry("project", &self.project)?;
        map.serialize_entry("session", &self.session)?;
        map.serialize_entry("per", &budget.per)?;
        map.serialize_entry("unit", budget.limit.unit())?;
        for (name, quantity) in [
            ("limit", standing.size()),
            ("extended", standing.extended),
            ("spent", standing.spent),
            ("reserved", standing.reserved),
            ("left", standing.left()),
        ] {
            map.serialize_entry(name, &budget.limit.as_number(quantity))?;
        }
        map.serialize_entry("warn_only", &budget.warn_only)?;
        map.serialize_entry("strict", &budget.strict)?;
        map.serialize_entry("origin", &budget.origin)?;
        map.serialize_entry("resets_ms", &standing.window.end)?;
        map.serialize_entry("runs_out_ms", &self.runs_out)?;
        map.serialize_entry("refusals", &self.refusals)?;
        map.serialize_entry("alert", &self.alert)?;
        map.serialize_entry("extend_command", &self.extend_command)?;
        map.end()
    }
}
