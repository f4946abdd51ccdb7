//! The URLs that lead an agent through Bursar.

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::home::Home;
use crate::planner::{Mode, Tier};
use crate::proxy::Route;
use crate::settings::add_gateway;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Routes<'a> {
    home: &'a Home,
    /// The proxy's URL.
    base: &'a str,
    /// The base, with the project and session that calls are booked to.
    prefix: String,
}

impl<'a> Routes<'a> {
    pub fn new(
        home: &'a Home,
        base: &'a str,
        project: Option<&str>,
        session: Option<&str>,
    ) -> Self {
        let mut prefix = base.to_owned();
        if let Some(project) = project {
            prefix += &format!("/p/{}", utf8_percent_encode(project, IN_PATH));
        }
        if let Some(session) = session {
            prefix += &format!("/s/{}", utf8_percent_encode(session, IN_PATH));
        }
        Self { home, base, prefix }
    }

    /// Has the calls handled in that mode, whatever the proxy's own is.
    pub fn in_mode(mut self, mode: Option<Mode>) -> Self {
        if let Some(mode) = mode {
            self.prefix += &format!("/_mode/{mode}");
        }
        self
    }

    /// Likewise for the tier, which must follow the mode.
    pub fn in_tier(mut self, tier: Option<Tier>) -> Self {
        if let Some(tier) = tier {
            self.prefix += &format!("/_tier/{tier}");
        }
        self
    }

    /// The URL that leads through Bursar to an upstream, or to the gateway that the agent had.
    pub fn url(&self, upstream: &str, gateway: Option<String>) -> Result<String> {
        let prefix = &self.prefix;
        let Some(gateway) = gateway else { return Ok(format!("{prefix}/{upstream}")) };
        let by_address = gateway.replacen("//localhost:", "//127.0.0.1:", 1);
        if let Some(path) = by_address.strip_prefix(self.base)
            && path.starts_with('/')
        {
            // It points at this proxy already.
            let route = Route::parse(path);
            return Ok(format!("{prefix}/{}{}", route.upstream, route.rest));
        }
        let name = add_gateway(self.home, &gateway)?;
        Ok(format!("{prefix}/{name}"))
    }
}
