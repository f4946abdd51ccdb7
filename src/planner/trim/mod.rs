//! Shortens one tool output by folding what is routine in it. The result is made of the original's
//! own bytes and of our markers.
//!
//! `lines` and `words` take the output apart, `shapes` groups its lines, and `routine` judges the
//! groups. `select` adds `findings`, headings and tracebacks to what stays, and `markers` writes it.

mod documents;
mod findings;
mod json;
mod lines;
mod markers;
mod numbers;
mod origin;
mod outcomes;
mod routine;
mod select;
mod shapes;
mod tally;
#[cfg(test)]
mod tests;
mod words;

pub use json::{after_header, inner_outputs};
pub use origin::Origin;

use super::edit::Recipe;
use super::policy::TrimPolicy;
use crate::transcript::Intent;

/// An edit must save this many bytes, and a tenth of the text, to be worth making.
const MIN_GAIN_BYTES: usize = 200;

#[derive(Default)]
pub struct Trimmed {
    pub recipe: Recipe,
    /// Lines were left out.
    pub cut: bool,
    /// The outputs that its markers lead back to.
    pub originals: Vec<String>,
}

/// Says how to get an output back, if the agent has a way.
pub type WayBack<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn trim(text: &str, origin: Origin, policy: &TrimPolicy, way_back: WayBack) -> Option<Trimmed> {
    if text.len() <= MIN_GAIN_BYTES {
        return None;
    }
    let minified = || Some(Trimmed { recipe: json::minify(text)?, ..Trimmed::default() });
    let trimmed = if origin.intent == Intent::Data {
        minified()
    } else {
        fold_inner_outputs(text, origin, policy, way_back)
            .or_else(minified)
            .or_else(|| fold(text, origin.with_status_in(text), policy, way_back))
    };
    trimmed.filter(|trimmed| is_worth_it(trimmed, text))
}

fn is_worth_it(trimmed: &Trimmed, text: &str) -> bool {
    let rendered = trimmed.recipe.render(text);
    let gain = text.len().saturating_sub(rendered.len());
    gain >= MIN_GAIN_BYTES.max(text.len() / 10)
}

fn fold(output: &str, origin: Origin, policy: &TrimPolicy, way_back: WayBack) -> Option<Trimmed> {
    let lines = lines::split(output);
    let selection = select::select(&lines, origin, policy);
    let cut = selection.keep.contains(&false);
    let changes = cut || lines.iter().any(lines::Line::had_escapes);
    if !changes || !selection.keep.contains(&true) {
        return None;
    }
    // What a search finds is source code, and is no document for that.
    if origin.intent != Intent::Search && documents::is_document(&lines) {
        return None;
    }
    let recipe = markers::assemble(output, &lines, &selection, &way_back(output)?);
    Some(Trimmed { recipe, cut, originals: vec![output.to_owned()] })
}

/// Folds each output inside its JSON string, so that the object around it stays as it is.
fn fold_inner_outputs(
    text: &str,
    origin: Origin,
    policy: &TrimPolicy,
    way_back: WayBack,
) -> Option<Trimmed> {
    let mut whole = Trimmed::default();
    let mut done = 0;
    for output in inner_outputs(text) {
        let origin = Origin { failed: origin.failed || output.failed, ..origin };
        let folded = fold(&output.text, origin, policy, way_back);
        let Some(folded) = folded.filter(|folded| is_worth_it(folded, &output.text)) else {
            continue;
        };
        let between_quotes = output.string.start + 1..output.string.end - 1;
        whole.recipe.copy(done..between_quotes.start);
        done = between_quotes.end;
        whole.recipe.extend_in_json_string(&folded.recipe, text, between_quotes);
        whole.cut |= folded.cut;
        whole.originals.extend(folded.originals);
    }
    whole.recipe.copy(done..text.len());
    (done > 0).then_some(whole)
}
