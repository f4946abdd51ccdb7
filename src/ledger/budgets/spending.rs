//! What each account has spent and holds. Spending is kept as running sums, so that any window's is
//! the difference of two rows.

use anyhow::Result;
use rusqlite::{Connection, Row, named_params, params};

use super::accounts::{Accounts, OF_RUN};
use crate::budget::{Amount, Window};
use crate::ledger::quarter::quarter_of;
use crate::ledger::sql::{execute, query_first};
use crate::time::Millis;

pub fn add(db: &Connection, accounts: &Accounts, at: Millis, spent: Amount) -> Result<()> {
    if spent == Amount::default() {
        return Ok(());
    }
    let quarter = quarter_of(at);
    let start_quarter = "INSERT OR IGNORE INTO spending (account, quarter, cost, tokens)
        VALUES (:account, :quarter, :cost, :tokens)";
    let add_from_quarter = "UPDATE spending SET cost = cost + :cost, tokens = tokens + :tokens
        WHERE account = :account AND quarter >= :quarter";
    for account in accounts.charged() {
        let execute_with = |sql: &str, amount: Amount| {
            let values = named_params! {
                ":account": account,
                ":quarter": quarter,
                ":cost": amount.cost,
                ":tokens": amount.tokens,
            };
            execute(db, sql, values)
        };
        execute_with(start_quarter, spent_before(db, account, quarter)?)?;
        execute_with(add_from_quarter, spent)?;
    }
    Ok(())
}

pub fn spent_in(db: &Connection, account: &str, window: Window) -> Result<Amount> {
    let by_start = spent_before(db, account, quarter_of(window.start))?;
    let by_end = spent_before(db, account, window.end.unwrap_or(Millis::MAX))?;
    Ok(Amount {
        cost: by_end.cost - by_start.cost,
        tokens: by_end.tokens.saturating_sub(by_start.tokens),
    })
}

/// All that the account spent before that quarter of an hour.
fn spent_before(db: &Connection, account: &str, quarter: Millis) -> Result<Amount> {
    let sql = "SELECT cost, tokens FROM spending
        WHERE account = ? AND quarter < ? ORDER BY quarter DESC LIMIT 1";
    Ok(query_first(db, sql, params![account, quarter], read_amount)?.unwrap_or_default())
}

/// What the calls under way hold of the account.
pub fn held(db: &Connection, account: &str) -> Result<Amount> {
    let (condition, key) = match account.strip_prefix(OF_RUN) {
        Some(run) => ("estimate ->> '$.call.caller.run' = ?", run),
        None => ("? IN ('all', project_account, session_account)", account),
    };
    let sql = format!(
        "SELECT coalesce(sum(cost), 0) AS cost, coalesce(sum(tokens), 0) AS tokens
        FROM flights WHERE {condition}"
    );
    Ok(query_first(db, &sql, [key], read_amount)?.unwrap_or_default())
}

fn read_amount(row: &Row) -> rusqlite::Result<Amount> {
    Ok(Amount { cost: row.get("cost")?, tokens: row.get("tokens")? })
}
