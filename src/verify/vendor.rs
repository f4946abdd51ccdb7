//! The vendors whose rules can be probed, and the user's key for each.

use anyhow::{Context, Result, bail, ensure};
use http::{HeaderName, HeaderValue, header};

use crate::agents::variable;
use crate::dialect::Dialect;
use crate::planner::Backend;
use crate::settings::is_built_in_upstream;

pub struct Vendor {
    pub upstream: &'static str,
    pub dialect: Dialect,
    pub backend: Backend,
    pub default_model: &'static str,
    /// What its SDK's base URL has after the host.
    pub version: &'static str,
    pub base_url_variable: &'static str,
    key_variables: &'static [&'static str],
}

impl Vendor {
    pub const ANTHROPIC: Self = Self {
        upstream: "anthropic",
        dialect: Dialect::Anthropic,
        backend: Backend::Anthropic,
        default_model: "claude-opus-5-5",
        version: "",
        base_url_variable: "ANTHROPIC_BASE_URL",
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    };
    pub const OPENAI: Self = Self {
        upstream: "openai",
        dialect: Dialect::Responses,
        backend: Backend::OpenAi,
        default_model: "gpt-6.2-astra",
        version: "/v1",
        base_url_variable: "OPENAI_BASE_URL",
        key_variables: &["OPENAI_API_KEY"],
    };

    /// By the upstream's name, or else by the model's maker, or else by the key that is set.
    pub fn choose(upstream: Option<&str>, maker: Option<&str>) -> Result<&'static Self> {
        const ALL: [&Vendor; 2] = [&Vendor::ANTHROPIC, &Vendor::OPENAI];
        const ONLY: &str =
            "`bursar verify` probes Anthropic's and OpenAI's models, with that vendor's API key";
        let named =
            |name: Option<&str>| ALL.into_iter().find(|vendor| Some(vendor.upstream) == name);
        // The keys that we read are not meant for another vendor.
        if let Some(name) = upstream
            && is_built_in_upstream(name)
        {
            let vendor =
                named(upstream).with_context(|| format!("{name} cannot be probed; {ONLY}"))?;
            let maker = named(maker).unwrap_or(vendor).upstream;
            ensure!(maker == name, "that model is by {maker}; run: bursar verify {maker}");
        }
        if let Some(vendor) = named(upstream).or(named(maker)) {
            return Ok(vendor);
        }
        if let Some(maker) = maker {
            bail!("that model is by {maker}; {ONLY}");
        }
        let with_key = ALL.into_iter().find(|vendor| vendor.key().is_some());
        with_key.context("no API key was found; set ANTHROPIC_API_KEY or OPENAI_API_KEY")
    }

    /// The gateway that the environment's key is meant for, if it names one.
    pub fn gateway(&self) -> Option<String> {
        variable(self.base_url_variable)
    }

    fn key(&self) -> Option<(&'static str, String)> {
        self.key_variables.iter().find_map(|name| Some((*name, variable(name)?)))
    }

    pub fn credentials(&self) -> Result<Credentials> {
        let usual = self.key_variables[0];
        let (variable, key) =
            self.key().with_context(|| format!("no API key was found; set {usual}"))?;
        let key = key.trim();
        ensure!(
            !key.starts_with("sk-ant-oat"),
            "{variable} holds a subscription's token, with which Bursar makes no calls of its own; set {usual} to an API key"
        );
        let (name, value) = match variable {
            "ANTHROPIC_API_KEY" => (HeaderName::from_static("x-api-key"), key.to_owned()),
            _ => (header::AUTHORIZATION, format!("Bearer {key}")),
        };
        let value = HeaderValue::try_from(value).with_context(|| {
            format!("{variable} holds a character that no key has; set it again")
        })?;
        Ok(Credentials { variable, name, value })
    }
}

/// A key as its header. It has no `Debug`.
pub struct Credentials {
    pub variable: &'static str,
    pub name: HeaderName,
    pub value: HeaderValue,
}
