//! One `bursar run`, and where to find it in the ledger.

use std::path::PathBuf;

use anyhow::Result;

use crate::budget::{Budget, Standing};
use crate::cli::books::Books;
use crate::ledger::{Accounts, Filter};
use crate::money::Money;
use crate::time;

pub struct Run {
    pub name: String,
    pub project: String,
    /// Where it was started.
    pub folder: PathBuf,
    pub tags: Vec<String>,
    pub cap: Option<Money>,
    pub bypasses: Vec<String>,
    pub goes_on_in_background: bool,
}

impl Run {
    pub fn accounts(&self, session: &str) -> Accounts {
        Accounts::new(&self.project, session).in_run(&self.name)
    }

    pub fn filter(&self, books: &Books) -> Result<Filter> {
        books.ledger.within_run(Filter::of_session(&self.project, &self.name))
    }

    pub fn cap_standing(&self, books: &Books) -> Result<Option<Standing>> {
        let accounts = self.accounts(&self.name);
        let standing = |cap: Money| {
            books.ledger.standing(&Budget::of_run(cap), &accounts, time::now(), &books.config.zone)
        };
        self.cap.map(standing).transpose()
    }

    /// A cap also stops a call to a model without a price.
    pub fn was_stopped_by_cap(&self, books: &Books) -> Result<bool> {
        let Some(standing) = self.cap_standing(books)? else { return Ok(false) };
        let refusals = books.ledger.refusals(&self.filter(books)?)?;
        let met_unpriced = refusals.iter().any(|refused| refused.cause == "unpriced");
        Ok(met_unpriced || books.ledger.refused_by(&standing)?.refusals > 0)
    }
}
