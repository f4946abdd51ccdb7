//! The settings that a user has given an agent, in variables and in files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder that a variable names, or else the usual one in the user's home.
pub fn folder(name: &str, usual: &str) -> PathBuf {
    match variable(name) {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir().unwrap_or_default().join(usual),
    }
}

/// An agent's settings, which may have comments. A missing file is an empty one.
pub fn read_json(path: &Path) -> Result<Value> {
    let text = std::fs::read(path).ok().and_then(crate::text::decode).unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    json5::from_str(&text).with_context(|| unreadable(path))
}

pub fn unreadable(path: &Path) -> String {
    format!("cannot tell whether {} names a gateway; mend that file", path.display())
}

/// Sets a value deep in some settings, whatever stood in the way.
pub fn set(settings: &mut Value, path: &[&str], value: Value) {
    let mut place = settings;
    for key in path {
        if !place.is_object() {
            *place = Value::Null;
        }
        place = &mut place[*key];
    }
    *place = value;
}
