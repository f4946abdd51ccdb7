//! The budgets that were set by command, and where any budget stands.

use anyhow::Result;
use clap::ValueEnum;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Row, named_params};

use super::accounts::Accounts;
use super::{extensions, spending};
use crate::budget::{self, Budget, Limit, Origin, Period, Scope, Standing, Window};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{column_indexes, execute, query_all_indexed};
use crate::time::Millis;

impl Ledger {
    /// Returns the budget that it replaces.
    pub fn set_budget(&self, budget: &Budget) -> Result<Option<Budget>> {
        let sql = "REPLACE INTO budgets (scope, project, per, unit, size, warn_only, strict)
            VALUES (:scope, :project, :per, :unit, :size, :warn_only, :strict)";
        let (kind, project) = budget.scope.parts();
        let values = named_params! {
            ":scope": kind,
            ":project": project,
            ":per": budget.per.name(),
            ":unit": budget.limit.unit(),
            ":size": budget.limit.size(),
            ":warn_only": budget.warn_only,
            ":strict": budget.strict,
        };
        let has_its_place = |old: &Budget| {
            old.scope == budget.scope && old.is_like(budget) && old.warn_only == budget.warn_only
        };
        self.write(LockWait::Long, |db| {
            let replaced = in_force(db, &[])?.into_iter().find(has_its_place);
            if let Some(old) = replaced.as_ref().filter(|old| old.limit != budget.limit) {
                extensions::remove(db, old)?;
            }
            execute(db, sql, values)?;
            Ok(replaced)
        })
    }

    pub fn remove_budget(&self, budget: &Budget) -> Result<()> {
        let sql = "DELETE FROM budgets
            WHERE (scope, project, per, unit, warn_only) = (:scope, :project, :per, :unit, :warn_only)";
        let (kind, project) = budget.scope.parts();
        let values = named_params! {
            ":scope": kind,
            ":project": project,
            ":per": budget.per.name(),
            ":unit": budget.limit.unit(),
            ":warn_only": budget.warn_only,
        };
        self.write(LockWait::Long, |db| {
            execute(db, sql, values)?;
            extensions::remove(db, budget)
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

    /// Where each budget that covers those accounts stands. `others` are from the settings.
    pub fn standings(
        &self,
        others: &[Budget],
        accounts: &Accounts,
        now: Millis,
        zone: &TimeZone,
    ) -> Result<Vec<Standing>> {
        self.read(|db| standings(db, others, accounts, now, zone))
    }

    /// What a standing's account has spent from `start` on, in its budget's unit.
    pub fn spent_since(&self, standing: &Standing, start: Millis) -> Result<i64> {
        let window = Window { start, end: None };
        let spent = self.read(|db| spending::spent_in(db, &standing.account, window))?;
        Ok(standing.budget.limit.measure(spent))
    }
}

column_indexes!(BudgetColumns { scope, project, per, unit, size, warn_only, strict });

fn in_force(db: &Connection, others: &[Budget]) -> Result<Vec<Budget>> {
    let sql = "SELECT scope, project, per, unit, size, warn_only, strict FROM budgets";
    let stored = query_all_indexed(db, sql, [], read_budget)?;
    Ok(budget::in_force(stored, others))
}

fn read_budget(row: &Row, columns: &BudgetColumns) -> rusqlite::Result<Budget> {
    let limit = Limit::of(row.get_ref(columns.unit)?.as_str()?, row.get(columns.size)?);
    let kind = row.get_ref(columns.scope)?.as_str()?;
    let scope = Scope::from_parts(kind, row.get(columns.project)?);
    let per = Period::from_str(row.get_ref(columns.per)?.as_str()?, false);
    let (Some(scope), Ok(per)) = (scope, per) else { return Err(rusqlite::Error::InvalidQuery) };
    let warn_only = row.get(columns.warn_only)?;
    let strict = row.get(columns.strict)?;
    Ok(Budget { scope, limit, per, warn_only, strict, origin: Origin::Command })
}

pub fn standings(
    db: &Connection,
    others: &[Budget],
    accounts: &Accounts,
    now: Millis,
    zone: &TimeZone,
) -> Result<Vec<Standing>> {
    budget::covering(&in_force(db, others)?, &accounts.project)
        .map(|budget| standing(db, budget, accounts, now, zone))
        .collect()
}

fn standing(
    db: &Connection,
    budget: &Budget,
    accounts: &Accounts,
    now: Millis,
    zone: &TimeZone,
) -> Result<Standing> {
    let account = accounts.counted_by(budget);
    let window = budget.per.window(now, zone);
    let held = spending::held(db, account)?;
    let spent = spending::spent_in(db, account, window)?;
    Ok(Standing {
        budget: budget.clone(),
        project: accounts.project.clone(),
        session: accounts.session.clone(),
        account: account.to_owned(),
        window,
        extended: extensions::of(db, budget, account, window)?,
        spent: budget.limit.measure(spent),
        reserved: budget.limit.measure(held),
        lease: None,
    })
}
