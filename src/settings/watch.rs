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
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    let file = std::fs::metadata(path).ok()?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn stamps(home: &Home) -> [Stamp; 3] {
    [stamp(&home.config), stamp(&home.prices()), stamp(&home.gateways())]
}

pub struct LiveConfig {
    home: Home,
    overrides: Overrides,
    current: Mutex<([Stamp; 3], Arc<Config>)>,
    repositories: Mutex<HashMap<PathBuf, (Stamp, Arc<Repository>)>>,
}

impl LiveConfig {
    pub fn new(home: Home, overrides: Overrides) -> Result<Self> {
        let stamps = stamps(&home);
        let current = Mutex::new((stamps, Arc::new(Config::load(&home, &overrides)?)));
        Ok(Self { home, overrides, current, repositories: Mutex::default() })
    }

    pub fn get(&self) -> Arc<Config> {
        let stamps = stamps(&self.home);
        let mut current = self.current.lock();
        if std::mem::replace(&mut current.0, stamps) != stamps {
            match Config::load(&self.home, &self.overrides) {
                Ok(config) => current.1 = Arc::new(config),
                Err(error) => tracing::warn!("keeping the earlier settings: {error:#}"),
            }
        }
        current.1.clone()
    }

    pub fn repository(&self, root: &Path) -> Arc<Repository> {
        let now = stamp(&root.join(Repository::FILE));
        let mut repositories = self.repositories.lock();
        if now.is_none() || repositories.len() > MAX_REPOSITORIES {
            repositories.retain(|known, _| known != root && now.is_none());
        }
        if now.is_none() {
            return Arc::default();
        }
        let (seen, settings) = repositories.entry(root.to_owned()).or_default();
        if std::mem::replace(seen, now) != now {
            match Repository::load(root) {
                Ok(loaded) => *settings = Arc::new(loaded),
                Err(error) => tracing::warn!(
                    "ignoring the change to {}",
                    crate::text::printable(&format!("{error:#}"))
                ),
            }
        }
        settings.clone()
    }
}
