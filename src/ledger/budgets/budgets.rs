//! Stored budgets, and the spending that they are held against.

use anyhow::Result;
use clap::ValueEnum;
use jiff::tz::TimeZone;
use rusqlite::{Connection, params};

use crate::budget::{self, Amount, Budget, Limit, Origin, Period, Scope, Standing, Window};
use crate::ledger::Caller;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::reports::report::QUARTER;
use crate::ledger::sql::all;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::money::Money;
use crate::time::Millis;

const EVERYTHING: &str = "all";

/// The keys under which a project's and a session's spending is counted.
#[derive(Clone, Debug)]
pub struct Accounts {
    pub project: String,
    pub(in crate::ledger) of_project: String,
    pub(in crate::ledger) of_session: String,
}

impl Accounts {
    pub fn new(project: &str, session: &str) -> Self {
        Self {
            project: project.to_owned(),
            of_project: format!("p:{project}"),
            of_session: format!("s:{session}:{}:{project}", session.len()),
        }
    }

    fn counted_by(&self, budget: &Budget) -> &str {
        match (budget.per, &budget.scope) {
            (Period::Session, _) => &self.of_session,
            (_, Scope::All) => EVERYTHING,
            _ => &self.of_project,
        }
    }
}

impl Caller {
    pub fn accounts(&self) -> Accounts {
        Accounts::new(&self.project, &self.session)
    }
}

/// A budget whose spending has just passed a threshold.
pub struct Warning {
    pub standing: Standing,
    pub percent: u8,
}

impl Ledger {
    pub fn set_budget(&self, budget: &Budget) -> Result<()> {
        let (scope, project) = budget.scope.parts();
        let values = params![
            scope,
            project,
            budget.per.name(),
            budget.limit.unit(),
            budget.limit.size(),
            budget.warn_only
        ];
        self.write(LockWait::Long, |db| {
            run(db, "REPLACE INTO budgets VALUES (?, ?, ?, ?, ?, ?)", values).map(drop)
        })
    }

    pub fn remove_budget(&self, budget: &Budget) -> Result<()> {
        let (scope, project) = budget.scope.parts();
        let sql = "DELETE FROM budgets WHERE (scope, project, per, unit) = (?, ?, ?, ?)";
        self.write(LockWait::Long, |db| {
            run(db, sql, [scope, project, budget.per.name(), budget.limit.unit()]).map(drop)
        })
    }

    /// The budgets in force: the stored ones, and `others` from the settings.
    pub fn budgets(&self, others: &[Budget]) -> Result<Vec<Budget>> {
        self.read(|db| in_force(db, others))
    }

    pub fn standing(
        &self,
        budget: &Budget,
        accounts: &Accounts,
        now: Millis,
        zone: &TimeZone,
    ) -> Result<Standing> {
        self.read(|db| standing(db, budget, accounts, now, zone))
    }

    /// What a standing's account has spent from `start` on, in its budget's unit.
    pub fn spent_since(&self, standing: &Standing, start: Millis) -> Result<i64> {
        let spent = self.read(|db| spent(db, &standing.account, Window { start, end: None }))?;
        Ok(standing.budget.limit.measure(spent))
    }

    /// The thresholds that spending has passed. Each is returned once, to one proxy.
    pub fn new_warnings(
        &self,
        budgets: &[Budget],
        accounts: &Accounts,
        percents: &[u8],
        now: Millis,
        zone: &TimeZone,
    ) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for budget in budgets.iter().filter(|budget| budget.origin != Origin::Brake) {
            let standing = self.standing(budget, accounts, now, zone)?;
            let (size, start) = (budget.limit.size(), standing.window.start);
            let passed = |percent: &u8| {
                i128::from(standing.spent) * 100 >= i128::from(size) * i128::from(*percent)
            };
            let Some(percent) = percents
                .iter()
                .copied()
                .chain(budget.warn_only.then_some(100))
                .filter(passed)
                .max()
            else {
                continue;
            };
            let name = format!(
                "warned {percent} {size} {} {} {}",
                budget.limit.unit(),
                budget.per.name(),
                standing.account
            );
            let sql = "INSERT INTO state VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value <> ?2";
            if self.write(LockWait::Brief, |db| run(db, sql, [name, start.to_string()]))? > 0 {
                warnings.push(Warning { standing, percent });
            }
        }
        Ok(warnings)
    }
}

