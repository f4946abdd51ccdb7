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

const BATCH: usize = 256;
/// A vocabulary lists frequent tokens first. Those before this rank count for less than half.
const COMMON_RANK: f32 = 300.0;

pub fn prepare(source: &Path, target: &Path) -> Result<()> {
    let (tokenizer, tensors) = (
        load_tokenizer(source)?,
        candle_core::safetensors::load(source.join(WEIGHTS), &Device::Cpu)?,
    );
    let mut rows = match tensors.contains_key("embeddings") {
        true => static_rows(&tensors)?,
        false => distilled_rows(source, &tokenizer, tensors)?,
    };
    let width = rows.first().context("it has no vectors")?.len();
    rows.resize(tokenizer.get_vocab_size(false), vec![0.0; width]);
    if let Some(unknown) =
        tokenizer.token_to_id("[UNK]").and_then(|token| rows.get_mut(token as usize))
    {
        unknown.fill(0.0);
    }
    std::fs::write(
        target.join(VECTORS),
        rows.iter()
            .flatten()
            .flat_map(|part| f16::from_f32(*part).to_le_bytes())
            .collect::<Vec<u8>>(),
    )?;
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
    let model = BertModel::load(
        candle_nn::VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu),
        &config,
    )?;
    let [start, end] = ["[CLS]", "[SEP]"]
        .map(|token| tokenizer.token_to_id(token).context("its tokenizer is not BERT's"));
    let (start, end) = (start?, end?);
    let is_word = |token: &u32| {
        tokenizer
            .id_to_token(*token)
            .is_some_and(|text| text.trim_start_matches("##").chars().all(char::is_alphanumeric))
    };
    let words: Vec<u32> = (0..tokenizer.get_vocab_size(false) as u32).filter(is_word).collect();

    crate::note("preparing the model for fast indexing, once");
    let bar = ProgressBar::new(words.len() as u64);
    let embed = |batch: &[u32]| -> Result<Vec<Vec<f32>>> {
        let tokens = Tensor::from_vec(
            batch.iter().flat_map(|token| [start, *token, end]).collect(),
            (batch.len(), 3),
            &Device::Cpu,
        )?;
        let vectors = model.forward(&tokens, &tokens.zeros_like()?, None)?.mean(1)?.to_vec2()?;
        bar.inc(batch.len() as u64);
        Ok(vectors)
    };
    let vectors = words.par_chunks(BATCH).map(embed).collect::<Result<Vec<_>>>()?.concat();
    bar.finish_and_clear();

    // What all tokens have in common says nothing about any text.
    let width = vectors.first().context("it has no words")?.len();
    let mean: Vec<f32> = (0..width)
        .map(|at| vectors.iter().map(|vector| vector[at]).sum::<f32>() / vectors.len() as f32)
        .collect();
    let (mut rows, mut rank) = (vec![vec![0.0; width]; tokenizer.get_vocab_size(false)], 0.0);
    for (token, vector) in words.iter().zip(vectors) {
        // Single characters come first in the list, whatever their frequency.
        let is_character =
            tokenizer.id_to_token(*token).is_some_and(|text| text.chars().count() == 1);
        rank += if is_character { 0.0 } else { 1.0 };
        let weight = if is_character { 0.1 } else { rank / (rank + COMMON_RANK) };
        rows[*token as usize] =
            vector.iter().zip(&mean).map(|(part, mean)| (part - mean) * weight).collect();
    }
    Ok(rows)
}
