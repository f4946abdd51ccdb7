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

pub struct BudgetStatus {
    pub standing: Standing,
    /// Whose standing it is, under a budget that covers many.
    pub project: Option<String>,
    pub session: Option<String>,
    pub runs_out: Option<Millis>,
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
        let is_covered =
            |project: &str| budget::covering(&all, project).any(|covering| covering == budget);
        let covered = latest.iter().filter(|(project, _)| is_covered(project));
        let mut holders: Vec<(Option<&str>, Option<&str>)> = match (&budget.scope, budget.per) {
            (_, Period::Session) => covered
                .map(|(project, session)| (Some(project.as_str()), Some(session.as_str())))
                .collect(),
            (Scope::Each, _) => {
                covered.map(|(project, _)| (Some(project.as_str()), None)).collect()
            }
            _ => Vec::new(),
        };
        if holders.is_empty() {
            holders.push((
                if let Scope::Project(name) = &budget.scope { Some(name) } else { None },
                None,
            ));
        }
        for (project, session) in holders {
            // No project has this name, so a default that covers none yet shows nothing spent.
            let nobody = if budget.scope == Scope::Each { "\0" } else { "" };
            let standing = ledger.standing(
                budget,
                &Accounts::new(project.unwrap_or(nobody), session.unwrap_or("\0")),
                now,
                zone,
            )?;
            let runs_out = runs_out(ledger, &standing, now)?;
            statuses.push(BudgetStatus {
                standing,
                project: project.map(str::to_owned),
                session: session.map(str::to_owned),
                runs_out,
            });
        }
    }
    Ok(statuses)
}

/// The present rate is that of about the last hour.
fn runs_out(ledger: &Ledger, standing: &Standing, now: Millis) -> Result<Option<Millis>> {
    let start = now - HOUR - now % (15 * MINUTE);
    let (recent, left) = (
        ledger.spent_since(standing, start)?,
        (standing.budget.limit.size() - standing.spent).max(0),
    );
    let wait = match (left, recent) {
        (0, _) => 0.0,
        (_, ..=0) => return Ok(None),
        _ => left as f64 / recent as f64 * (now - start) as f64,
    };
    Ok(Some(now.saturating_add(wait as Millis))
        .filter(|at| *at < standing.window.end.unwrap_or(now + 3650 * DAY)))
}

impl Serialize for BudgetStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (standing, budget) = (&self.standing, &self.standing.budget);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("scope", budget.scope.parts().0)?;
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
