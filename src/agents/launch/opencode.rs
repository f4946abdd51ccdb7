//! opencode, whose inline settings are merged over its files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::types::{Launch, LaunchContext};
use super::user_settings::{folder, read_json, set, variable};

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";

#[derive(Default)]
struct Provider {
    name: &'static str,
    upstream: &'static str,
    /// The version in its URL.
    version: &'static str,
    /// The variable that its SDK reads a base URL from.
    variable: Option<&'static str>,
}

const PROVIDERS: [Provider; 5] = [
    Provider {
        name: "anthropic",
        upstream: "anthropic",
        version: "/v1",
        variable: Some("ANTHROPIC_BASE_URL"),
    },
    Provider {
        name: "openai",
        upstream: "openai",
        version: "/v1",
        variable: Some("OPENAI_BASE_URL"),
    },
    Provider { name: "google", upstream: "gemini", version: "/v1beta", variable: None },
    Provider { name: "openrouter", upstream: "openrouter", version: "/v1", variable: None },
    Provider { name: "deepseek", upstream: "deepseek", version: "", variable: None },
];

pub fn set_up(launch: &mut Launch, context: &LaunchContext) -> Result<()> {
    let mut inline = inline_settings()?;
    for (name, gateway) in gateways(&inline)? {
        // One of the user's own providers has a gateway, and so needs no upstream.
        let provider = PROVIDERS.into_iter().find(|known| known.name == name).unwrap_or_default();
        match context.url(provider.upstream, provider.version, gateway) {
            Ok(url) => set(&mut inline, &["provider", &name, "options", "baseURL"], url.into()),
            Err(error) => {
                let warning = format!("opencode's provider {name} goes past Bursar: {error}.");
                launch.warnings.push(warning);
            }
        }
    }
    if let Some(command) = &context.mcp {
        set(&mut inline, &["mcp", "bursar"], json!({"type": "local", "command": command}));
    }
    launch.environment.push((INLINE, inline.to_string()));
    Ok(())
}

fn inline_settings() -> Result<Value> {
    let Some(text) = variable(INLINE) else { return Ok(Value::Null) };
    json5::from_str(&text).with_context(|| format!("{INLINE} is not JSON"))
}

/// The one that counts most comes last.
fn files() -> Result<Vec<PathBuf>> {
    let here = std::env::current_dir()?;
    let mut folders: Vec<PathBuf> = here.ancestors().map(PathBuf::from).collect();
    folders.push(folder("XDG_CONFIG_HOME", ".config").join("opencode"));

    let mut files = Vec::new();
    for folder in folders.iter().rev() {
        files.push(folder.join("opencode.json"));
        files.push(folder.join("opencode.jsonc"));
    }
    files.extend(variable("OPENCODE_CONFIG").map(PathBuf::from));
    Ok(files)
}

/// Each provider, with the base URL that the user has given it.
fn gateways(inline: &Value) -> Result<BTreeMap<String, Option<String>>> {
    let mut layers = Vec::new();
    for file in files()? {
        layers.push(read_json(&file)?);
    }
    layers.push(inline.clone());

    let mut gateways = BTreeMap::new();
    for provider in PROVIDERS {
        gateways.insert(provider.name.to_owned(), provider.variable.and_then(variable));
    }
    for layer in &layers {
        let Some(providers) = layer["provider"].as_object() else { continue };
        for (name, provider) in providers {
            if let Some(url) = provider["options"]["baseURL"].as_str() {
                gateways.insert(name.clone(), Some(url.to_owned()));
            }
        }
    }
    Ok(gateways)
}