pub(in crate::ledger) fn in_force(db: &Connection, others: &[Budget]) -> Result<Vec<Budget>> {
    let stored =
        all(db, "SELECT scope, project, per, unit, size, warn_only FROM budgets", [], |row| {
            let text = |column: usize| row.get::<_, String>(column);
            let limit = if text(3)? == "usd" {
                Limit::Usd(Money(row.get(4)?))
            } else {
                Limit::Tokens(row.get(4)?)
            };
            let known =
                Scope::from_parts(&text(0)?, text(1)?).zip(Period::from_str(&text(2)?, false).ok());
            let (scope, per) = known.ok_or(rusqlite::Error::InvalidQuery)?;
            Ok(Budget { scope, limit, per, warn_only: row.get(5)?, origin: Origin::Command })
        })?;
    Ok(budget::in_force(stored, others))
}

pub(in crate::ledger) fn standing(
    db: &Connection,
    budget: &Budget,
    accounts: &Accounts,
    now: Millis,
    zone: &TimeZone,
) -> Result<Standing> {
    let (account, window) = (accounts.counted_by(budget), budget.per.window(now, zone));
    let sql = "SELECT coalesce(sum(cost), 0), coalesce(sum(tokens), 0) FROM flights WHERE ? IN ('all', project_account, session_account)";
    let reserved = first(db, sql, [account], amount)?.unwrap_or_default();
    Ok(Standing {
        budget: budget.clone(),
        account: account.to_owned(),
        window,
        spent: budget.limit.measure(spent(db, account, window)?),
        reserved: budget.limit.measure(reserved),
    })
}

fn amount(row: &rusqlite::Row) -> rusqlite::Result<Amount> {
    Ok(Amount { cost: Money(row.get(0)?), tokens: row.get(1)? })
}

/// All that the account spent before that quarter of an hour.
fn spent_before(db: &Connection, account: &str, quarter: Millis) -> Result<Amount> {
    let sql = "SELECT cost, tokens FROM spending WHERE account = ? AND quarter < ? ORDER BY quarter DESC LIMIT 1";
    Ok(first(db, sql, params![account, quarter], amount)?.unwrap_or_default())
}

fn spent(db: &Connection, account: &str, window: Window) -> Result<Amount> {
    let before = spent_before(db, account, window.start - window.start % QUARTER)?;
    let by_end = spent_before(db, account, window.end.unwrap_or(Millis::MAX))?;
    Ok(Amount {
        cost: by_end.cost - before.cost,
        tokens: by_end.tokens.saturating_sub(before.tokens),
    })
}

pub(in crate::ledger) fn add_spending(
    db: &Connection,
    accounts: &Accounts,
    at: Millis,
    spent: Amount,
) -> Result<()> {
    let quarter = at - at % QUARTER;
    for account in [EVERYTHING, &accounts.of_project, &accounts.of_session]
        .into_iter()
        .filter(|_| spent != Amount::default())
    {
        let before = spent_before(db, account, quarter)?;
        run(
            db,
            "INSERT OR IGNORE INTO spending VALUES (?, ?, ?, ?)",
            params![account, quarter, before.cost.0, before.tokens],
        )?;
        let sql = "UPDATE spending SET cost = cost + ?, tokens = tokens + ? WHERE account = ? AND quarter >= ?";
        run(db, sql, params![spent.cost.0, spent.tokens, account, quarter])?;
    }
    Ok(())
}
