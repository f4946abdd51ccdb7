//! The query string of a request for the dashboard's data.

use anyhow::{Result, anyhow};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use super::site::Site;
use crate::ledger::Filter;
use crate::time::{self, Millis};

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
    /// Of the team: one member, and what the chart is split by.
    pub member: Option<String>,
    pub by: String,
    source: Option<String>,
    name: Option<String>,
}

impl ViewQuery {
    /// Times are read as `bursar report` reads them.
    pub fn filter(&self, site: &Site) -> Result<Filter> {
        site.ledger.within_run(self.as_typed(time::now(), &site.config.get().zone)?)
    }

    pub fn as_typed(&self, now: Millis, zone: &TimeZone) -> Result<Filter> {
        let since = self.since.as_deref().filter(|since| *since != "all");
        let span = time::parse_span(since, self.until.as_deref(), now, zone);
        let span = span.map_err(|why| anyhow!(why))?;
        Ok(Filter {
            project: self.project.clone(),
            session: self.session.clone(),
            since: span.start,
            until: span.end,
        })
    }

    /// The source, and the name in it, that the page looks inside.
    pub fn within(&self) -> Vec<String> {
        [&self.source, &self.name].into_iter().map_while(Clone::clone).collect()
    }
}

/// An open end is null.
pub fn span(filter: &Filter) -> Value {
    json!({"since_ms": (filter.since > 0).then_some(filter.since), "until_ms": filter.has_end().then_some(filter.until)})
}
