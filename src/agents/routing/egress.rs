//! How an agent's calls leave the machine: by which company proxy, trusting which certificates, and
//! signed with which AWS credentials. The proxy that makes them in its place must have the same.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use serde::{Deserialize, Serialize};

use super::variables::Variables;
use crate::digest::Digest;

/// Variables in which agents and SDKs take a company's CA, on top of the system's.
pub const CA_FILES: [&str; 4] =
    ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE", "AWS_CA_BUNDLE"];
const SYSTEM_CA: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"];
/// Tools differ in which of the two they read.
pub const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];
const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];

/// The variables in which an agent looks for its proxy, in its order.
pub struct ProxyOrder {
    pub https: &'static [&'static str],
    pub http: &'static [&'static str],
    pub exempt: [&'static str; 2],
}

impl ProxyOrder {
    /// Rust's, and so Codex's and Bursar's own.
    pub const UPPER_CASE: Self = Self {
        https: &["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"],
        http: &["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"],
        exempt: NO_PROXY,
    };
    /// Python's and Bun's.
    pub const LOWER_CASE: Self = Self {
        https: &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        http: &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
        exempt: ["no_proxy", "NO_PROXY"],
    };
}

/// It may hold passwords and keys, and so has no `Debug`.
#[derive(Default)]
pub struct Egress {
    network: BTreeMap<String, String>,
    /// Present if calls may need signing.
    aws: Option<BTreeMap<String, String>>,
}

/// Tells whether two processes have the same.
#[derive(Serialize, Deserialize)]
pub struct EgressDigest {
    network: Digest,
    aws: Option<Digest>,
}

impl Egress {
    pub fn of(variables: &Variables, order: &ProxyOrder) -> Self {
        let mut network = BTreeMap::new();
        for (name, names) in [("HTTPS_PROXY", order.https), ("HTTP_PROXY", order.http)] {
            network.extend(variables.first_of(names).map(|url| (name.into(), url.trim().into())));
        }
        if !network.is_empty() {
            let exempt = with_loopback(variables.first_of(&order.exempt));
            network.insert("NO_PROXY".into(), exempt);
        }
        for name in CA_FILES.into_iter().chain(SYSTEM_CA) {
            network.extend(variables.get(name).map(|path| (name.into(), absolute(path))));
        }
        Self { network, aws: None }
    }

    pub fn of_process() -> Self {
        Self::of(&Variables::of_process(), &ProxyOrder::UPPER_CASE)
    }

    pub fn with_aws(self, variables: &Variables) -> Self {
        let own = variables.iter().filter(|(name, _)| names_aws_credentials(name));
        Self { aws: Some(own.map(|(name, value)| (name.into(), value.into())).collect()), ..self }
    }

    /// For an agent in which a profile that is named beats the keys in the environment. In Bursar it does not.
    pub fn with_aws_profile_first(self, variables: &Variables) -> Self {
        let mut variables = variables.clone();
        if variables.get("AWS_PROFILE").is_some() && variables.get(KEY_ID).is_some() {
            variables.export(KEY_ID, "");
        }
        self.with_aws(&variables)
    }

    /// Calls must not go out directly because the proxy's URL has a mistake.
    pub fn check(&self) -> Result<()> {
        for name in ["HTTPS_PROXY", "HTTP_PROXY"] {
            let Some(url) = self.network.get(name) else { continue };
            let any_host = http::Uri::from_static("http://example.com");
            let is_understood =
                Matcher::builder().all(url.clone()).build().intercept(&any_host).is_some();
            ensure!(
                is_understood && !url.contains('#'),
                "the company's proxy in {name}, or in a variable like it, is no valid URL; write it as http://USER:PASSWORD@HOST:PORT, with %23 for a # in the password"
            );
        }
        Ok(())
    }

    pub fn has_proxy(&self) -> bool {
        self.network.contains_key("NO_PROXY")
    }

    pub fn may_sign(&self) -> bool {
        self.aws.is_some()
    }

    /// The proxy and the certificates, as variables.
    pub fn network(&self) -> &BTreeMap<String, String> {
        &self.network
    }

    pub fn digest(&self) -> EgressDigest {
        let digest = |variables: &BTreeMap<String, String>| Digest::of(format!("{variables:?}"));
        EgressDigest { network: digest(&self.network), aws: self.aws.as_ref().map(digest) }
    }

    /// Whether a proxy that has `other` would send these calls the same way.
    pub fn is_served_by(&self, other: &EgressDigest) -> bool {
        self.has_network_of(other) && self.digest().aws.is_none_or(|aws| Some(aws) == other.aws)
    }

    pub fn has_network_of(&self, other: &EgressDigest) -> bool {
        self.digest().network == other.network
    }

    /// Gives a proxy these variables in the place of those that it would inherit.
    pub fn hand_to(&self, command: &mut Command) {
        for name in PROXY_VARIABLES {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        for name in CA_FILES.into_iter().chain(SYSTEM_CA) {
            command.env_remove(name);
        }
        command.envs(&self.network).envs(self.aws.iter().flatten());
    }
}

fn names_aws_credentials(name: &str) -> bool {
    let only_routes = name.starts_with("AWS_ENDPOINT_URL_BEDROCK") || name.contains("BEARER_TOKEN");
    name.starts_with("AWS_") && !only_routes && !CA_FILES.contains(&name)
}

fn absolute(path: &str) -> String {
    std::path::absolute(path).map_or(path.to_owned(), |path| path.display().to_string())
}

/// The hosts that an agent must reach without the company's proxy: the user's, and this machine.
pub fn unproxied_hosts(variables: &Variables) -> String {
    with_loopback(NO_PROXY.into_iter().filter_map(|name| variables.get(name)))
}

/// A lone `*` covers every host already.
fn with_loopback<'a>(lists: impl IntoIterator<Item = &'a str>) -> String {
    let mut hosts = Vec::new();
    for host in lists.into_iter().flat_map(hosts_in).chain(LOOPBACK) {
        if hosts != ["*"] && !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    hosts.join(",")
}

fn hosts_in(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|host| !host.is_empty())
}

/// For a `name` of `NO_PROXY` in settings that Bursar cannot override.
pub fn check_loopback_is_exempt(
    variables: &Variables,
    name: &str,
    order: &ProxyOrder,
) -> Result<()> {
    let mut exempt = hosts_in(variables.get(name).unwrap_or_default());
    let is_exempt = exempt.any(|host| ["*", "127.0.0.1", "127.0.0.0/8"].contains(&host));
    ensure!(
        is_exempt || variables.first_of(order.http).is_none(),
        "{name} in {} lacks 127.0.0.1, so the agent would look for Bursar behind the company's proxy; add it there",
        variables.origin(name)
    );
    Ok(())
}
