//! Downloads a model from Hugging Face, or from the mirror that `HF_ENDPOINT` names.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use crate::note::note;

pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer.json";
pub const CONFIG: &str = "config.json";

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(3600);

/// A client that trusts the system's certificates.
pub fn client(limit: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(CONNECT_LIMIT))
        .timeout_global(Some(limit))
        .build()
        .into()
}

pub fn download(name: &str, folder: &Path) -> Result<()> {
    ensure!(
        is_hub_name(name),
        "retrieval.model, {name:?}, is neither a folder nor a name such as owner/model"
    );
    let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let hub = hub.trim_end_matches('/');
    note(&format!("downloading the embedding model {name}, once"));
    for file in [CONFIG, TOKENIZER, WEIGHTS] {
        let url = format!("{hub}/{name}/resolve/main/{file}");
        download_file(&url, &folder.join(file)).with_context(|| {
            format!(
                "cannot download {file} of {name}; try again later, or set retrieval.model to a folder"
            )
        })?;
    }
    Ok(())
}

fn is_hub_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| is_name_part(owner) && is_name_part(model))
}

fn is_name_part(part: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !part.is_empty() && !part.starts_with('.') && part.chars().all(is_allowed)
}

fn download_file(url: &str, target: &Path) -> Result<()> {
    let body = client(DOWNLOAD_LIMIT).get(url).call()?.into_body();
    let style = ProgressStyle::with_template("{bar:30} {bytes} of {total_bytes}")?;
    let bar = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
    let mut reader = bar.wrap_read(body.into_reader());
    let mut file = std::fs::File::create(target)?;
    std::io::copy(&mut reader, &mut file)?;
    bar.finish_and_clear();
    Ok(())
}
