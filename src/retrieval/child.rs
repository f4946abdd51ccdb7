//! The indexer as the proxy's child. However it fails, a request waits for it only briefly.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Deserialize;

use super::program;
use crate::home::Home;
use crate::planner::Retrieved;
use crate::settings::Retrieval;

/// An indexer that has died is started again after this long.
const REST: Duration = Duration::from_secs(5);
/// With this many questions open, it is not asked another.
const MAX_OPEN: usize = 64;

type Waiting = Arc<Mutex<HashMap<u64, SyncSender<Retrieved>>>>;

struct Running {
    child: Child,
    /// Its arguments, to tell when the settings have changed.
    arguments: String,
    questions: SyncSender<String>,
    waiting: Waiting,
    asked: u64,
    loaded: HashSet<PathBuf>,
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

#[derive(Default)]
pub struct Indexer {
    running: Mutex<Option<Running>>,
    started: Mutex<Option<Instant>>,
}

impl Indexer {
    /// The chunks for a query, and the map if one is wanted, or nothing by the deadline. Blocks.
    pub fn ask(
        &self,
        home: &Home,
        settings: &Retrieval,
        root: &Path,
        query: &str,
        with_map: bool,
    ) -> Option<Retrieved> {
        let question = serde_json::json!({"query": query, "map_bytes": if with_map { settings.map_tokens.saturating_mul(3) } else { 0 }});
        let answer = self.send(home, settings, root, Some(question))?;
        answer.recv_timeout(Duration::from_millis(settings.deadline_ms.into())).ok()
    }

    /// Has a project loaded before any prompt needs it, and waits so long for that.
    pub fn load(&self, home: &Home, settings: &Retrieval, root: &Path, wait: Duration) {
        self.send(home, settings, root, None).map(|loaded| loaded.recv_timeout(wait));
    }

    fn send(
        &self,
        home: &Home,
        settings: &Retrieval,
        root: &Path,
        question: Option<serde_json::Value>,
    ) -> Option<Receiver<Retrieved>> {
        let (mut slot, arguments) =
            (self.running.lock(), format!("{} {:?}", settings.model, settings.endpoint));
        slot.take_if(|running| {
            running.arguments != arguments || !matches!(running.child.try_wait(), Ok(None))
        });
        if slot.is_none() {
            let mut started = self.started.lock();
            started
                .is_none_or(|started| started.elapsed() > REST)
                .then(|| *started = Some(Instant::now()))?;
            let running =
                program::command(home, settings).and_then(|command| start(command, arguments));
            *slot = running
                .inspect_err(|error| tracing::debug!("no code will be attached: {error:#}"))
                .ok();
        }
        let running = slot.as_mut()?;
        let is_known = question.is_none()
            && running.loaded.contains(root)
            && running.waiting.lock().is_empty();
        (!is_known && running.waiting.lock().len() < MAX_OPEN)
            .then(|| running.loaded.insert(root.to_owned()))?;

        running.asked += 1;
        let (mut question, (sender, answer)) = (question.unwrap_or_default(), sync_channel(1));
        (question["id"], question["root"]) = (running.asked.into(), root.to_str()?.into());
        running.waiting.lock().insert(running.asked, sender);
        running.questions.try_send(format!("{question}\n")).ok().map(|()| answer)
    }
}

fn start(mut command: Command, arguments: String) -> Result<Running> {
    #[derive(Deserialize)]
    struct Answer {
        id: u64,
        #[serde(flatten)]
        retrieved: Retrieved,
    }
    let mut child = command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) =
        child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
    let ((questions, unsent), waiting) = (sync_channel::<String>(MAX_OPEN), Waiting::default());
    std::thread::spawn(move || {
        unsent.iter().try_for_each(|question| input.write_all(question.as_bytes()))
    });
    let askers = waiting.clone();
    std::thread::spawn(move || {
        for answer in BufReader::new(output)
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str::<Answer>(&line).ok())
        {
            askers.lock().remove(&answer.id).map(|asker| asker.send(answer.retrieved));
        }
        askers.lock().clear();
    });
    Ok(Running { child, arguments, questions, waiting, asked: 0, loaded: HashSet::new() })
}
