//! The flags that choose which calls a command looks at.

use anyhow::{Result, anyhow, bail};
use jiff::tz::TimeZone;

use super::books::Books;
use super::output;
use crate::ledger::{Filter, Session};
use crate::time::{self, Millis};

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Only this project
    #[arg(long, value_name = "P")]
    pub project: Option<String>,
    /// Only this session or run; the start of a session's name will do
    #[arg(long, value_name = "S")]
    pub session: Option<String>,
    /// Only from then on: today, yesterday, 24h, 7d, 2026-12-01
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Only up to then. A day is included whole
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
}

impl Selection {
    pub fn filter(&self, books: &Books) -> Result<Filter> {
        let session = self.whole_session_name(books, self.project_in_ledger())?;
        books
            .ledger
            .within_run(Filter { session, ..self.as_typed(time::now(), &books.config.zone)? })
    }

    /// Its session may be only the start of a name.
    pub fn as_typed(&self, now: Millis, zone: &TimeZone) -> Result<Filter> {
        let span = time::parse_span(self.since.as_deref(), self.until.as_deref(), now, zone);
        let span = span.map_err(|why| anyhow!(why))?;
        let project = self.project_in_ledger().map(str::to_owned);
        Ok(Filter { project, session: self.session.clone(), since: span.start, until: span.end })
    }

    /// Calls without a project are asked for by the name that reports show them under.
    fn project_in_ledger(&self) -> Option<&str> {
        let name = self.project.as_deref()?;
        Some(if name == output::UNATTRIBUTED { "" } else { name })
    }

    fn whole_session_name(&self, books: &Books, project: Option<&str>) -> Result<Option<String>> {
        let Some(start) = &self.session else { return Ok(None) };
        if books.ledger.session_of_run(start)?.is_some() {
            return Ok(Some(start.clone()));
        }
        let found = one_session(books, start, project)?;
        Ok(Some(found.map_or(start.clone(), |session| session.name)))
    }
}

/// The session whose name starts so, or with "" the latest. A run stands for its last session.
pub fn one_session(books: &Books, start: &str, project: Option<&str>) -> Result<Option<Session>> {
    let of_run = books.ledger.session_of_run(start)?;
    let start = of_run.as_deref().unwrap_or(start);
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
