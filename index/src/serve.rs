//! The proxy's child. It answers from snapshots, while a thread for each project follows its edits.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::embed::Embedder;
use crate::guard::Guard;
use crate::index::{Index, Published};
use crate::note::note;
use crate::options::{Options, SecretsMode};
use crate::rank::{self, Said};
use crate::search::{Hit, hit, vector_of};
use crate::{files, map};

/// After looking a project over, its thread pauses for so many times as long, within these limits.
const PAUSE_FACTOR: u32 = 20;
const MIN_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// A project that nobody has asked about for this long is left alone until somebody does.
const IDLE: Duration = Duration::from_secs(600);
const MAX_PROJECTS: usize = 8;
/// The proxy leaves out the files that the agent has seen, so it needs more than it shows.
const PLACES: usize = 24;

#[derive(Deserialize)]
struct Question {
    id: u64,
    root: PathBuf,
    /// Without one, the answer says only that the project is loaded.
    prompt: Option<String>,
    /// What the model said before the prompt.
    #[serde(default)]
    answer: String,
}

#[derive(Clone)]
struct Snapshot {
    published: Published,
    embedder: Option<Arc<Embedder>>,
    only_tracked: Arc<HashSet<String>>,
    map: Option<Arc<String>>,
}

impl Snapshot {
    /// Nobody has asked for this code, so it never carries a secret. Only a sure place has its text.
    fn places(&self, prompt: &str, answer: &str, secrets: SecretsMode) -> Result<Vec<Hit>> {
        let Published { manifest, build } = &self.published;
        let guard = Guard::new(&manifest.root, secrets);
        let vector =
            |text: &str| vector_of(text, &self.published, self.embedder.as_deref(), &guard).ok();
        let [prompt, answer] = [prompt, answer]
            .map(|text| Said { text, vector: (!text.is_empty()).then(|| vector(text)).flatten() });
        let ranked = rank::places(build, &prompt, &answer)?;
        let mut hits = Vec::from_iter(
            ranked.iter().filter_map(|ranked| hit(&manifest.root, ranked)).take(PLACES),
        );
        // The snapshot may be a moment older than an ignore rule.
        let allowed = files::not_ignored(&manifest.root, hits.iter().map(|hit| hit.path.as_str()));
        hits.retain(|hit| {
            allowed.contains(&manifest.root.join(&hit.path))
                || self.only_tracked.contains(&hit.path)
        });
        for hit in &mut hits {
            if !hit.confident {
                hit.text.clear();
            }
            hit.withhold_secrets(&guard);
        }
        Ok(hits)
    }
}

struct Project {
    snapshot: Mutex<Option<Snapshot>>,
    loaded: OnceLock<()>,
    last_asked: Mutex<Instant>,
}

pub fn serve(options: Options, map_bytes: usize) -> Result<()> {
    let mut projects: HashMap<PathBuf, Arc<Project>> = HashMap::new();
    for line in std::io::stdin().lock().lines() {
        let question: Question = serde_json::from_str(&line?)?;
        let project = projects
            .entry(question.root.clone())
            .or_insert_with(|| follow(options.clone(), question.root.clone(), map_bytes))
            .clone();
        *project.last_asked.lock() = Instant::now();
        if projects.len() > MAX_PROJECTS {
            let oldest = projects.values().map(|project| *project.last_asked.lock()).min();
            projects.retain(|_, project| Some(*project.last_asked.lock()) != oldest);
        }
        std::thread::spawn(move || answer(&project, question, options.secrets));
    }
    Ok(())
}

fn answer(project: &Project, question: Question, secrets: SecretsMode) {
    project.loaded.wait();
    let snapshot = project.snapshot.lock().clone();
    let mut answer = json!({"id": question.id});
    if let Some(snapshot) = snapshot
        && let Some(prompt) = &question.prompt
    {
        // Another process may just have removed the version that the snapshot is of.
        answer["hits"] =
            json!(snapshot.places(prompt, &question.answer, secrets).unwrap_or_default());
        answer["map"] = json!(snapshot.map.as_deref());
    }
    drop(writeln!(std::io::stdout().lock(), "{answer}"));
}

/// Keeps a project's snapshot fresh for as long as the project is held.
fn follow(options: Options, root: PathBuf, map_bytes: usize) -> Arc<Project> {
    let project = Arc::new(Project {
        snapshot: Mutex::default(),
        loaded: OnceLock::new(),
        last_asked: Mutex::new(Instant::now()),
    });
    let held = Arc::downgrade(&project);
    let follower = Follower {
        options,
        root,
        map_bytes,
        index: None,
        embedder: None,
        last_error: String::new(),
    };
    std::thread::spawn(move || follower.run(&held));
    project
}

/// What a project's thread keeps from one look to the next.
struct Follower {
    options: Options,
    root: PathBuf,
    map_bytes: usize,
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
                let earlier = project.snapshot.lock().clone();
                let snapshot = self.refresh(earlier).inspect_err(|error| self.tell_once(error));
                *project.snapshot.lock() = snapshot.ok().flatten();
                project.loaded.get_or_init(|| ());
            }
            drop(project);
            std::thread::sleep((start.elapsed() * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE));
        }
    }

    /// `None` if the project has no index.
    fn refresh(&mut self, earlier: Option<Snapshot>) -> Result<Option<Snapshot>> {
        if self.embedder.is_none() {
            self.embedder = Embedder::at_hand(&self.options).map(Arc::new);
        }
        if self.index.is_none() {
            self.index = Index::open(&self.options, &self.root).ok();
        }
        let Some(index) = self.index.as_mut().filter(|index| index.exists()) else {
            return Ok(None);
        };
        let listing = index.list();
        let refreshed = index.refresh(&listing, self.embedder.as_deref())?;
        let published = refreshed.published.clone();
        let map = match earlier {
            _ if self.map_bytes == 0 => None,
            Some(earlier) if earlier.published.manifest == published.manifest => earlier.map,
            _ => Some(map::map(&published.build.store.all()?, self.map_bytes).into()),
        };
        Ok(Some(Snapshot {
            published,
            embedder: self.embedder.clone(),
            only_tracked: listing.only_tracked.into(),
            map,
        }))
    }

    fn tell_once(&mut self, error: &anyhow::Error) {
        let message = error.to_string();
        if message != self.last_error {
            note(&format!("cannot update the index of {}: {error:#}", self.root.display()));
            self.last_error = message;
        }
    }
}
