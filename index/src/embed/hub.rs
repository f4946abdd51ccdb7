//! Downloads a model from Hugging Face, or from the mirror that `HF_ENDPOINT` names.

use std::path::Path;

use anyhow::{Context, Result};
use hf_hub::HFClient;

use crate::note::note;

pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer.json";
pub const CONFIG: &str = "config.json";

const RETRIES: usize = 1;

pub fn download(name: &str, folder: &Path) -> Result<()> {
    let parts =
        name.split_once('/').filter(|(owner, model)| is_name_part(owner) && is_name_part(model));
    let (owner, model) = parts.with_context(|| {
        format!("retrieval.model, {name:?}, is neither a folder nor a name such as owner/model")
    })?;
    note(&format!("downloading the embedding model {name}, once"));
    let repository =
        HFClient::builder().retry_max_attempts(RETRIES).build_sync()?.model(owner, model);
    for file in [CONFIG, TOKENIZER, WEIGHTS] {
        repository.download_file().filename(file).local_dir(folder).send().with_context(|| {
            format!("cannot download {file} of {name}; try again later, or set retrieval.model to a folder")
        })?;
    }
    Ok(())
}

fn is_name_part(part: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !part.is_empty() && !part.starts_with('.') && part.chars().all(is_allowed)
}
