//! Sessions' titles, which are the only words of the user's in the bill.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::database::{Ledger, LockWait};
use super::sql::{execute, exists};
use crate::agents::{Title, TitleOrigin};

/// Of prompts the first counts, and of titles that the agent or the user gave, the last.
pub fn offer(db: &Connection, session: i64, title: &Title) -> Result<()> {
    let sql = "UPDATE sessions SET title = ?2, title_origin = ?3
        WHERE id = ?1 AND (?3 > title_origin OR (?3 = title_origin AND ?4))";
    let replaces_its_like = title.origin >= TitleOrigin::Agent;
    execute(db, sql, params![session, title.text, title.origin as u8, replaces_its_like])?;
    Ok(())
}

impl Ledger {
    pub fn forget_titles(&self) -> Result<()> {
        if self.read(|db| exists(db, "SELECT 1 FROM sessions WHERE title IS NOT NULL", []))? {
            let sql = "UPDATE sessions SET title = NULL, title_origin = 0 WHERE title IS NOT NULL";
            self.write(LockWait::Long, |db| execute(db, sql, []))?;
        }
        Ok(())
    }
}
