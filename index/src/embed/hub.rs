//! Downloads a model from Hugging Face, or from the mirror that `HF_ENDPOINT` names.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer.json";
pub const CONFIG: &str = "config.json";

/// A client that trusts the system's certificates.
pub fn client(limit: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_global(Some(limit))
        .build()
        .into()
}

pub fn download(name: &str, folder: &Path) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty()
            && !word.starts_with('.')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model)),
        "retrieval.model, {name:?}, is neither a folder nor a name such as owner/model"
    );
    let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    crate::note(&format!("downloading the embedding model {name}, once"));
    for file in [CONFIG, TOKENIZER, WEIGHTS] {
        let fetch = || {
            let body = client(Duration::from_secs(3600))
                .get(format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/')))
                .call()?
                .into_body();
            let bar = ProgressBar::new(body.content_length().unwrap_or(0))
                .with_style(ProgressStyle::with_template("{bar:30} {bytes} of {total_bytes}")?);
            std::io::copy(
                &mut bar.wrap_read(body.into_reader()),
                &mut std::fs::File::create(folder.join(file))?,
            )?;
            bar.finish_and_clear();
            anyhow::Ok(())
        };
        fetch().with_context(|| format!("cannot download {file} of {name}; try again later, or set retrieval.model to a folder"))?;
    }
    Ok(())
}
