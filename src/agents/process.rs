//! The local process at the other end of a connection. Linux tells through `/proc`; elsewhere
//! `lsof` and `ps` do.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

use super::agent::Agent;
use super::socket;
use crate::digest::Digest;

const RECENT_PROCESSES: usize = 8;

#[derive(Clone, Debug)]
pub struct Process {
    pid: u32,
    /// Tells this process from a later one with the same number.
    started: String,
    command: Vec<String>,
    pub folder: Option<PathBuf>,
}

impl Process {
    /// May take some milliseconds, and finds only the user's own processes.
    pub fn behind(client_port: u16, server_port: u16) -> Option<Self> {
        match has_proc() {
            true => from_proc(client_port, server_port),
            false => from_tools(client_port),
        }
    }

    pub fn is_running(&self) -> bool {
        let started = if has_proc() { start_in_proc(self.pid) } else { ps(self.pid, "lstart=") };
        started.as_ref() == Some(&self.started)
    }

    /// Whether the program, or the script that an interpreter runs, is that agent.
    pub fn is(&self, agent: Agent) -> bool {
        let mut words = self.command.iter().filter(|word| !word.starts_with('-')).take(2);
        words.any(|word| Path::new(word).file_stem().is_some_and(|stem| stem == agent.command()))
    }

    pub fn session(&self) -> String {
        Digest::of(format!("{} {} {:?}", self.pid, self.started, self.folder)).short()
    }
}

fn has_proc() -> bool {
    cfg!(target_os = "linux")
}

fn from_proc(client_port: u16, server_port: u16) -> Option<Process> {
    /// An agent that has connected will do so again.
    static RECENT: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    let socket = PathBuf::from(format!("socket:[{}]", socket::inode(client_port, server_port)?));
    let holds_socket = |pid: &u32| {
        let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target == socket))
    };
    let recent = RECENT.lock().clone();
    let pid = recent.into_iter().find(holds_socket).or_else(|| {
        let entries = fs::read_dir("/proc").ok()?.flatten();
        let mut pids: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        pids.sort_unstable();
        // Agents are among the youngest processes.
        let pid =
            pids.into_iter().rev().filter(|pid| *pid != std::process::id()).find(holds_socket)?;
        let mut recent = RECENT.lock();
        recent.insert(0, pid);
        recent.truncate(RECENT_PROCESSES);
        Some(pid)
    })?;
    let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(Process {
        pid,
        started: start_in_proc(pid)?,
        command: String::from_utf8_lossy(&command).split('\0').take(8).map(str::to_owned).collect(),
        folder: fs::read_link(format!("/proc/{pid}/cwd")).ok(),
    })
}

/// `None` once the process has ended, even if its parent has not yet collected it.
fn start_in_proc(pid: u32) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.nth(18).map(str::to_owned)
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|text| !text.is_empty())
}

fn ps(pid: u32, field: &str) -> Option<String> {
    output("ps", &["-o", field, "-p", &pid.to_string()])
}

fn from_tools(client_port: u16) -> Option<Process> {
    let ends = output("lsof", &["-nP", "-t", &format!("-iTCP:{client_port}")])?;
    let pid =
        ends.lines().filter_map(|pid| pid.parse().ok()).find(|pid| *pid != std::process::id())?;
    let files =
        output("lsof", &["-a", "-d", "cwd", "-Fn", "-p", &format!("{pid}")]).unwrap_or_default();
    Some(Process {
        pid,
        started: ps(pid, "lstart=")?,
        command: ps(pid, "args=")?.split(' ').take(8).map(str::to_owned).collect(),
        folder: files.lines().find_map(|line| line.strip_prefix('n')).map(PathBuf::from),
    })
}
