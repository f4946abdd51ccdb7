//! Where each budget stands, and when it will run out at the present rate.

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::budget::{self, Budget, Limit, Period, Scope, Standing};
use crate::ledger::{Accounts, Ledger};
use crate::money::Money;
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
    others: &[Budget],
    now: Millis,
    zone: &TimeZone,
) -> Result<Vec<BudgetStatus>> {
    let all = ledger.budgets(others)?;
    let latest = if all.is_empty() { Vec::new() } else { ledger.latest_sessions(now - RECENT)? };
    let mut statuses = Vec::new();
    for budget in &all {
        for holder in holders(budget, &all, &latest) {
            let standing = ledger.standing(budget, &holder.accounts(budget), now, zone)?;
            let runs_out = runs_out(ledger, &standing, now)?;
            statuses.push(BudgetStatus {
                standing,
                project: holder.project.map(str::to_owned),
                session: holder.session.map(str::to_owned),
                runs_out,
            });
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
fn runs_out(ledger: &Ledger, standing: &Standing, now: Millis) -> Result<Option<Millis>> {
    let start = now - HOUR - now % QUARTER;
    let spent_lately = ledger.spent_since(standing, start)?;
    let unspent = standing.budget.limit.size() - standing.spent;
    let at = if unspent <= 0 {
        now
    } else if spent_lately > 0 {
        let wait = unspent as f64 / spent_lately as f64 * (now - start) as f64;
        now.saturating_add(wait as Millis)
    } else {
        return Ok(None);
    };
    let end = standing.window.end.unwrap_or(now + HORIZON);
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
            ("limit", budget.limit.size()),
            ("spent", standing.spent),
            ("reserved", standing.reserved),
            ("left", standing.left()),
        ] {
            match budget.limit {
                Limit::Usd(_) => map.serialize_entry(name, &Money(quantity))?,
                Limit::Tokens(_) => map.serialize_entry(name, &quantity)?,
            }
        }
        map.serialize_entry("warn_only", &budget.warn_only)?;
        map.serialize_entry("origin", &budget.origin)?;
        map.serialize_entry("resets_ms", &standing.window.end)?;
        map.serialize_entry("runs_out_ms", &self.runs_out)?;
        map.end()
    }
}
