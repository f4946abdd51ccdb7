//! Shortens one tool output. The result is made of the original's own bytes and of our markers.

mod lines;
mod patterns;
mod select;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::edit::Recipe;
use super::policy::TrimPolicy;
use crate::json::Document;
use crate::transcript::Intent;
use lines::{Line, runs};

/// An edit must save this many bytes, and a tenth of the text, to be worth making.
const MIN_GAIN_BYTES: usize = 200;
/// A run of equal lines is folded if it has this many, and more than this many bytes.
const MIN_FOLD_LINES: usize = 5;
const MIN_FOLD_BYTES: usize = 100;
const MAX_HEADER_BYTES: usize = 300;

pub struct Trimmed {
    pub recipe: Recipe,
    /// Lines were left out, so the original must be kept.
    pub cut: bool,
}

/// The output without the few lines about timing that Codex puts before it.
pub fn after_header(text: &str) -> &str {
    const HEADER_END: &str = "Output:\n";
    let head = &text[..text.floor_char_boundary(MAX_HEADER_BYTES)];
    match head.find(HEADER_END) {
        Some(end) if head[..end].contains("Wall time") => &text[end + HEADER_END.len()..],
        _ => text,
    }
}

/// `way_back` says how to get the whole text; it is asked for only if lines are left out.
pub fn trim(
    text: &str,
    intent: Intent,
    policy: &TrimPolicy,
    way_back: impl FnOnce() -> String,
) -> Option<Trimmed> {
    if text.len() <= MIN_GAIN_BYTES {
        return None;
    }
    let trimmed = match minify(text) {
        Some(recipe) => Trimmed { recipe, cut: false },
        None if intent == Intent::Data => return None,
        None => shorten(text, intent, policy, way_back)?,
    };
    let rendered = trimmed.recipe.render(text);
    let gain = text.len().saturating_sub(rendered.len());
    let is_worth_it = gain >= MIN_GAIN_BYTES.max(text.len() / 10);
    (is_worth_it && !rendered.trim().is_empty()).then_some(trimmed)
}

/// Drops the white space between a JSON text's tokens.
fn minify(text: &str) -> Option<Recipe> {
    let json = after_header(text);
    let document = Document::parse(json.as_bytes()).ok()?;
    let root = document.root();
    let is_container = root.is_object() || root.is_array();
    if !is_container || !document.is_indexed_whole {
        return None;
    }
    let header = text.len() - json.len();
    let copy_without_space = |recipe: &mut Recipe, range: Range<usize>| {
        for byte in range.filter(|&byte| !text.as_bytes()[byte].is_ascii_whitespace()) {
            recipe.copy(byte..byte + 1);
        }
    };
    let mut recipe = Recipe::default();
    recipe.copy(0..header);
    let mut done = header;
    for string in root.descendants().filter(|value| value.is_string()) {
        let start = header + string.span().start;
        copy_without_space(&mut recipe, done..start);
        done = header + string.span().end;
        recipe.copy(start..done);
    }
    copy_without_space(&mut recipe, done..text.len());
    Some(recipe)
}

fn shorten(
    text: &str,
    intent: Intent,
    policy: &TrimPolicy,
    way_back: impl FnOnce() -> String,
) -> Option<Trimmed> {
    let lines = lines::split(text);
    if intent == Intent::Log && looks_like_a_file(&lines) {
        return None;
    }
    let mut keep = fold_repeats(&lines);
    let kept_lines = lines.iter().zip(&keep).filter(|(_, kept)| **kept);
    let bytes: usize = kept_lines.map(|(line, _)| line.text.len()).sum();
    // An agent uses a search's lines one by one, so more of them stay.
    let generosity = if intent == Intent::Search { 2 } else { 1 };
    if bytes / generosity > policy.over_bytes {
        select::cut(&lines, &mut keep, intent, policy.keep_bytes.min(bytes) * generosity);
    }
    keep.contains(&true).then(|| assemble(&lines, &keep, way_back))
}

/// Whether an unknown command has printed a diff or source code, which must stay exact.
fn looks_like_a_file(lines: &[Line]) -> bool {
    let is_diff = lines.iter().any(|line| line.text.starts_with("@@ -"));
    let code_lines = lines.iter().filter(|line| patterns::is_code(&line.text));
    is_diff || code_lines.count() * 5 > lines.len()
}

/// Which lines stay if each long run of equal ones is reduced to its first.
fn fold_repeats(lines: &[Line]) -> Vec<bool> {
    let mut keep = vec![true; lines.len()];
    for run in runs(lines, |one, next| one.text == next.text) {
        let bytes = run.len() * lines[run.start].text.len();
        if run.len() >= MIN_FOLD_LINES && bytes > MIN_FOLD_BYTES {
            keep[run.start + 1..run.end].fill(false);
        }
    }
    keep
}

/// The kept lines, with a marker in each gap. The first marker tells the way back.
fn assemble(lines: &[Line], keep: &[bool], way_back: impl FnOnce() -> String) -> Trimmed {
    let left_out = keep.iter().filter(|kept| !**kept).count();
    let mut recipe = Recipe::default();
    let mut way_back = Some(way_back);
    for run in runs(keep, |one, next| one == next) {
        if keep[run.start] {
            for range in lines[run].iter().flat_map(|line| &line.ranges) {
                recipe.copy(range.clone());
            }
            continue;
        }
        let gap = describe_gap(lines, run.clone());
        recipe.write(match way_back.take() {
            Some(way_back) if left_out > run.len() => {
                format!("[bursar: {gap}; {left_out} of {} in all. {}]\n", lines.len(), way_back())
            }
            Some(way_back) => format!("[bursar: {gap}. {}]\n", way_back()),
            None => format!("[bursar: {gap}]\n"),
        });
    }
    Trimmed { recipe, cut: left_out > 0 }
}

fn describe_gap(lines: &[Line], gap: Range<usize>) -> String {
    let count = gap.len();
    let repeats = |above: &Line| lines[gap.clone()].iter().all(|line| line.text == above.text);
    if lines[..gap.start].last().is_some_and(repeats) {
        format!("the line above repeats {count} more times")
    } else {
        format!("{count} lines left out ({}-{})", gap.start + 1, gap.end)
    }
}
