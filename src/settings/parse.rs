//! Reads a TOML file, and says exactly what is wrong with one.

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 8 << 20;
const MIN_LIKENESS: f64 = 0.75;

/// The file's text in UTF-8 or UTF-16, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let unreadable = || format!("cannot read {}", path.display());
    let metadata = match std::fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata.with_context(unreadable)?,
    };
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_BYTES,
        "{} must be a file of at most 8 MB",
        path.display()
    );
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).with_context(unreadable)?;
    file.take(MAX_BYTES).read_to_end(&mut bytes).with_context(unreadable)?;
    crate::text::decode(bytes)
        .map(Some)
        .with_context(|| format!("{} is not Unicode text; save it as UTF-8", path.display()))
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    toml::from_str(&text).map(Some).map_err(|error| {
        let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line = text[..start].matches('\n').count() + 1;
        anyhow!("{}, line {line}: {}", path.display(), with_suggestion(error.message()))
    })
}

/// Serde lists the valid names in backticks after the wrong one.
fn with_suggestion(message: &str) -> String {
    if message.starts_with("invalid type: map, expected a sequence") {
        return "this is a list; head each entry with double brackets, as in [[budgets]]".into();
    }
    let mut names = message.split('`').skip(1).step_by(2);
    let what = if message.starts_with("unknown field") {
        Some("setting")
    } else if message.starts_with("unknown variant") {
        Some("value")
    } else {
        None
    };
    let (Some(what), Some(wrong)) = (what, names.next()) else {
        return message.trim().replace('\n', "; ");
    };
    let valid: Vec<&str> = names.collect();
    let guess =
        similar(wrong, valid.iter().copied()).map(|near| format!("; did you mean `{near}`?"));
    format!(
        "unknown {what} `{wrong}`{} Valid here: {}",
        guess.unwrap_or(".".into()),
        valid.join(", ")
    )
}

/// The nearest, if that is near enough to be what was meant.
pub fn similar<'a>(wrong: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    nearest(wrong, valid).filter(|near| likeness(wrong, near) >= MIN_LIKENESS)
}

pub fn nearest<'a>(wrong: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    valid.max_by(|one, other| likeness(wrong, one).total_cmp(&likeness(wrong, other)))
}

fn likeness(one: &str, other: &str) -> f64 {
    strsim::jaro_winkler(&one.to_lowercase(), &other.to_lowercase())
}
