//! The proxy's child. It answers from snapshots, while a thread for each project follows its edits.

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::embed::Embedder;
use crate::index::{Index, Progress};
use crate::note::note;
use crate::options::Options;
use crate::rank::Signals;
use crate::search::{Hit, search};
use crate::{files, map};

/// After looking a project over, its thread pauses for so many times as long, within these limits.
const PAUSE_FACTOR: u32 = 20;
const MIN_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// A project that nobody has asked about for this long is left alone until somebody does.
const IDLE: Duration = Duration::from_secs(600);
const MAX_PROJECTS: usize = 8;
const RESULTS: usize = 10;

#[derive(Deserialize)]
struct Question {
    id: u64,
    root: PathBuf,
    /// Without one, the answer says only that the project is loaded.
    query: Option<String>,
    #[serde(default)]
    map_bytes: usize,
}

#[derive(Clone)]
struct Snapshot {
    index: Index,
    embedder: Option<Arc<Embedder>>,
}

impl Snapshot {
    fn hits(&self, query: &str) -> Vec<Hit> {
        let found = search(&self.index, self.embedder.as_deref(), query, RESULTS, Signals::Hybrid);
        let mut hits = found.hits;
        // The snapshot may be a moment older than an ignore rule.
        hits.retain(|hit| files::is_listed(&self.index.root, &hit.path));
        hits
    }
}

struct Project {
    snapshot: Mutex<Option<Snapshot>>,
    loaded: OnceLock<()>,
    last_asked: Mutex<Instant>,
}

pub fn serve(options: Options) -> Result<()> {
    let mut projects: HashMap<PathBuf, Arc<Project>> = HashMap::new();
    for line in std::io::stdin().lock().lines() {
        let question: Question = serde_json::from_str(&line?)?;
        let project = projects
            .entry(question.root.clone())
            .or_insert_with(|| follow(options.clone(), question.root.clone()))
            .clone();
        *project.last_asked.lock() = Instant::now();
        if projects.len() > MAX_PROJECTS {
            let oldest = projects.values().map(|project| *project.last_asked.lock()).min();
            projects.retain(|_, project| Some(*project.last_asked.lock()) != oldest);
        }
        std::thread::spawn(move || answer(&project, question));
    }
    Ok(())
}

fn answer(project: &Project, question: Question) {
    project.loaded.wait();
    let snapshot = project.snapshot.lock().clone();
    let mut hits = Vec::new();
    let mut map = None;
    if let Some(snapshot) = snapshot
        && let Some(query) = &question.query
    {
        hits = snapshot.hits(query);
        if question.map_bytes > 0 {
            map = Some(map::map(&snapshot.index.corpus, question.map_bytes));
        }
    }
    let answer = json!({"id": question.id, "hits": hits, "map": map});
    drop(writeln!(std::io::stdout().lock(), "{answer}"));
}

/// Keeps a project's snapshot fresh for as long as the project is held.
fn follow(options: Options, root: PathBuf) -> Arc<Project> {
    let project = Arc::new(Project {
        snapshot: Mutex::default(),
        loaded: OnceLock::new(),
        last_asked: Mutex::new(Instant::now()),
    });
    let held = Arc::downgrade(&project);
    let follower =
        Follower { options, root, index: None, embedder: None, last_error: String::new() };
    std::thread::spawn(move || follower.run(&held));
    project
}

/// What a project's thread keeps from one look to the next.
struct Follower {
    options: Options,
    root: PathBuf,
    index: Option<Index>,
    embedder: Option<Arc<Embedder>>,
    /// So that an error that lasts is noted only once.
    last_error: String,
}

impl Follower {
    fn run(mut self, held: &Weak<Project>) {
        while let Some(project) = held.upgrade() {
            let start = Instant::now();
            let is_in_use = project.last_asked.lock().elapsed() < IDLE;
            if is_in_use {
                self.refresh();
                let snapshot = self.snapshot();
                *project.snapshot.lock() = snapshot;
                project.loaded.get_or_init(|| ());
            }
            drop(project);
            std::thread::sleep((start.elapsed() * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE));
        }
    }

    fn refresh(&mut self) {
        if self.embedder.is_none() {
            self.embedder = Embedder::at_hand(&self.options).map(Arc::new);
        }
        if self.index.is_none() {
            self.index = Index::open(&self.options, &self.root).ok();
        }
        let Some(index) = &mut self.index else { return };
        // A refresh would build an index that the user has not asked for, or has removed.
        if !index.exists() {
            self.index = None;
            return;
        }
        if let Err(error) = index.refresh(self.embedder.as_deref(), Progress::Hidden) {
            let message = error.to_string();
            if message != self.last_error {
                note(&format!("cannot update the index of {}: {error:#}", self.root.display()));
                self.last_error = message;
            }
        }
    }

    fn snapshot(&self) -> Option<Snapshot> {
        Some(Snapshot { index: self.index.clone()?, embedder: self.embedder.clone() })
    }
}
