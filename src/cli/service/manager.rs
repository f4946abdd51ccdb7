//! What systemd and launchd are told.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::definition::{Definition, LABEL};
use crate::agents::variable;
use crate::home::Home;

const UNIT: &str = "bursar.service";
/// launchd refuses to load a job for a moment after it has been unloaded.
const UNLOAD_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Default for Manager {
    fn default() -> Self {
        if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd }
    }
}

impl Manager {
    pub fn file(self) -> PathBuf {
        let home = std::env::home_dir().unwrap_or_default();
        match self {
            Self::Systemd => {
                let config =
                    variable("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
                config.join("systemd/user").join(UNIT)
            }
            Self::Launchd => home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        }
    }

    pub fn text(self, definition: &Definition) -> String {
        match self {
            Self::Systemd => definition.for_systemd(),
            Self::Launchd => definition.for_launchd(),
        }
    }

    /// The one that it was installed with, if that was given as a flag.
    pub fn installed_port(self) -> Option<u16> {
        let text = std::fs::read_to_string(self.file()).ok()?;
        text.split_once("--port=")?.1.split(['"', '<']).next()?.parse().ok()
    }

    pub fn log(self, home: &Home) -> String {
        match self {
            Self::Systemd => format!("`journalctl --user -u {UNIT}`"),
            Self::Launchd => home.service_log().display().to_string(),
        }
    }

    pub fn check_is_there(self) -> Result<()> {
        let answer = match self {
            Self::Systemd => self.tell(&["daemon-reload"]),
            Self::Launchd => self.tell(&["print", &domain()]),
        };
        answer.context(
            "this session has no service manager; in a container, run `bursar serve` instead",
        )
    }

    pub fn is_active(self) -> bool {
        match self {
            Self::Systemd => self.tell(&["is-active", UNIT]).is_ok(),
            Self::Launchd => self.tell(&["print", &job()]).is_ok(),
        }
    }

    /// From the file as it is now.
    pub fn start(self) -> Result<()> {
        match self {
            Self::Systemd => {
                self.tell(&["daemon-reload"])?;
                self.tell(&["enable", UNIT])?;
                self.tell(&["restart", UNIT])
            }
            Self::Launchd => {
                if self.is_active() {
                    self.tell(&["bootout", &job()])?;
                    std::thread::sleep(UNLOAD_WAIT);
                }
                self.tell(&["bootstrap", &domain(), &self.file().to_string_lossy()])
            }
        }
    }

    pub fn reload(self) -> Result<()> {
        match self {
            Self::Systemd => self.tell(&["reload", UNIT]),
            Self::Launchd => self.tell(&["kill", "SIGHUP", &job()]),
        }
    }

    pub fn remove(self) -> Result<()> {
        let is_active = self.is_active();
        let stopped = match self {
            Self::Systemd => self.tell(&["disable", "--now", UNIT]),
            Self::Launchd => self.tell(&["bootout", &job()]),
        };
        if is_active {
            stopped?;
        }
        std::fs::remove_file(self.file())?;
        if let Self::Systemd = self {
            drop(self.tell(&["daemon-reload"]));
        }
        Ok(())
    }

    fn tell(self, arguments: &[&str]) -> Result<()> {
        let (program, first): (&str, &[&str]) = match self {
            Self::Systemd => ("systemctl", &["--user"]),
            Self::Launchd => ("launchctl", &[]),
        };
        let mut command = Command::new(program);
        command.args(first).args(arguments).stdin(Stdio::null());
        let output = command.output().with_context(|| format!("cannot run {program}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let first_line = complaint.lines().next().unwrap_or_default();
        ensure!(output.status.success(), "`{program} {}` failed: {first_line}", arguments[0]);
        Ok(())
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn job() -> String {
    format!("{}/{LABEL}", domain())
}
