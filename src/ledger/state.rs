//! Small values that need no table of their own, each under a name.

use anyhow::Result;
use rusqlite::Connection;

use super::sql::{execute, query_first};

/// It grows with each transaction of an import, so that an open page follows.
pub const IMPORT_COUNTER: &str = "import";

pub fn get(db: &Connection, name: &str) -> Result<Option<String>> {
    query_first(db, "SELECT value FROM state WHERE name = ?", [name], |row| row.get("value"))
}

pub fn set(db: &Connection, name: &str, value: &str) -> Result<()> {
    execute(db, "REPLACE INTO state (name, value) VALUES (?, ?)", [name, value])?;
    Ok(())
}

/// Returns false if the name had that value already.
pub fn change(db: &Connection, name: &str, value: &str) -> Result<bool> {
    let sql = "INSERT INTO state (name, value) VALUES (?1, ?2)
        ON CONFLICT DO UPDATE SET value = ?2 WHERE value <> ?2";
    Ok(execute(db, sql, [name, value])? > 0)
}
