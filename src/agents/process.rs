//! The local process at the other end of a connection. Linux tells through `/proc`; elsewhere
//! `lsof` and `ps` do.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

use super::agent::Agent;
use super::socket;
use crate::digest::Digest;

const HAS_PROC: bool = cfg!(target_os = "linux");
const RECENT_PROCESSES: usize = 8;
const MAX_COMMAND_WORDS: usize = 8;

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
        if HAS_PROC { from_proc(client_port, server_port) } else { from_tools(client_port) }
    }

    pub fn is_running(&self) -> bool {
        let started = if HAS_PROC { start_in_proc(self.pid) } else { ps(self.pid, "lstart=") };
        started.as_ref() == Some(&self.started)
    }

    /// Whether the program, or the script that an interpreter runs, is that agent.
    pub fn is(&self, agent: Agent) -> bool {
        let mut words = self.command.iter().filter(|word| !word.starts_with('-')).take(2);
        words.any(|word| agent.is_program(word))
    }

    pub fn session(&self) -> String {
        Digest::of(format!("{} {} {:?}", self.pid, self.started, self.folder)).short()
    }
}

fn from_proc(client_port: u16, server_port: u16) -> Option<Process> {
    let inode = socket::inode(client_port, server_port)?;
    let pid = holder_of(Path::new(&format!("socket:[{inode}]")))?;
    let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(Process {
        pid,
        started: start_in_proc(pid)?,
        command: first_words(&String::from_utf8_lossy(&command), '\0'),
        folder: fs::read_link(format!("/proc/{pid}/cwd")).ok(),
    })
}

/// The process that has this socket open.
fn holder_of(socket: &Path) -> Option<u32> {
    /// An agent that has connected will do so again.
    static RECENT: Mutex<Vec<u32>> = Mutex::new(Vec::new());

    let recent = RECENT.lock().clone();
    if let Some(pid) = recent.into_iter().find(|pid| holds(*pid, socket)) {
        return Some(pid);
    }
    // Agents are among the youngest processes.
    let pid = other_pids()?.into_iter().rev().find(|pid| holds(*pid, socket))?;
    let mut recent = RECENT.lock();
    recent.insert(0, pid);
    recent.truncate(RECENT_PROCESSES);
    Some(pid)
}

fn holds(pid: u32, socket: &Path) -> bool {
    let Ok(files) = fs::read_dir(format!("/proc/{pid}/fd")) else { return false };
    files.flatten().any(|file| fs::read_link(file.path()).is_ok_and(|target| target == socket))
}

/// All but our own, in rising order.
fn other_pids() -> Option<Vec<u32>> {
    let own = std::process::id();
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let mut pids: Vec<u32> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|pid| *pid != own)
        .collect();
    pids.sort_unstable();
    Some(pids)
}

/// `None` once the process has ended, even if its parent has not yet collected it.
fn start_in_proc(pid: u32) -> Option<String> {
    /// As in `proc_pid_stat(5)`.
    const FIELDS_BETWEEN_STATE_AND_START: usize = 18;

    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, after_name) = status.rsplit_once(") ")?;
    let mut fields = after_name.split(' ');
    let has_ended = matches!(fields.next()?, "Z" | "X");
    if has_ended {
        return None;
    }
    fields.nth(FIELDS_BETWEEN_STATE_AND_START).map(str::to_owned)
}

fn from_tools(client_port: u16) -> Option<Process> {
    let ends = output("lsof", &["-nP", "-t", &format!("-iTCP:{client_port}")])?;
    let mut pids = ends.lines().filter_map(|pid| pid.parse::<u32>().ok());
    let pid = pids.find(|pid| *pid != std::process::id())?;
    let files =
        output("lsof", &["-a", "-d", "cwd", "-Fn", "-p", &pid.to_string()]).unwrap_or_default();
    Some(Process {
        pid,
        started: ps(pid, "lstart=")?,
        command: first_words(&ps(pid, "args=")?, ' '),
        folder: files.lines().find_map(|line| line.strip_prefix('n')).map(PathBuf::from),
    })
}

fn ps(pid: u32, field: &str) -> Option<String> {
    output("ps", &["-o", field, "-p", &pid.to_string()])
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (!text.is_empty()).then_some(text)
}

fn first_words(command: &str, separator: char) -> Vec<String> {
    command.split(separator).take(MAX_COMMAND_WORDS).map(str::to_owned).collect()
}
