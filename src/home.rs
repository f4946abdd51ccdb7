//! Where the settings and the data live.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use crate::digest::Digest;

#[derive(Clone, Debug)]
pub struct Home {
    pub config: PathBuf,
    pub data: PathBuf,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(folder) = std::env::var_os("BURSAR_HOME").filter(|folder| !folder.is_empty()) {
            return Ok(Self::at(&std::path::absolute(folder)?));
        }
        let folders = etcetera::base_strategy::choose_native_strategy()
            .context("cannot find your home folder; set BURSAR_HOME")?;
        Ok(Self {
            config: folders.config_dir().join("bursar/config.toml"),
            data: folders.data_dir().join("bursar"),
        })
    }

    pub fn at(folder: &Path) -> Self {
        Self { config: folder.join("config.toml"), data: folder.to_owned() }
    }

    pub fn ledger(&self) -> PathBuf {
        self.data.join("ledger.db")
    }

    pub fn prices(&self) -> PathBuf {
        self.data.join("prices.json")
    }

    pub fn originals(&self) -> PathBuf {
        self.data.join("originals")
    }

    pub fn gateways(&self) -> PathBuf {
        self.data.join("gateways")
    }

    /// Each `bursar run` holds a shared lock on this file.
    pub fn lease(&self) -> PathBuf {
        self.data.join("runs.lock")
    }

    /// Holds a folder for each run's own files.
    pub fn runs(&self) -> PathBuf {
        self.data.join("runs")
    }

    /// A run's own files, which include a link to the folder that it was started in.
    pub fn run(&self, session: &str) -> PathBuf {
        self.runs().join(Digest::of(session).short())
    }

    pub fn folder_of_run(&self, session: &str) -> PathBuf {
        self.run(session).join("folder")
    }

    /// The log of a proxy that `bursar run` started.
    pub fn log(&self) -> PathBuf {
        self.data.join("proxy.log")
    }

    /// The log of the service under launchd.
    pub fn service_log(&self) -> PathBuf {
        self.data.join("service.log")
    }

    /// What a proxy demands beyond loopback.
    pub fn token(&self) -> PathBuf {
        self.data.join("token")
    }

    /// Holds the URL with which this home has joined its team.
    pub fn membership(&self) -> PathBuf {
        self.data.join("team.json")
    }

    /// What `bursar connect` has changed for that agent.
    pub fn connection(&self, agent: &str) -> PathBuf {
        self.data.join("connections").join(format!("{agent}.json"))
    }

    /// Holds the journal of each proxy.
    pub fn journals(&self) -> PathBuf {
        self.data.join("proxies")
    }
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for reading and appending, and creates it for its owner alone.
pub fn private_file(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        private_folder(folder)?;
    }
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Replaces a file in one step, so that no reader and no crash meets half of it.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = path.with_extension(format!("{}.new", Digest::random().short()));
    let written = private_file(&staged)
        .and_then(|mut file| file.write_all(bytes))
        .and_then(|()| std::fs::rename(&staged, path));
    if written.is_err() {
        let _ = std::fs::remove_file(&staged);
    }
    written
}
