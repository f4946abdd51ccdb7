//! The calls that are first in line for an account. No later call passes them, in any proxy.

use anyhow::Result;
use rusqlite::{Connection, named_params, params};

use crate::budget::{Lines, Verdict};
use crate::ledger::sql::{execute, query_all};
use crate::time::{MINUTE, Millis, SECOND};

/// A call that waits looks again far more often. One that has not for so long has gone.
const GONE_AFTER: Millis = 2 * SECOND;
/// After a wait, an account's calls are taken to run in parallel for so long.
const REMEMBERED_FOR: Millis = 15 * MINUTE;

/// A call's place among those that wait.
#[derive(Clone, Copy, Default)]
pub struct Ticket {
    /// The id of its first try.
    pub number: i64,
    /// It is at the head of its proxy's line, and so keeps looking.
    pub is_first: bool,
}

pub(super) fn lines(db: &Connection, ticket: Ticket, now: Millis) -> Result<Lines> {
    let sql = "SELECT account,
            max(NOT has_ended AND ticket < :ticket AND abs(:now - seen) < :gone_after) AS is_ahead
        FROM waits WHERE abs(:now - seen) < :remembered_for GROUP BY account";
    let values = named_params! {
        ":ticket": ticket.number,
        ":now": now,
        ":gone_after": GONE_AFTER,
        ":remembered_for": REMEMBERED_FOR,
    };
    let rows: Vec<(String, bool)> =
        query_all(db, sql, values, |row| Ok((row.get("account")?, row.get("is_ahead")?)))?;
    let mut lines = Lines::default();
    for (account, is_ahead) in rows {
        if is_ahead {
            lines.ahead.push(account.clone());
        }
        lines.recent.push(account);
    }
    Ok(lines)
}

/// Notes that the first in line still waits, or no longer does.
pub(super) fn note(db: &Connection, ticket: Ticket, verdict: &Verdict, now: Millis) -> Result<()> {
    if !ticket.is_first || matches!(verdict, Verdict::NeedsLease(_)) {
        return Ok(());
    }
    if let Verdict::Wait(account) = verdict {
        let sql = "REPLACE INTO waits (ticket, account, seen, has_ended) VALUES (?, ?, ?, 0)";
        execute(db, sql, params![ticket.number, account, now])?;
    } else {
        execute(db, "DELETE FROM waits WHERE abs(? - seen) >= ?", [now, REMEMBERED_FOR])?;
        execute(db, "UPDATE waits SET has_ended = 1 WHERE ticket = ?", [ticket.number])?;
    }
    Ok(())
}
