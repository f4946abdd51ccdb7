//! The query string of a request for the dashboard's data.

use anyhow::{Result, anyhow};
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::ledger::Filter;
use crate::time;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ViewQuery {
    since: Option<String>,
    project: Option<String>,
    session: Option<String>,
    pub search: String,
    pub sort: String,
    pub ascending: bool,
    pub page: usize,
}

impl ViewQuery {
    pub fn filter(&self, zone: &TimeZone) -> Result<Filter> {
        let since = match self.since.as_deref() {
            None | Some("all") => 0,
            Some(text) => time::parse_since(text, time::now(), zone).map_err(|why| anyhow!(why))?,
        };
        Ok(Filter {
            project: self.project.clone(),
            session: self.session.clone(),
            since: since.max(0),
        })
    }
}
