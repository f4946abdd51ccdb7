//! The flags that choose which calls a command looks at.

use anyhow::{Result, anyhow, bail};

use super::books::Books;
use super::output;
use crate::ledger::{Filter, Session};
use crate::time;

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
        let since = self
            .since
            .as_ref()
            .map(|text| time::parse_since(text, time::now(), &books.config.zone));
        let project =
            self.project.as_deref().map(|name| if name == output::project("") { "" } else { name });
        let session = match &self.session {
            Some(start) => Some(
                one_session(books, start, project)?.map_or(start.clone(), |session| session.name),
            ),
            None => None,
        };
        let since = since.transpose().map_err(|why| anyhow!("--since: {why}"))?;
        Ok(Filter {
            project: project.map(str::to_owned),
            session,
            since: since.unwrap_or(0).max(0),
        })
    }
}

/// The session whose name starts so, or with "" the latest.
pub fn one_session(books: &Books, start: &str, project: Option<&str>) -> Result<Option<Session>> {
    let found = books.ledger.find_sessions(start, project)?;
    if let [first, others @ ..] = found.as_slice()
        && let Some(other) =
            others.iter().find(|other| other.name != first.name && !start.is_empty())
    {
        bail!(
            "{start:?} starts several sessions, such as {} and {}; give more of the name",
            first.name,
            other.name
        );
    }
    Ok(found.into_iter().next())
}
