//! A query's best chunks, with their text as the disk has it now.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::embed::{Embedder, dot};
use crate::index::Index;
use crate::rank::{Ranked, Signals, rank};
use crate::{chunk, files};

const MAX_QUERY_BYTES: usize = 4000;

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

pub struct Found {
    pub hits: Vec<Hit>,
    /// Says why text alone was searched.
    pub caveat: Option<String>,
}

pub fn search(
    index: &Index,
    embedder: Option<&Embedder>,
    query: &str,
    limit: usize,
    signals: Signals,
) -> Found {
    let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
    let mut similarities = Vec::new();
    let mut caveat = None;
    if signals != Signals::Text {
        match similarities_to(query, index, embedder) {
            Ok(found) => similarities = found,
            Err(error) => caveat = Some(format!("searched on text alone: {error:#}")),
        }
    }
    let ranked = rank(&index.corpus, query, similarities, signals);
    let hits = ranked.iter().filter_map(|ranked| hit(index, ranked)).take(limit).collect();
    Found { hits, caveat }
}

/// `None` if the chunk's file no longer equals the disk.
fn hit(index: &Index, ranked: &Ranked) -> Option<Hit> {
    let chunk = &index.corpus.chunks[ranked.chunk];
    let contents = files::read(&index.root, &chunk.path)?;
    if contents.hash != chunk.hash {
        return None;
    }
    let file_text = files::decode(&contents.bytes)?;
    Some(Hit {
        path: chunk.path.clone(),
        start_line: chunk.lines.start + 1,
        end_line: chunk.lines.end,
        score: ranked.score,
        text: chunk::text_of(&file_text, &chunk.lines),
        symbol: chunk.symbol.clone(),
        confident: ranked.confident,
    })
}

/// One for each chunk. Only the model that made the index's vectors can give them.
fn similarities_to(query: &str, index: &Index, embedder: Option<&Embedder>) -> Result<Vec<f32>> {
    let embedder = embedder.filter(|embedder| index.model() == Some(&embedder.tag)).context(
        "no embedding model is at hand; `bursar index` fetches the one in retrieval.model",
    )?;
    let vector = embedder.embed(&[query.to_owned()])?.concat();
    let corpus = &index.corpus;
    let Some(store) = index.ann_store() else {
        return Ok(corpus.chunks.iter().map(|chunk| dot(&chunk.vector, &vector)).collect());
    };

    let neighbours = store.nearest(vector)?;
    // All that the ANN index did not return is taken to be as far as the last that it did.
    let farthest = neighbours.iter().map(|neighbour| neighbour.similarity).fold(1.0, f32::min);
    let mut similarities = vec![farthest; corpus.chunks.len()];
    for neighbour in neighbours {
        if let Some(chunk) = corpus.chunk_at(&neighbour.path, neighbour.first_line) {
            similarities[chunk] = neighbour.similarity;
        }
    }
    Ok(similarities)
}
