//! Makes our table from a downloaded model. A Model2Vec model is one already. A BERT sentence model
//! embeds each token of its vocabulary once, after which indexing needs no transformer.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use candle_transformers::models::bert::BertModel;
use half::f16;
use indicatif::ProgressBar;
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::hub::{CONFIG, TOKENIZER, WEIGHTS};
use super::table::{VECTORS, load_tokenizer};
use crate::note::note;

const BATCH: usize = 256;
/// A vocabulary lists frequent tokens first. Those before this rank count for less than half.
const COMMON_RANK: f32 = 300.0;
/// Single characters come first in the list, whatever their frequency, so their rank says nothing.
const CHARACTER_WEIGHT: f32 = 0.1;

pub fn prepare(source: &Path, target: &Path) -> Result<()> {
    let tokenizer = load_tokenizer(source)?;
    let tensors = candle_core::safetensors::load(source.join(WEIGHTS), &Device::Cpu)?;
    let mut rows = if tensors.contains_key("embeddings") {
        static_rows(&tensors)?
    } else {
        distilled_rows(source, &tokenizer, tensors)?
    };
    let width = rows.first().context("it has no vectors")?.len();
    rows.resize(tokenizer.get_vocab_size(false), vec![0.0; width]);
    if let Some(unknown) = tokenizer.token_to_id("[UNK]")
        && let Some(row) = rows.get_mut(unknown as usize)
    {
        row.fill(0.0);
    }
    let bytes: Vec<u8> =
        rows.iter().flatten().flat_map(|part| f16::from_f32(*part).to_le_bytes()).collect();
    std::fs::write(target.join(VECTORS), bytes)?;
    std::fs::copy(source.join(TOKENIZER), target.join(TOKENIZER))?;
    Ok(())
}

/// Model2Vec may share rows between tokens, and keep the tokens' weights apart.
fn static_rows(tensors: &HashMap<String, Tensor>) -> Result<Vec<Vec<f32>>> {
    let mut table = tensors["embeddings"].to_dtype(DType::F32)?;
    if let Some(mapping) = tensors.get("mapping") {
        table = table.index_select(&mapping.to_dtype(DType::U32)?, 0)?;
    }
    if let Some(weights) = tensors.get("weights") {
        table = table.broadcast_mul(&weights.to_dtype(DType::F32)?.unsqueeze(1)?)?;
    }
    Ok(table.to_vec2()?)
}

fn distilled_rows(
    source: &Path,
    tokenizer: &Tokenizer,
    tensors: HashMap<String, Tensor>,
) -> Result<Vec<Vec<f32>>> {
    let config = serde_json::from_slice(&std::fs::read(source.join(CONFIG))?)?;
    let weights = candle_nn::VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    let model = BertModel::load(weights, &config)?;
    let vocabulary_size = tokenizer.get_vocab_size(false);
    let words: Vec<u32> =
        (0..vocabulary_size as u32).filter(|token| is_word(tokenizer, *token)).collect();
    let vectors = embed_tokens(&model, tokenizer, &words)?;

    // What all tokens have in common says nothing about any text.
    let mean = mean(&vectors).context("it has no words")?;
    let mut rows = vec![vec![0.0; mean.len()]; vocabulary_size];
    let mut rank = 0.0;
    for (&token, vector) in words.iter().zip(vectors) {
        let weight = if is_character(tokenizer, token) {
            CHARACTER_WEIGHT
        } else {
            rank += 1.0;
            rank / (rank + COMMON_RANK)
        };
        rows[token as usize] =
            vector.iter().zip(&mean).map(|(part, mean)| (part - mean) * weight).collect();
    }
    Ok(rows)
}

fn is_word(tokenizer: &Tokenizer, token: u32) -> bool {
    let Some(text) = tokenizer.id_to_token(token) else { return false };
    text.trim_start_matches("##").chars().all(char::is_alphanumeric)
}

fn is_character(tokenizer: &Tokenizer, token: u32) -> bool {
    tokenizer.id_to_token(token).is_some_and(|text| text.chars().count() == 1)
}

/// Embeds each token as a sentence of its own.
fn embed_tokens(model: &BertModel, tokenizer: &Tokenizer, tokens: &[u32]) -> Result<Vec<Vec<f32>>> {
    let marker = |name: &str| tokenizer.token_to_id(name).context("its tokenizer is not BERT's");
    let start = marker("[CLS]")?;
    let end = marker("[SEP]")?;

    note("preparing the model for fast indexing, once");
    let bar = ProgressBar::new(tokens.len() as u64);
    let embed = |batch: &[u32]| -> Result<Vec<Vec<f32>>> {
        let sentences = batch.iter().flat_map(|token| [start, *token, end]).collect();
        let input = Tensor::from_vec(sentences, (batch.len(), 3), &Device::Cpu)?;
        let output = model.forward(&input, &input.zeros_like()?, None)?;
        let vectors = output.mean(1)?.to_vec2()?;
        bar.inc(batch.len() as u64);
        Ok(vectors)
    };
    let batches = tokens.par_chunks(BATCH).map(embed).collect::<Result<Vec<_>>>()?;
    bar.finish_and_clear();
    Ok(batches.concat())
}

fn mean(vectors: &[Vec<f32>]) -> Option<Vec<f32>> {
    let width = vectors.first()?.len();
    let sum_at = |index: usize| vectors.iter().map(|vector| vector[index]).sum::<f32>();
    Some((0..width).map(|index| sum_at(index) / vectors.len() as f32).collect())
}
