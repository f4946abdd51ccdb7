//! Any OpenAI-compatible embeddings API, such as Ollama's.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::hub;
use crate::options::Options;

const BATCH: usize = 32;
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct Endpoint {
    client: ureq::Agent,
    url: String,
    model: String,
    key: Option<String>,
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
    pub fn new(base: &str, options: &Options) -> Self {
        let base = base.trim_end_matches('/').trim_end_matches("/embeddings");
        Self {
            client: hub::client(TIME_LIMIT),
            url: format!("{base}/embeddings"),
            model: options.model.clone(),
            key: options.key.clone(),
        }
    }

    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::new();
        for batch in texts.chunks(BATCH) {
            let embedded = self.ask(batch).with_context(|| {
                format!(
                    "cannot get embeddings from {}; check retrieval.endpoint and retrieval.model",
                    self.url
                )
            })?;
            vectors.extend(embedded);
        }
        Ok(vectors)
    }

    fn ask(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut request = self.client.post(&self.url);
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let response =
            request.send_json(serde_json::json!({"model": self.model, "input": texts}))?;
        let mut answer: Answer = response.into_body().read_json()?;
        let is_complete = answer.data.len() == texts.len()
            && answer.data.iter().all(|one| !one.embedding.is_empty());
        ensure!(is_complete, "its answer lacks vectors");
        answer.data.sort_by_key(|one| one.index);
        Ok(answer.data.into_iter().map(|one| one.embedding).collect())
    }
}
