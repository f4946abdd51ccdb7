//! Settings that follow their files while the proxy runs. A wrong file leaves the last good ones.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::config::{Config, Overrides};
use super::repository::Repository;
use crate::home::Home;

const MAX_REPOSITORIES: usize = 1024;

/// Changes whenever the file does.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    /// `None` if there is no such file.
    fn of(path: &Path) -> Option<Self> {
        let file = std::fs::metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
        })
    }
}

/// Those of all that a `Config` is read from.
#[derive(PartialEq)]
struct ConfigStamps {
    settings: Option<Stamp>,
    prices: Option<Stamp>,
    gateways: Option<Stamp>,
    membership: Option<Stamp>,
}

impl ConfigStamps {
    fn of(home: &Home) -> Self {
        Self {
            settings: Stamp::of(&home.config),
            prices: Stamp::of(&home.prices()),
            gateways: Stamp::of(&home.gateways()),
            membership: Stamp::of(&home.membership()),
        }
    }
}

struct WatchedConfig {
    seen: ConfigStamps,
    last_good: Arc<Config>,
}

#[derive(Default)]
struct WatchedRepository {
    seen: Option<Stamp>,
    repository: Arc<Repository>,
}

pub struct LiveConfig {
    home: Home,
    overrides: Overrides,
    config: Mutex<WatchedConfig>,
    repositories: Mutex<HashMap<PathBuf, WatchedRepository>>,
}

impl LiveConfig {
    pub fn new(home: Home, overrides: Overrides) -> Result<Self> {
        let seen = ConfigStamps::of(&home);
        let last_good = Arc::new(Config::load(&home, &overrides)?);
        let config = Mutex::new(WatchedConfig { seen, last_good });
        Ok(Self { home, overrides, config, repositories: Mutex::default() })
    }

    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    pub fn get(&self) -> Arc<Config> {
        let stamps = ConfigStamps::of(&self.home);
        let mut watched = self.config.lock();
        if watched.seen != stamps {
            watched.seen = stamps;
            match Config::load(&self.home, &self.overrides) {
                Ok(config) => watched.last_good = Arc::new(config),
                Err(error) => tracing::warn!("keeping the earlier settings: {error:#}"),
            }
        }
        watched.last_good.clone()
    }

    pub fn repository(&self, root: &Path) -> Arc<Repository> {
        let stamp = Stamp::of(&root.join(Repository::FILE));
        let mut repositories = self.repositories.lock();
        if stamp.is_none() {
            repositories.remove(root);
            return Arc::default();
        }
        if repositories.len() > MAX_REPOSITORIES {
            repositories.clear();
        }
        let watched = repositories.entry(root.to_owned()).or_default();
        if watched.seen != stamp {
            watched.seen = stamp;
            watched.repository = Arc::new(watched.repository.reloaded(root));
            if let Some(complaint) = watched.repository.complaint() {
                tracing::warn!("{complaint}");
            }
        }
        watched.repository.clone()
    }
}
