//! A query's best chunks, with their text as the disk has it now.

mod filter;

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::chunk;
use crate::embed::Embedder;
use crate::files::{self, Listing};
use crate::guard::Guard;
use crate::index::{Index, Published};
use crate::note::note;
use crate::options::{Options, SecretsMode};
use crate::rank::{self, Ranked};
pub use filter::Filter;

const MAX_QUERY_BYTES: usize = 4000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Signals {
    Hybrid,
    Text,
    Vectors,
}

#[derive(clap::Args)]
pub struct Search {
    pub query: String,
    #[arg(long, default_value_t = 10)]
    pub limit: usize,
    #[arg(long, default_value = "hybrid")]
    pub by: Signals,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Serialize)]
pub struct Hit {
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    pub score: f32,
    pub text: String,
    pub symbol: String,
    pub confident: bool,
}

#[derive(Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    /// What the user should know of them.
    pub caveats: Vec<String>,
}

/// Brings the index up to the disk first. One that cannot be read is built again.
pub fn search(
    index: &mut Index,
    listing: &Listing,
    embedder: Option<&Embedder>,
    search: &Search,
) -> Result<Found> {
    let options = index.options.clone();
    let attempt = |index: &mut Index| {
        let refreshed = index.refresh(listing, embedder)?;
        anyhow::Ok(search.run(refreshed.published, embedder, &options))
    };
    attempt(index)?.or_else(|_| {
        note("rebuilding an index that cannot be read");
        index.discard()?;
        attempt(index)?
    })
}

impl Search {
    fn run(
        &self,
        published: &Published,
        embedder: Option<&Embedder>,
        options: &Options,
    ) -> Result<Found> {
        let Published { manifest, build } = published;
        let mut found = Found::default();
        if let Some(fault) = self.filter.fault(&build.catalogue) {
            found.caveats.push(fault);
            return Ok(found);
        }
        let guard = Guard::new(&manifest.root, options.secrets);
        let query = &self.query[..self.query.floor_char_boundary(MAX_QUERY_BYTES)];
        let mut vector = None;
        if self.by != Signals::Text && !options.wants_vectors() {
            found.caveats.push("searched on text alone, as retrieval.model is \"none\"".into());
        } else if self.by != Signals::Text {
            match vector_of(query, published, embedder, &guard) {
                Ok(embedded) => vector = Some(embedded),
                Err(error) => found.caveats.push(format!("searched on text alone: {error:#}")),
            }
        }
        let text = (self.by != Signals::Vectors || vector.is_none()).then_some(query);
        let ranked = rank::results(
            build,
            text,
            vector.as_deref(),
            self.filter.condition().as_deref(),
            self.limit,
        )?;
        found.hits = ranked
            .iter()
            .filter_map(|ranked| hit(&manifest.root, ranked))
            .take(self.limit)
            .collect();
        for hit in &mut found.hits {
            let Some(kind) = guard.find(&hit.text).first().map(|secret| secret.kind) else {
                continue;
            };
            if options.secrets == SecretsMode::Replace {
                hit.withhold_secrets(&guard);
            } else {
                found.caveats.push(format!(
                    "{} shows {kind}. Set secrets = \"replace\" to hold such values back",
                    hit.path
                ));
            }
        }
        Ok(found)
    }
}

impl Hit {
    pub fn withhold_secrets(&mut self, guard: &Guard) {
        self.text = guard.clean(&self.text);
        self.symbol = guard.clean(&self.symbol);
    }
}

/// `None` if the chunk's file no longer equals the disk.
pub fn hit(root: &Path, Ranked { chunk, score, is_sure }: &Ranked) -> Option<Hit> {
    let contents = files::read(root, &chunk.path).filter(|contents| contents.hash == chunk.hash)?;
    Some(Hit {
        path: chunk.path.clone(),
        start_line: chunk.lines.start + 1,
        end_line: chunk.lines.end,
        score: *score,
        text: chunk::text_of(&files::decode(&contents.bytes)?, &chunk.lines),
        symbol: chunk.symbol.clone(),
        confident: *is_sure,
    })
}

/// Only the model that made the index's vectors can give one.
pub fn vector_of(
    text: &str,
    published: &Published,
    embedder: Option<&Embedder>,
    guard: &Guard,
) -> Result<Vec<f32>> {
    let embedder = embedder.context(
        "no embedding model is at hand; `bursar index` fetches the one in retrieval.model",
    )?;
    if published.own(Some(embedder)).is_none() {
        embedder.width()?;
        anyhow::bail!(
            "the index has been rebuilt for later settings than this process has; restart it"
        );
    }
    let text = if embedder.is_remote() { guard.clean(text) } else { text.to_owned() };
    Ok(embedder.embed_as_wide_as(&[text], published.build.store.width)?.concat())
}
