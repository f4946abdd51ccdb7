//! The shape of `config.toml`. `docs/settings.md` describes each field.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize, Serializer};

use super::parse::nearest;
use super::upstream::{Address, UpstreamName};
use crate::budget::{Budget, Dollars};
use crate::planner::{CachePolicy, CompactionPolicy, Mode, Tier, TrimPolicy};
use crate::pricing::OwnPrices;
use crate::secrets::SecretsMode;

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub port: u16,
    pub mode: Mode,
    /// The modes of single projects, by name.
    pub modes: BTreeMap<String, Mode>,
    pub tier: Tier,
    /// The tiers of single projects, by name.
    pub tiers: BTreeMap<String, Tier>,
    pub flex_wait_seconds: u32,
    #[serde(skip_serializing)]
    pub time_zone: Option<Zone>,
    pub holdout_percent: Percent,
    pub secrets: SecretsMode,
    pub titles: bool,
    pub upstreams: BTreeMap<UpstreamName, Address>,
    /// Project names, by the repository's folder.
    pub projects: BTreeMap<PathBuf, String>,
    pub network: Network,
    pub trim: TrimPolicy,
    pub compaction: CompactionPolicy,
    pub cache: CachePolicy,
    pub retrieval: Retrieval,
    pub storage: Storage,
    pub prices: BTreeMap<String, OwnPrices>,
    #[serde(skip_serializing)]
    pub budgets: Vec<Budget>,
    pub budgeting: Budgeting,
    pub otlp: Otlp,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            port: 2877,
            mode: Mode::default(),
            modes: BTreeMap::new(),
            tier: Tier::default(),
            tiers: BTreeMap::new(),
            flex_wait_seconds: 60,
            time_zone: None,
            holdout_percent: Percent(0),
            secrets: SecretsMode::default(),
            titles: true,
            upstreams: BTreeMap::new(),
            projects: BTreeMap::new(),
            network: Network::default(),
            trim: TrimPolicy::default(),
            compaction: CompactionPolicy::default(),
            cache: CachePolicy::default(),
            retrieval: Retrieval::default(),
            storage: Storage::default(),
            prices: BTreeMap::new(),
            budgets: Vec::new(),
            budgeting: Budgeting::default(),
            otlp: Otlp::default(),
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    pub ca_file: Option<PathBuf>,
    pub idle_timeout_seconds: NonZeroU32,
    pub max_request_mb: NonZeroU32,
    pub max_connections: NonZeroU32,
}

impl Network {
    pub fn idle_timeout(&self) -> Duration {
        Duration::from_secs(self.idle_timeout_seconds.get().into())
    }
}

impl Default for Network {
    fn default() -> Self {
        Self {
            ca_file: None,
            idle_timeout_seconds: const { NonZeroU32::new(900).unwrap() },
            max_request_mb: const { NonZeroU32::new(128).unwrap() },
            max_connections: const { NonZeroU32::new(4096).unwrap() },
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    pub originals_mb: u32,
    pub originals_days: u32,
    pub edits_days: NonZeroU32,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            originals_mb: 512,
            originals_days: 30,
            edits_days: const { NonZeroU32::new(400).unwrap() },
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budgeting {
    pub wait_seconds: u32,
    pub warn_at_percent: Vec<Percent>,
    pub warn_command: Vec<String>,
    #[serde(serialize_with = "host_only")]
    pub warn_webhook: Option<Address>,
    pub brake_usd_per_hour: Option<Dollars>,
    pub brake_repeats: Option<NonZeroU32>,
}

impl Budgeting {
    pub fn thresholds(&self) -> Vec<u8> {
        self.warn_at_percent.iter().map(|percent| percent.0).collect()
    }
}

impl Default for Budgeting {
    fn default() -> Self {
        Self {
            wait_seconds: 120,
            warn_at_percent: vec![Percent(80)],
            warn_command: Vec::new(),
            warn_webhook: None,
            brake_usd_per_hour: None,
            brake_repeats: None,
        }
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Otlp {
    pub endpoint: Option<Address>,
    #[serde(serialize_with = "hidden")]
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Percent(pub u8);

impl TryFrom<f64> for Percent {
    type Error = &'static str;
    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let is_valid = (0.0..=100.0).contains(&number) && number.fract() == 0.0;
        if !is_valid {
            return Err("give a whole percentage from 0 to 100");
        }
        Ok(Self(number as u8))
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;
    fn try_from(name: String) -> Result<Self, String> {
        TimeZone::get(&name).map(Self).map_err(|_| {
            let names: Vec<String> =
                jiff::tz::db().available().map(|name| name.to_string()).collect();
            let near = nearest(&name, names.iter().map(String::as_str)).unwrap_or("Europe/Berlin");
            format!("unknown time zone {name:?}; give a name such as {near:?}")
        })
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retrieval {
    pub tokens: u32,
    pub map_tokens: u32,
    pub deadline_ms: u16,
    pub model: String,
    pub endpoint: Option<Address>,
}

impl Default for Retrieval {
    fn default() -> Self {
        Self {
            tokens: 1500,
            map_tokens: 0,
            deadline_ms: 250,
            model: "sentence-transformers/all-MiniLM-L6-v2".into(),
            endpoint: None,
        }
    }
}

/// Header values, and a webhook's path, are credentials.
fn hidden<S: Serializer>(
    headers: &BTreeMap<String, String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(headers.keys().map(|name| (name, "(hidden)")))
}

fn host_only<S: Serializer>(address: &Option<Address>, serializer: S) -> Result<S::Ok, S::Error> {
    address.as_ref().map(Address::host).serialize(serializer)
}
