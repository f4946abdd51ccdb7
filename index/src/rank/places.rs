//! Ranks files for a prompt, which leans on the answer before it. Each file gives its best chunk.

use anyhow::Result;

use super::candidates::{Candidates, File, Wanted};
use super::query::{CODE_SHARE, Query};
use super::results::{Ranked, sort_best_first};
use super::scorer;
use super::versions::Versions;
use crate::build::Build;
use crate::chunk::Chunk;
use crate::terms;

/// What the last answer counts for, beside 1 for the prompt.
const ANSWER: f32 = 0.8;
/// What a file gains by being mentioned, and at most by its size: work mostly passes through the large ones.
const MENTION: f32 = 1.5;
const SIZE: f32 = 1.0;
/// In terms.
const SMALL_FILE: f32 = 100.0;
const LARGE_FILE: f32 = 15_000.0;
/// An agent that changes code goes to its tests and documents too.
const LEAST_PRIOR: f32 = 0.7;
/// A text is about this code if the code has this share of its words.
const KNOWN_SHARE: f32 = 0.5;

/// A text, with its vector if there is a model.
pub struct Said<'a> {
    pub text: &'a str,
    pub vector: Option<Vec<f32>>,
}

/// Best first.
pub fn places(build: &Build, prompt: &Said, answer: &Said) -> Result<Vec<Ranked>> {
    let mut queries = [prompt, answer].map(|said| Query::new(said.text));
    let both = prompt.vector.as_ref().zip(answer.vector.as_ref());
    let vector = both.map(|(one, other)| {
        Vec::from_iter(one.iter().zip(other).map(|(one, other)| one + ANSWER * other))
    });
    let vector = vector.or(prompt.vector.clone()).or(answer.vector.clone());
    let wanted =
        Wanted { queries: &queries, vector: vector.as_deref(), condition: None, results: 0 };
    let candidates = Candidates::find(build, &wanted)?;
    for query in &mut queries {
        query.weigh(&candidates.statistics);
    }
    let [of_prompt, of_answer] = &queries;
    let parts = [(of_prompt, prompt, 1.0), (of_answer, answer, ANSWER)];
    let parts = parts.into_iter().filter(|(query, ..)| is_about_this_code(query, &candidates));
    let parts = Vec::from_iter(parts.map(|(query, said, weight)| {
        (query, scorer::score(query, said.vector.as_deref(), &candidates), weight)
    }));

    let versions = Versions::of(&build.catalogue);
    let mut ranked = Vec::new();
    for file in &candidates.files {
        let sum = |chunk: usize| {
            parts.iter().map(|(_, scores, weight)| weight * scores.sums[chunk]).sum::<f32>()
        };
        // A vector is near to something whatever the text.
        let has_words =
            |chunk: &usize| parts.iter().any(|(_, scores, _)| scores.by_text[*chunk] > 0.0);
        let is_sure =
            |chunk: usize| is_asked_about(of_prompt, &candidates.chunks[chunk], &candidates);
        let best = file.chunks.clone().filter(has_words).max_by(|&one, &other| {
            is_sure(one).cmp(&is_sure(other)).then(sum(one).total_cmp(&sum(other)))
        });
        let Some(best) = best else { continue };
        let mentioned = parts.iter().filter(|(query, ..)| query.mentions(&file.path));
        let mention = mentioned.map(|(_, _, weight)| *weight).fold(0.0, f32::max);
        let prior = scorer::prior(of_prompt, &file.path, &versions).max(LEAST_PRIOR);
        let score = (sum(best) + MENTION * mention + SIZE * size(file)) * prior;
        ranked.push(Ranked {
            chunk: candidates.chunks[best].clone(),
            score,
            is_sure: is_sure(best),
        });
    }
    sort_best_first(&mut ranked);
    // A long prompt may name many things in passing.
    for later in ranked.iter_mut().skip(1) {
        later.is_sure = false;
    }
    Ok(ranked)
}

fn is_about_this_code(query: &Query, candidates: &Candidates) -> bool {
    let known = query
        .terms
        .iter()
        .filter(|weighted| candidates.statistics.holders[&weighted.term] > 0)
        .count();
    let defines_any =
        candidates.chunks.iter().any(|chunk| is_asked_about(query, chunk, candidates));
    defines_any || known > 0 && known as f32 >= KNOWN_SHARE * query.terms.len() as f32
}

/// From 0 to 1.
fn size(file: &File) -> f32 {
    let on_scale = |length: f32| (length / SMALL_FILE).ln_1p();
    (on_scale(file.length as f32) / on_scale(LARGE_FILE)).min(1.0)
}

/// Whether the query writes a name as code, and this chunk alone defines it.
fn is_asked_about(query: &Query, chunk: &Chunk, candidates: &Candidates) -> bool {
    query.names.iter().filter(|name| name.share >= CODE_SHARE).any(|name| {
        let is_defined_here =
            chunk.defines.iter().any(|defined| name.spelling == Some(&defined.name));
        is_defined_here && candidates.statistics.holders[&terms::defined(name.term)] == 1
    })
}
