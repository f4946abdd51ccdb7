//! The settings in effect, with the prices and the policy that follow from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

use super::file::{Settings, Zone};
use super::membership::Membership;
use super::upstream::{self, Address, UpstreamName};
use super::{gateways, parse};
use crate::budget::{Budget, Dollars, Limit, Origin, Period, Scope};
use crate::home::Home;
use crate::planner::{Mode, Policy, Tier};
use crate::pricing::{PriceFile, PriceTable};
use crate::secrets::Guard;

/// What flags and the environment say. It beats the file.
#[derive(Clone, Default)]
pub struct Overrides {
    pub port: Option<u16>,
    pub mode: Option<Mode>,
    pub upstreams: Vec<(UpstreamName, Address)>,
}

/// What a call's mode depends on, besides the settings.
#[derive(Clone)]
pub struct ModeScope {
    /// From `bursar run --mode`.
    pub of_run: Option<Mode>,
    /// From `.bursar.toml`.
    pub of_repository: Option<Mode>,
    pub project: String,
}

pub struct Config {
    pub settings: Settings,
    pub upstreams: BTreeMap<String, Address>,
    pub prices: PriceTable,
    pub zone: TimeZone,
    pub policy: Arc<Policy>,
    /// The mode that the proxy was started in, which no project goes beyond.
    pub mode_flag: Option<Mode>,
    pub membership: Option<Arc<Membership>>,
}

impl Config {
    pub fn load(home: &Home, overrides: &Overrides) -> Result<Self> {
        let mut settings: Settings = parse::read(&home.config)?.unwrap_or_default();
        settings.port = overrides.port.unwrap_or(settings.port);
        settings.mode = overrides.mode.unwrap_or(settings.mode);
        expand_paths(&mut settings);
        let upstreams = all_upstreams(home, &settings, overrides);
        let prices = PriceTable::new(updated_prices(home)?, &settings.prices)
            .with_context(|| home.config.display().to_string())?;
        let policy = Policy {
            mode: settings.mode,
            tier: settings.tier,
            trim: settings.trim.clone(),
            compaction: settings.compaction.clone(),
            cache: settings.cache.clone(),
            secrets: Guard { mode: settings.secrets, known: Vec::new() },
            cannot_store: false,
            originals: home.originals().display().to_string(),
        };
        let zone = settings.time_zone.clone().map_or_else(TimeZone::system, |Zone(zone)| zone);
        Ok(Self {
            settings,
            upstreams,
            prices,
            zone,
            policy: Arc::new(policy),
            mode_flag: overrides.mode,
            membership: Membership::load(home)?.map(Arc::new),
        })
    }

    /// A run's own mode decides. Otherwise it is the project's, unless a flag or the repository is gentler.
    pub fn mode_for(&self, scope: &ModeScope) -> Mode {
        let of_project = self.settings.modes.get(&scope.project).unwrap_or(&self.settings.mode);
        let limits = [self.mode_flag, scope.of_repository].into_iter().flatten();
        scope.of_run.unwrap_or(limits.fold(*of_project, Mode::min))
    }

    /// A run's own tier decides, and then the project's.
    pub fn tier_for(&self, of_run: Option<Tier>, project: &str) -> Tier {
        of_run.or(self.settings.tiers.get(project).copied()).unwrap_or(self.settings.tier)
    }

    pub fn policy_in(&self, mode: Mode) -> Arc<Policy> {
        let mut policy = self.policy.clone();
        if policy.mode != mode {
            Arc::make_mut(&mut policy).mode = mode;
        }
        policy
    }

    /// The budgets of the settings file, and its brake on the spending rate.
    pub fn budgets(&self) -> Vec<Budget> {
        let brake = self.settings.budgeting.brake_usd_per_hour.map(|Dollars(usd)| {
            Budget::new(Scope::Each, Limit::Usd(usd), Period::Hour, Origin::Brake)
        });
        self.settings.budgets.iter().cloned().chain(brake).collect()
    }
}

/// Agents name their folders in full, and mostly without links.
fn expand_paths(settings: &mut Settings) {
    for (folder, name) in std::mem::take(&mut settings.projects) {
        let folder = with_home_folder(&folder);
        if folder.is_absolute()
            && let Ok(real) = folder.canonicalize()
        {
            settings.projects.entry(real).or_insert_with(|| name.clone());
        }
        settings.projects.insert(folder, name);
    }
    settings.network.ca_file = settings.network.ca_file.as_deref().map(with_home_folder);
    if let Some(program) = settings.budgeting.warn_command.first_mut() {
        *program = with_home_folder(Path::new(program)).display().to_string();
    }
}

fn with_home_folder(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Of two with one name, the later counts.
fn all_upstreams(
    home: &Home,
    settings: &Settings,
    overrides: &Overrides,
) -> BTreeMap<String, Address> {
    let mut upstreams: BTreeMap<String, Address> = upstream::built_in().collect();
    upstreams.extend(gateways::gateways(home));
    let named = settings.upstreams.clone().into_iter().chain(overrides.upstreams.clone());
    upstreams.extend(named.map(|(UpstreamName(name), address)| (name, address)));
    upstreams
}

/// The list that `bursar prices update` last fetched.
pub fn updated_prices(home: &Home) -> Result<Option<PriceFile>> {
    let path = home.prices();
    let read = || parse::read_text(&path)?.map(|text| PriceFile::parse(&text)).transpose();
    read().with_context(|| {
        format!("cannot use {}; delete it to return to the built-in prices", path.display())
    })
}
