//! The URLs that lead an agent through Bursar.

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::proxy::{is_listening, local_url, running};
use crate::agents::{Routing, Target};
use crate::home::Home;
use crate::planner::{Mode, Tier};
use crate::proxy::Route;
use crate::settings::{Address, Config, add_gateway, names_loopback};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Routes<'a> {
    home: &'a Home,
    usual_port: u16,
    /// The proxy's URL.
    base: &'a str,
    /// The base, with the project and session that calls are booked to.
    prefix: String,
}

impl<'a> Routes<'a> {
    pub fn new(
        home: &'a Home,
        config: &Config,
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
        Self { home, usual_port: config.settings.port, base, prefix }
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

    /// Each of an agent's settings, with its URL through Bursar.
    pub fn urls(&self, routing: &Routing) -> Result<Vec<(String, String)>> {
        let mut urls = Vec::new();
        for base_url in &routing.base_urls {
            urls.push((base_url.setting.clone(), self.url(&base_url.target)?));
        }
        Ok(urls)
    }

    pub fn url(&self, target: &Target) -> Result<String> {
        match target {
            Target::Upstream { name, path, aws_region } => {
                Ok(self.to_upstream(name, aws_region.as_deref(), path))
            }
            Target::Gateway { url, origin } => {
                self.to_gateway(url).with_context(|| format!("cannot use the base URL in {origin}"))
            }
        }
    }

    pub fn to_upstream(&self, name: &str, aws_region: Option<&str>, path: &str) -> String {
        let region =
            aws_region.map(|region| format!("/_region/{}", utf8_percent_encode(region, IN_PATH)));
        format!("{}{}/{name}{path}", self.prefix, region.unwrap_or_default())
    }

    fn to_gateway(&self, url: &str) -> Result<String> {
        let address = Address::try_from(url.to_owned()).map_err(anyhow::Error::msg)?;
        if self.leads_to_bursar(&address) {
            // Through two proxies of one home, a call would be booked twice.
            let route = Route::parse(address.0.path());
            return Ok(self.to_upstream(&route.upstream, route.region.as_deref(), &route.rest));
        }
        Ok(self.to_upstream(&add_gateway(self.home, &address)?, None, ""))
    }

    /// To this home's: one that is running, or the one that would have the usual port.
    pub fn leads_to_bursar(&self, address: &Address) -> bool {
        let port = address.0.port_u16().filter(|_| names_loopback(address.host()));
        let Some(port) = port.filter(|_| address.0.path() != "/") else { return false };
        let is_stopped = || port == self.usual_port && !is_listening(port);
        local_url(port) == self.base || is_stopped() || running(self.home, port).is_some()
    }
}
