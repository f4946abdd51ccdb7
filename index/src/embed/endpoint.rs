//! Any OpenAI-compatible embeddings API, such as Ollama's.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use rayon::prelude::*;
use reqwest::blocking::{Client, Response};
use serde::Deserialize;

use crate::options::Options;

const BATCH: usize = 32;
const MAX_REFUSAL_BYTES: usize = 200;
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
/// For each request of `bursar index`, and of all else, which can go on by text.
const BUILD_LIMIT: Duration = Duration::from_secs(120);
const SEARCH_LIMIT: Duration = Duration::from_secs(8);
/// An endpoint that has failed is not waited for again so soon.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);

pub struct Endpoint {
    client: Client,
    url: String,
    model: String,
    key: Option<String>,
    last_failure: Mutex<Option<(Instant, String)>>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(base: &str, options: &Options) -> Result<Self> {
        let base = base.trim_end_matches('/').trim_end_matches("/embeddings");
        let limit = if options.is_asked_for { BUILD_LIMIT } else { SEARCH_LIMIT };
        Ok(Self {
            client: Client::builder().connect_timeout(CONNECT_LIMIT).timeout(limit).build()?,
            url: format!("{base}/embeddings"),
            model: options.model.clone(),
            key: options.key.clone().filter(|key| !key.is_empty()),
            last_failure: Mutex::default(),
        })
    }

    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        if let Some((at, message)) = &*self.last_failure.lock()
            && at.elapsed() < REST_AFTER_FAILURE
        {
            bail!("{message}");
        }
        let batches =
            texts.par_chunks(BATCH).map(|batch| self.ask(batch)).collect::<Result<Vec<_>>>();
        batches.map(|batches| batches.concat()).map_err(|error| {
            let url = &self.url;
            let message = format!("cannot get embeddings from {url}; check retrieval.endpoint and retrieval.model: {error:#}");
            *self.last_failure.lock() = Some((Instant::now(), message.clone()));
            anyhow!(message)
        })
    }

    /// In the endpoint's own words, which may repeat the key.
    fn refusal(&self, response: Response) -> String {
        let status = response.status();
        let mut words = response.text().unwrap_or_default();
        if let Some(key) = &self.key {
            words = words.replace(key, "[key]");
        }
        format!("{status} {}", &words[..words.floor_char_boundary(MAX_REFUSAL_BYTES)])
    }

    fn ask(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut request = self
            .client
            .post(&self.url)
            .json(&serde_json::json!({"model": self.model, "input": texts}));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.send().map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "{}", self.refusal(response));
        let mut answer: Answer = response.json().map_err(reqwest::Error::without_url)?;
        let is_complete = answer.data.len() == texts.len()
            && answer.data.iter().all(|one| !one.embedding.is_empty());
        ensure!(is_complete, "its answer lacks vectors");
        answer.data.sort_by_key(|one| one.index);
        Ok(answer.data.into_iter().map(|one| one.embedding).collect())
    }
}
