//! The settings that a user has given an agent, in variables and in files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder that a variable names, or else the usual one in the user's home.
pub fn folder(name: &str, usual: &str) -> PathBuf {
    variable(name)
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}

/// An agent's settings, which may have comments. A missing file is an empty one.
pub fn read_json(path: &Path) -> Result<Value> {
    let text = std::fs::read(path)
        .ok()
        .and_then(crate::text::decode)
        .filter(|text| !text.trim().is_empty());
    let settings = text.map(|text| json5::from_str(&text)).transpose();
    Ok(settings
        .with_context(|| {
            format!("cannot tell whether {} names a gateway; mend that file", path.display())
        })?
        .unwrap_or_default())
}

/// Sets a value deep in some settings, whatever stood in the way.
pub fn set(settings: &mut Value, path: &[&str], value: Value) {
    *path.iter().fold(settings, |inner, key| {
        if !inner.is_object() {
            *inner = Value::Null;
        }
        &mut inner[*key]
    }) = value;
}
