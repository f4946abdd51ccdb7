//! Shortens one tool output. The result is made of the original's own bytes and of our markers.

mod lines;
mod select;
#[cfg(test)]
mod tests;

use super::TrimPolicy;
use super::edit::Recipe;
use crate::json::Document;
use crate::transcript::Intent;
use lines::Line;

/// An edit must save this many bytes, and a tenth of the text, to be worth making.
const MIN_GAIN_BYTES: usize = 200;
const MIN_FOLD_LINES: usize = 5;

pub struct Trimmed {
    pub recipe: Recipe,
    /// Lines were left out, so the original must be kept.
    pub cut: bool,
}

/// The output without the few lines about timing that Codex puts before it.
pub fn after_header(text: &str) -> &str {
    let head = &text[..text.floor_char_boundary(300)];
    head.find("Output:\n")
        .filter(|&at| head[..at].contains("Wall time"))
        .map_or(text, |at| &text[at + 8..])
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
    (gain >= MIN_GAIN_BYTES.max(text.len() / 10) && !rendered.trim().is_empty()).then_some(trimmed)
}

/// Drops the white space between a JSON text's tokens.
fn minify(text: &str) -> Option<Recipe> {
    let json = after_header(text);
    let document = Document::parse(json.as_bytes()).ok().filter(|json| json.is_indexed_whole)?;
    let root = Some(document.root()).filter(|root| root.is_object() || root.is_array())?;
    let (offset, mut recipe, mut done) = (text.len() - json.len(), Recipe::default(), 0);
    recipe.copy(0..offset);
    let strings = root.descendants().filter(|value| value.is_string()).map(|string| string.span());
    for string in strings.chain(std::iter::once(json.len()..json.len())) {
        for at in (done..string.start).filter(|&at| !json.as_bytes()[at].is_ascii_whitespace()) {
            recipe.copy(offset + at..offset + at + 1);
        }
        recipe.copy(offset + string.start..offset + string.end);
        done = string.end;
    }
    Some(recipe)
}

fn shorten(
    text: &str,
    intent: Intent,
    policy: &TrimPolicy,
    way_back: impl FnOnce() -> String,
) -> Option<Trimmed> {
    let lines = lines::split(text);
    if intent == Intent::Log && select::looks_like_a_file(&lines) {
        return None;
    }
    let mut keep = vec![true; lines.len()];
    let mut start = 0;
    for run in lines.chunk_by(|one, next| one.text == next.text) {
        if run.len() >= MIN_FOLD_LINES && run.len() * run[0].text.len() > 100 {
            keep[start + 1..start + run.len()].fill(false);
        }
        start += run.len();
    }
    let left: usize =
        lines.iter().zip(&keep).filter(|(_, kept)| **kept).map(|(line, _)| line.text.len()).sum();
    // An agent uses a search's lines one by one, so more of them stay.
    let room = if intent == Intent::Search { 2 } else { 1 };
    if left / room > policy.over_bytes {
        select::cut(&lines, &mut keep, intent, policy.keep_bytes.min(left) * room);
    }
    keep.contains(&true).then(|| assemble(&lines, &keep, way_back))
}

fn assemble(lines: &[Line], keep: &[bool], way_back: impl FnOnce() -> String) -> Trimmed {
    let (mut recipe, mut way_back, mut start) = (Recipe::default(), Some(way_back), 0);
    let left_out = keep.iter().filter(|kept| !**kept).count();
    for run in keep.chunk_by(|one, next| one == next) {
        let (range, count) = (start..start + run.len(), run.len());
        start = range.end;
        if run[0] {
            lines[range]
                .iter()
                .flat_map(|line| line.ranges.clone())
                .for_each(|range| recipe.copy(range));
            continue;
        }
        let repeats = range.start > 0
            && lines[range.clone()].iter().all(|line| line.text == lines[range.start - 1].text);
        let gap = match repeats {
            true => format!("the line above repeats {count} more times"),
            false => format!("{count} lines left out ({}-{})", range.start + 1, range.end),
        };
        recipe.write(match way_back.take() {
            Some(way_back) if left_out > count => {
                format!("[bursar: {gap}; {left_out} of {} in all. {}]\n", lines.len(), way_back())
            }
            Some(way_back) => format!("[bursar: {gap}. {}]\n", way_back()),
            None => format!("[bursar: {gap}]\n"),
        });
    }
    Trimmed { recipe, cut: left_out > 0 }
}
