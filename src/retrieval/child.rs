//! The indexer as the proxy's child. However it fails, a request waits for it only briefly.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::program;
use crate::home::Home;
use crate::planner::{Question, Retrieved};
use crate::settings::Config;

/// An indexer that has died is started again after this long.
const RESTART_DELAY: Duration = Duration::from_secs(5);
/// With this many questions open, it is not asked another.
const MAX_OPEN: usize = 64;
const MAP_BYTES_PER_TOKEN: u32 = 3;

#[derive(Default)]
pub struct Indexer {
    running: Mutex<Option<Running>>,
    last_start: Mutex<Option<Instant>>,
}

impl Indexer {
    /// The places for a prompt and the map, or nothing by the deadline. Blocks.
    pub fn ask(
        &self,
        home: &Home,
        config: &Config,
        root: &Path,
        question: &Question,
    ) -> Option<Retrieved> {
        let answer = self.send(home, config, root, Some(json!(question)))?;
        answer
            .recv_timeout(Duration::from_millis(config.settings.retrieval.deadline_ms.into()))
            .ok()
    }

    /// Has a project loaded before any prompt needs it, and waits so long for that.
    pub fn load(&self, home: &Home, config: &Config, root: &Path, wait: Duration) {
        if let Some(loaded) = self.send(home, config, root, None) {
            _ = loaded.recv_timeout(wait);
        }
    }

    /// Without a question, the indexer only loads the project.
    fn send(
        &self,
        home: &Home,
        config: &Config,
        root: &Path,
        question: Option<Value>,
    ) -> Option<Receiver<Retrieved>> {
        let mut running = self.running.lock();
        let map_bytes = config.settings.retrieval.map_tokens.saturating_mul(MAP_BYTES_PER_TOKEN);
        let mut arguments = program::flags(config);
        arguments.extend(["serve".into(), format!("--map-bytes={map_bytes}")]);
        running.take_if(|old| old.arguments != arguments || !old.is_alive());
        if running.is_none() {
            *running = self.start_if_due(home, arguments);
        }
        running.as_mut()?.send(root, question)
    }

    fn start_if_due(&self, home: &Home, arguments: Vec<String>) -> Option<Running> {
        let mut last_start = self.last_start.lock();
        if last_start.is_some_and(|at| at.elapsed() <= RESTART_DELAY) {
            return None;
        }
        *last_start = Some(Instant::now());
        match program::command(home).and_then(|command| Running::start(command, arguments)) {
            Ok(running) => Some(running),
            Err(error) => {
                tracing::debug!("no code will be attached: {error:#}");
                None
            }
        }
    }
}

/// Where the answer to each open question goes, by the question's id.
type Waiting = Arc<Mutex<HashMap<u64, SyncSender<Retrieved>>>>;

struct Running {
    child: Child,
    /// Its arguments, to tell when the settings have changed.
    arguments: Vec<String>,
    questions: SyncSender<String>,
    waiting: Waiting,
    last_id: u64,
    loaded: HashSet<PathBuf>,
}

impl Running {
    fn start(mut command: Command, arguments: Vec<String>) -> Result<Self> {
        let mut child =
            command.args(&arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = child.stdin.take().context("it has no pipes")?;
        let output = child.stdout.take().context("it has no pipes")?;

        let (questions, unsent) = sync_channel(MAX_OPEN);
        std::thread::spawn(move || write_questions(unsent, input));
        let waiting = Waiting::default();
        let askers = waiting.clone();
        std::thread::spawn(move || read_answers(output, askers));
        Ok(Self { child, arguments, questions, waiting, last_id: 0, loaded: HashSet::new() })
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// While any question is open, the project may still be loading.
    fn has_loaded(&self, root: &Path) -> bool {
        self.loaded.contains(root) && self.waiting.lock().is_empty()
    }

    fn send(&mut self, root: &Path, question: Option<Value>) -> Option<Receiver<Retrieved>> {
        let is_needless = question.is_none() && self.has_loaded(root);
        if is_needless || self.waiting.lock().len() >= MAX_OPEN {
            return None;
        }
        self.loaded.insert(root.to_owned());
        self.last_id += 1;

        let mut question = question.unwrap_or_default();
        question["id"] = self.last_id.into();
        question["root"] = root.to_str()?.into();
        let (asker, answer) = sync_channel(1);
        self.waiting.lock().insert(self.last_id, asker);
        self.questions.try_send(format!("{question}\n")).ok()?;
        Some(answer)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            _ = self.child.wait();
        }
    }
}

fn write_questions(unsent: Receiver<String>, mut input: ChildStdin) {
    for question in unsent {
        if input.write_all(question.as_bytes()).is_err() {
            return;
        }
    }
}

#[derive(Deserialize)]
struct Answer {
    id: u64,
    #[serde(flatten)]
    retrieved: Retrieved,
}

fn read_answers(output: ChildStdout, waiting: Waiting) {
    for line in BufReader::new(output).lines().map_while(Result::ok) {
        let Ok(answer) = serde_json::from_str::<Answer>(&line) else { continue };
        if let Some(asker) = waiting.lock().remove(&answer.id) {
            _ = asker.send(answer.retrieved);
        }
    }
    // No more answers will come, so nobody should wait for their deadline.
    waiting.lock().clear();
}
