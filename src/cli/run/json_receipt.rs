//! The receipt of `bursar run --json`.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::this_run::Run;
use crate::cli::books::Books;
use crate::cli::reported::Reported;
use crate::insight::{self, Grouping, Row};
use crate::ledger::{RefusalTotal, Totals};
use crate::money::Money;

const VERSION: u32 = 1;

#[derive(Default, Serialize)]
struct Receipt<'a> {
    version: u32,
    run: &'a str,
    project: &'a str,
    tags: &'a [String],
    exit_status: u8,
    /// `None` if the agent was not started, and then `error` says why.
    agent_exit_status: Option<u8>,
    error: Option<String>,
    budget_usd: Option<Money>,
    stopped_by_budget: bool,
    goes_on_in_background: bool,
    total: Totals,
    /// By model.
    rows: Vec<Row>,
    refusals: Vec<RefusalTotal>,
    bypasses: &'a [String],
}

/// Fails before any money is spent, and leaves no earlier run's receipt to be taken for this one's.
pub fn prepare(file: &Path) -> Result<()> {
    store(file, "")
}

pub fn write(
    file: &Path,
    books: &Books,
    run: &Run,
    agents_outcome: &Result<u8>,
    exit_status: u8,
    stopped_by_budget: bool,
) -> Result<()> {
    let filter = run.filter(books)?;
    let receipt = Receipt {
        version: VERSION,
        run: &run.name,
        project: &run.project,
        tags: &run.tags,
        exit_status,
        agent_exit_status: agents_outcome.as_ref().ok().copied(),
        error: agents_outcome.as_ref().err().map(described),
        budget_usd: run.cap,
        stopped_by_budget,
        goes_on_in_background: run.goes_on_in_background,
        total: books.ledger.total(&filter)?,
        rows: insight::report(&books.ledger, Grouping::Model, &filter, &books.config.zone)?,
        refusals: books.ledger.refusals(&filter)?,
        bypasses: &run.bypasses,
    };
    receipt.store(file)
}

/// For a run that has no settings or no ledger.
pub fn write_failure(file: &Path, error: &anyhow::Error) -> Result<()> {
    Receipt {
        version: VERSION,
        exit_status: 1,
        error: Some(described(error)),
        ..Receipt::default()
    }
    .store(file)
}

fn described(error: &anyhow::Error) -> String {
    if error.is::<Reported>() { error.to_string() } else { format!("{error:#}") }
}

impl Receipt<'_> {
    fn store(&self, file: &Path) -> Result<()> {
        store(file, &(serde_json::to_string_pretty(self)? + "\n"))
    }
}

fn store(file: &Path, text: &str) -> Result<()> {
    std::fs::write(file, text).with_context(|| {
        format!(
            "cannot write the receipt to {}; give --json a file in a folder that exists",
            file.display()
        )
    })
}
