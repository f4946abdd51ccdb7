//! opencode, whose inline settings are merged over its files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::types::{Launch, Stage};
use super::user_settings::{folder, read_json, set, variable};

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
/// Each provider's upstream, the version in its URL, and the variable that its SDK reads.
const PROVIDERS: [(&str, &str, &str, &str); 5] = [
    ("anthropic", "anthropic", "/v1", "ANTHROPIC_BASE_URL"),
    ("openai", "openai", "/v1", "OPENAI_BASE_URL"),
    ("google", "gemini", "/v1beta", ""),
    ("openrouter", "openrouter", "/v1", ""),
    ("deepseek", "deepseek", "", ""),
];

pub fn set_up(launch: &mut Launch, stage: &Stage) -> Result<()> {
    let inline = variable(INLINE).map(|text| json5::from_str(&text)).transpose();
    let mut inline: Value =
        inline.with_context(|| format!("{INLINE} is not JSON"))?.unwrap_or_default();
    let here = std::env::current_dir()?;
    let mut folders: Vec<PathBuf> = here
        .ancestors()
        .map(PathBuf::from)
        .chain([folder("XDG_CONFIG_HOME", ".config").join("opencode")])
        .collect();
    folders.reverse();
    let files = folders
        .iter()
        .flat_map(|folder| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name)))
        .chain(variable("OPENCODE_CONFIG").map(PathBuf::from));
    let mut gateways: BTreeMap<String, Option<String>> =
        PROVIDERS.iter().map(|(name, .., own)| (name.to_string(), variable(own))).collect();
    for layer in files.map(|file| read_json(&file)).chain([Ok(inline.clone())]) {
        for (name, provider) in layer?["provider"].as_object().into_iter().flatten() {
            provider["options"]["baseURL"]
                .as_str()
                .map(|url| gateways.insert(name.clone(), Some(url.to_owned())));
        }
    }
    for (name, gateway) in gateways {
        let (_, upstream, version, _) =
            PROVIDERS.into_iter().find(|(known, ..)| *known == name).unwrap_or_default();
        match stage.url(upstream, version, gateway) {
            Ok(url) => set(&mut inline, &["provider", &name, "options", "baseURL"], url.into()),
            Err(error) => launch
                .warnings
                .push(format!("opencode's provider {name} goes past Bursar: {error}.")),
        }
    }
    if let Some(command) = &stage.mcp {
        set(&mut inline, &["mcp", "bursar"], json!({"type": "local", "command": command}));
    }
    launch.environment.push((INLINE, inline.to_string()));
    Ok(())
}
