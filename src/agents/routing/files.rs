//! An agent's settings files. A missing one is an empty one.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::Value;

/// Agents pass over a file that they may not read, and over bytes that are not UTF-8.
pub fn read_text(path: &Path) -> Result<String> {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    match crate::text::read_lossy(path) {
        Ok(text) => Ok(text),
        // A Python environment may be called `.env`.
        Err(error)
            if [NotFound, NotADirectory, IsADirectory, PermissionDenied]
                .contains(&error.kind()) =>
        {
            Ok(String::new())
        }
        Err(error) => Err(unreadable(path, &error.to_string())),
    }
}

/// It may have comments.
pub fn read_json(path: &Path) -> Result<Value> {
    let line_of = |error: json5::Error| error.position().map(|position| position.line + 1);
    read_with(path, "JSON", |text| json5::from_str(text).map_err(line_of))
}

pub fn read_toml(path: &Path) -> Result<Value> {
    read_with(path, "TOML", |text| {
        let line_at =
            |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        toml::from_str(text).map_err(|error| error.span().map(|span| line_at(span.start)))
    })
}

pub fn read_yaml(path: &Path) -> Result<Value> {
    let line_of = |error: serde_yaml_ng::Error| error.location().map(|place| place.line());
    read_with(path, "YAML", |text| serde_yaml_ng::from_str(text).map_err(line_of))
}

/// `parse` fails with a line's number. A parser's own words may quote a key.
fn read_with(
    path: &Path,
    format: &str,
    parse: impl Fn(&str) -> Result<Value, Option<usize>>,
) -> Result<Value> {
    let text = read_text(path)?;
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    parse(&text).map_err(|line| {
        let place = line.map_or("it".to_owned(), |line| format!("line {line}"));
        unreadable(path, &format!("{place} is not valid {format}"))
    })
}

pub fn unreadable(path: &Path, why: &str) -> anyhow::Error {
    anyhow!("cannot tell whether {} names a gateway, as {why}; mend that file", path.display())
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

/// Settings from several places. A later layer beats the earlier ones.
#[derive(Default)]
pub struct Layers(Vec<(String, Value)>);

impl Layers {
    pub fn push(&mut self, origin: &str, settings: Value) {
        self.0.push((origin.to_owned(), settings));
    }

    pub fn read(&mut self, path: &Path, read: impl Fn(&Path) -> Result<Value>) -> Result<()> {
        self.push(&path.display().to_string(), read(path)?);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(origin, settings)| (origin.as_str(), settings))
    }

    /// The text that is in effect there, and the origin of its layer.
    pub fn text(&self, path: &[&str]) -> Option<(&str, &str)> {
        let found = self.0.iter().rev().find_map(|(origin, settings)| {
            let value = path.iter().fold(settings, |value, key| &value[*key]);
            Some((value.as_str()?, origin.as_str()))
        });
        found.filter(|(text, _)| !text.trim().is_empty())
    }

    pub fn merged(&self) -> Value {
        let mut merged = Value::Null;
        for (_, settings) in self.iter() {
            merge(&mut merged, settings);
        }
        merged
    }
}

fn merge(lower: &mut Value, higher: &Value) {
    match higher {
        Value::Null => {}
        Value::Object(members) if lower.is_object() => {
            members.iter().for_each(|(key, value)| merge(&mut lower[key], value));
        }
        _ => *lower = higher.clone(),
    }
}
