//! The flags that choose which calls a command looks at.

use anyhow::{Result, anyhow, bail};

use super::books::Books;
use super::output;
use crate::ledger::{Filter, Session};
use crate::time::{self, Millis};

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Only this project
    #[arg(long, value_name = "P")]
    pub project: Option<String>,
    /// Only this session; the start of its name will do
    #[arg(long, value_name = "S")]
    pub session: Option<String>,
    /// Only from then on: today, yesterday, 24h, 7d, 2026-12-01
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
}

impl Selection {
    pub fn filter(&self, books: &Books) -> Result<Filter> {
        let project = self.project_in_ledger();
        let session = self.whole_session_name(books, project)?;
        let since = self.start_time(books)?;
        Ok(Filter { project: project.map(str::to_owned), session, since })
    }

    /// Calls without a project are asked for by the name that reports show them under.
    fn project_in_ledger(&self) -> Option<&str> {
        let name = self.project.as_deref()?;
        Some(if name == output::UNATTRIBUTED { "" } else { name })
    }

    fn whole_session_name(&self, books: &Books, project: Option<&str>) -> Result<Option<String>> {
        let Some(start) = &self.session else { return Ok(None) };
        let found = one_session(books, start, project)?;
        Ok(Some(found.map_or(start.clone(), |session| session.name)))
    }

    fn start_time(&self, books: &Books) -> Result<Millis> {
        let Some(text) = &self.since else { return Ok(0) };
        let since = time::parse_since(text, time::now(), &books.config.zone)
            .map_err(|why| anyhow!("--since: {why}"))?;
        Ok(since.max(0))
    }
}

/// The session whose name starts so, or with "" the latest.
pub fn one_session(books: &Books, start: &str, project: Option<&str>) -> Result<Option<Session>> {
    let mut found = books.ledger.find_sessions(start, project)?.into_iter();
    let Some(first) = found.next() else { return Ok(None) };
    if !start.is_empty()
        && let Some(other) = found.find(|other| other.name != first.name)
    {
        bail!(
            "{start:?} starts several sessions, such as {} and {}; give more of the name",
            first.name,
            other.name
        );
    }
    Ok(Some(first))
}
