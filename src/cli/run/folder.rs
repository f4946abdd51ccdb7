//! A run's own files, and the leases that keep its proxy. All go when the run ends, unless a
//! background session still needs them.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use rustix::io::{FdFlags, fcntl_setfd};

use super::proxy::{find_or_start, take_lease};
use crate::agents::{self, Egress};
use crate::home::{Home, private_folder};

const BACKGROUND_POLL: Duration = Duration::from_secs(2);

pub struct RunFolder {
    pub path: PathBuf,
    /// The home's, and the run's own.
    leases: [File; 2],
    is_handed_on: bool,
}

impl RunFolder {
    pub fn new(home: &Home, run: &str) -> Result<Self> {
        // First, since a proxy that finds this lease free removes all runs' folders.
        let shared = take_lease(&home.lease())?;
        let path = home.run(run);
        private_folder(&path)?;
        let leases = [shared, take_lease(&own_lease(&path))?];
        Ok(Self { path, leases, is_handed_on: false })
    }

    /// Returns its base URL. The agent inherits the leases, and so keeps it even if the run is killed.
    pub fn find_or_start_proxy(&self, home: &Home, port: u16, egress: &Egress) -> Result<String> {
        let base = find_or_start(home, port, egress, &own_lease(&self.path))?;
        for lease in &self.leases {
            fcntl_setfd(lease, FdFlags::empty())?;
        }
        Ok(base)
    }

    /// Leaves the files and the leases to a process that waits for the run's background sessions to go.
    pub fn hand_on(&mut self) -> Result<()> {
        let mut keeper = Command::new(std::env::current_exe()?);
        keeper.arg("keep-run").arg(&self.path).process_group(0);
        keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        self.is_handed_on = true;
        Ok(())
    }
}

fn own_lease(folder: &Path) -> PathBuf {
    folder.join("lease")
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        if !self.is_handed_on {
            drop(std::fs::remove_dir_all(&self.path));
        }
    }
}

/// `bursar keep-run`, which has inherited the leases.
pub fn keep(home: &Home, folder: &Path) -> Result<()> {
    anyhow::ensure!(folder.parent() == Some(&home.runs()), "that is no run's folder");
    while folder.exists() && agents::is_used_in_background(folder) {
        std::thread::sleep(BACKGROUND_POLL);
    }
    Ok(std::fs::remove_dir_all(folder)?)
}
