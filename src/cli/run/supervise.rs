//! The agent as our child: it gets our signals, and we take its exit status.

use std::io::{ErrorKind, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::output;
use crate::cli::reported::Reported;

// The exit statuses that a shell gives.
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const SIGNAL_BASE: i32 = 128;

/// Returns the exit status as a shell would give it.
pub fn run(mut command: Command) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match runtime.block_on(pass_signals_on(&mut command)) {
        Ok(status) => Ok(shell_status(status)),
        Err(error) => {
            let message = format!(
                "cannot run {}: {error}. Check that it is installed and on the PATH.",
                command.as_std().get_program().display()
            );
            output::note(&message);
            let status =
                if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
            Err(anyhow::Error::new(Reported { status }).context(message))
        }
    }
}

async fn pass_signals_on(command: &mut Command) -> std::io::Result<ExitStatus> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut quit = signal(SignalKind::quit())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut child = command.spawn()?;
    let pid = child.id().and_then(|pid| Pid::from_raw(pid as i32));
    let has_terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
    loop {
        let received = tokio::select! {
            status = child.wait() => return status,
            _ = interrupt.recv() => Signal::INT,
            _ = quit.recv() => Signal::QUIT,
            _ = terminate.recv() => Signal::TERM,
            _ = hang_up.recv() => Signal::HUP,
        };
        // A terminal sends its keys' signals to the child itself, and twice may mean "quit".
        let child_has_it = has_terminal && matches!(received, Signal::INT | Signal::QUIT);
        if !child_has_it && let Some(pid) = pid {
            _ = kill_process(pid, received);
        }
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    let by_signal = status.signal().map(|signal| SIGNAL_BASE + signal);
    status.code().or(by_signal).unwrap_or(1) as u8
}
