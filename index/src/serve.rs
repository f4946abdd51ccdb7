//! The proxy's child. It answers from snapshots, while a thread for each project follows its edits.

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::embed::Embedder;
use crate::index::Index;
use crate::options::Options;
use crate::rank::Signals;
use crate::{map, search};

/// A project is looked over this often, or so that it takes a twentieth of the time at most.
const INTERVAL: Duration = Duration::from_secs(1);
/// A project that nobody has asked about for this long is left alone until somebody does.
const IDLE: Duration = Duration::from_secs(600);
const MAX_PROJECTS: usize = 8;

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

struct Project {
    snapshot: Mutex<Option<Snapshot>>,
    loaded: OnceLock<()>,
    asked: Mutex<Instant>,
}

pub fn serve(options: Options) -> Result<()> {
    let mut projects: HashMap<PathBuf, Arc<Project>> = HashMap::new();
    for line in std::io::stdin().lock().lines() {
        let question: Question = serde_json::from_str(&line?)?;
        let project = projects
            .entry(question.root.clone())
            .or_insert_with(|| follow(options.clone(), question.root.clone()))
            .clone();
        *project.asked.lock() = Instant::now();
        if projects.len() > MAX_PROJECTS {
            let oldest = projects.values().map(|project| *project.asked.lock()).min();
            projects.retain(|_, project| Some(*project.asked.lock()) != oldest);
        }
        std::thread::spawn(move || answer(&project, question));
    }
    Ok(())
}

fn answer(project: &Project, question: Question) {
    project.loaded.wait();
    let snapshot = project.snapshot.lock().clone();
    let (hits, map) = snapshot
        .zip(question.query)
        .map(|(Snapshot { index, embedder }, query)| {
            let mut hits =
                search::search(&index, embedder.as_deref(), &query, 10, Signals::Hybrid).hits;
            // The snapshot may be a moment older than an ignore rule.
            hits.retain(|hit| crate::files::is_listed(&index.root, &hit.path));
            (hits, (question.map_bytes > 0).then(|| map::map(&index.corpus, question.map_bytes)))
        })
        .unwrap_or_default();
    drop(writeln!(
        std::io::stdout().lock(),
        "{}",
        json!({"id": question.id, "hits": hits, "map": map})
    ));
}

/// Keeps a project's snapshot fresh for as long as the project is held.
fn follow(options: Options, root: PathBuf) -> Arc<Project> {
    let project = Arc::new(Project {
        snapshot: Mutex::default(),
        loaded: OnceLock::new(),
        asked: Mutex::new(Instant::now()),
    });
    let held = Arc::downgrade(&project);
    std::thread::spawn(move || {
        let (mut index, mut embedder, mut last_error) = (None, None, String::new());
        while let Some(project) = held.upgrade() {
            let start = Instant::now();
            if project.asked.lock().elapsed() < IDLE {
                embedder = embedder.or_else(|| Embedder::at_hand(&options).map(Arc::new));
                index = index.or_else(|| Index::open(&options, &root).ok()).filter(Index::exists);
                let outcome = index.as_mut().map(|index| index.refresh(embedder.as_deref(), false));
                if let Some(Err(error)) = outcome
                    && std::mem::replace(&mut last_error, error.to_string()) != last_error
                {
                    crate::note(&format!(
                        "cannot update the index of {}: {error:#}",
                        root.display()
                    ));
                }
                *project.snapshot.lock() =
                    index.clone().map(|index| Snapshot { index, embedder: embedder.clone() });
                project.loaded.get_or_init(|| ());
            }
            drop(project);
            std::thread::sleep((start.elapsed() * 20).clamp(INTERVAL, 10 * INTERVAL));
        }
    });
    project
}
