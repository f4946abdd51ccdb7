//! A query's best chunks, with their text as the disk has it now.

use anyhow::Result;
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
    let similarities = match embedder.filter(|embedder| index.model() == Some(&embedder.tag)) {
        _ if signals == Signals::Text => Ok(Vec::new()),
        Some(embedder) => {
            similarities(index, embedder, query).map_err(|error| format!("{error:#}"))
        }
        None => {
            Err("no embedding model is at hand; `bursar index` fetches the one in retrieval.model"
                .into())
        }
    };
    let caveat = similarities.as_ref().err().map(|why| format!("searched on text alone: {why}"));
    let hit = |ranked: Ranked| {
        let chunk = &index.corpus.chunks[ranked.chunk];
        let (bytes, _) =
            files::read(&index.root, &chunk.path).filter(|(_, hash)| *hash == chunk.hash)?;
        Some(Hit {
            path: chunk.path.clone(),
            start_line: chunk.lines.start + 1,
            end_line: chunk.lines.end,
            score: ranked.score,
            text: chunk::text_of(&files::decode(&bytes)?, &chunk.lines),
            symbol: chunk.symbol.clone(),
            confident: ranked.confident,
        })
    };
    Found {
        hits: rank(&index.corpus, query, similarities.unwrap_or_default(), signals)
            .into_iter()
            .filter_map(hit)
            .take(limit)
            .collect(),
        caveat,
    }
}

fn similarities(index: &Index, embedder: &Embedder, query: &str) -> Result<Vec<f32>> {
    let (corpus, vector) = (&index.corpus, embedder.embed(&[query.to_owned()])?.concat());
    let Some((_, store)) = index.published.as_ref().filter(|(_, store)| store.has_ann) else {
        return Ok(corpus.chunks.iter().map(|chunk| dot(&chunk.vector, &vector)).collect());
    };
    let nearest = store.nearest(vector)?;
    // All that the ANN index did not return is taken to be as far as the last that it did.
    let mut all = vec![
        nearest.iter().map(|(.., similarity)| *similarity).fold(1.0, f32::min);
        corpus.chunks.len()
    ];
    for (path, start, similarity) in nearest {
        let chunk = corpus.file(&path).and_then(|file| {
            file.chunks.clone().find(|&at| corpus.chunks[at].lines.start == start)
        });
        chunk.into_iter().for_each(|at| all[at] = similarity);
    }
    Ok(all)
}
