//! Shows on standard error how far a long job has come.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use super::output;

/// A terminal has its one line rewritten. Anything else gets a new one now and then.
const TERMINAL_INTERVAL: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(2);
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    job: &'static str,
    is_terminal: bool,
    last_shown: Option<Instant>,
}

impl Progress {
    pub fn new(job: &'static str) -> Self {
        Self { job, is_terminal: std::io::stderr().is_terminal(), last_shown: None }
    }

    pub fn show(&mut self, done_bytes: u64, all_bytes: u64) {
        let interval = if self.is_terminal { TERMINAL_INTERVAL } else { LOG_INTERVAL };
        if self.last_shown.is_some_and(|last| last.elapsed() < interval) {
            return;
        }
        self.last_shown = Some(Instant::now());
        let percent = done_bytes * 100 / all_bytes.max(1);
        let text = format!("{}: {percent}% of {:.1} MB", self.job, all_bytes as f64 / 1e6);
        if self.is_terminal {
            drop(write!(std::io::stderr(), "{CLEAR_LINE}bursar: {text}"));
        } else {
            output::note(&text);
        }
    }

    pub fn end(self) {
        if self.is_terminal && self.last_shown.is_some() {
            drop(write!(std::io::stderr(), "{CLEAR_LINE}"));
        }
    }
}
