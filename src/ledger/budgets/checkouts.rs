//! Where the `.bursar.toml` files with budgets are, so that those can be shown from anywhere.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use crate::ledger::database::Ledger;
use crate::ledger::sql::{execute, query_all};

impl Ledger {
    /// Each project with the root of a checkout whose budgets have held its calls.
    pub fn checkouts(&self) -> Result<Vec<(String, PathBuf)>> {
        let read = |row: &Row| Ok((row.get("project")?, row.get::<_, String>("root")?.into()));
        self.read(|db| query_all(db, "SELECT project, root FROM checkouts", [], read))
    }
}

pub fn note(db: &Connection, project: &str, root: &Path) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO checkouts (project, root) VALUES (?, ?)";
    execute(db, sql, params![project, root.to_string_lossy()])?;
    Ok(())
}
