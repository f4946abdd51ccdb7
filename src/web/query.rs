//! The query string of a request for the dashboard's data.

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::site::Site;
use crate::ledger::Filter;
use crate::time;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ViewQuery {
    pub since: Option<String>,
    until: Option<String>,
    project: Option<String>,
    session: Option<String>,
    pub search: String,
    pub sort: String,
    pub ascending: bool,
    pub page: usize,
    /// A call's id, and the number of one of its edits.
    pub call: Option<String>,
    pub edit: Option<usize>,
    source: Option<String>,
    name: Option<String>,
}

impl ViewQuery {
    /// Times are read as `bursar report` reads them.
    pub fn filter(&self, site: &Site) -> Result<Filter> {
        let since = self.since.as_deref().filter(|since| *since != "all");
        let span =
            time::parse_span(since, self.until.as_deref(), time::now(), &site.config.get().zone);
        let span = span.map_err(|why| anyhow!(why))?;
        let filter = Filter {
            project: self.project.clone(),
            session: self.session.clone(),
            since: span.start,
            until: span.end,
        };
        site.ledger.within_run(filter)
    }

    /// The source, and the name in it, that the page looks inside.
    pub fn within(&self) -> Vec<String> {
        [&self.source, &self.name].into_iter().map_while(Clone::clone).collect()
    }
}
