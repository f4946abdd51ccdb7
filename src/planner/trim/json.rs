//! Output that is JSON, or that lies inside JSON.

use std::ops::Range;

use crate::json::{Document, Value};
use crate::planner::edit::Recipe;

const MAX_HEADER_BYTES: usize = 300;
/// A command's result object has one of these beside its `output`.
const RESULT_KEYS: [&str; 4] = ["wall_time_seconds", "chunk_id", "exit_code", "metadata"];

/// The output without the few lines about timing that Codex puts before it.
pub fn after_header(text: &str) -> &str {
    const HEADER_END: &str = "Output:\n";
    let head = &text[..text.floor_char_boundary(MAX_HEADER_BYTES)];
    match head.find(HEADER_END) {
        Some(end) if head[..end].contains("Wall time") => &text[end + HEADER_END.len()..],
        _ => text,
    }
}

/// A command's output inside the result object that a script has printed.
pub struct InnerOutput {
    /// Where its JSON string lies, quotes included.
    pub string: Range<usize>,
    pub text: String,
    pub failed: bool,
}

/// In order. The text is one JSON value, or has such values on lines of their own.
pub fn inner_outputs(text: &str) -> Vec<InnerOutput> {
    if !text.contains("\"output\"") {
        return Vec::new();
    }
    let body = after_header(text);
    let mut start = text.len() - body.len();
    if let Some(outputs) = outputs_in(body, start) {
        return outputs;
    }
    let mut outputs = Vec::new();
    for line in body.split_inclusive('\n') {
        outputs.extend(outputs_in(line, start).unwrap_or_default());
        start += line.len();
    }
    outputs
}

/// `None` if that is not JSON. It lies at `offset` in the text.
fn outputs_in(json: &str, offset: usize) -> Option<Vec<InnerOutput>> {
    let document = Document::parse(json.as_bytes()).ok()?;
    let is_result = |value: &Value| {
        value.get("output").is_string() && RESULT_KEYS.iter().any(|key| value.get(key).exists())
    };
    let inner_output = |result: Value| {
        let output = result.get("output");
        let status = result.get("exit_code").or(result.get("metadata").get("exit_code"));
        InnerOutput {
            string: offset + output.span().start..offset + output.span().end,
            text: output.text().into_owned(),
            failed: status.number().is_some_and(|status| status != 0.0),
        }
    };
    let results = document.root().descendants().filter(is_result);
    let mut outputs: Vec<InnerOutput> = results.map(inner_output).collect();
    outputs.sort_unstable_by_key(|output| output.string.start);
    Some(outputs)
}

/// Drops the white space between a JSON text's tokens.
pub fn minify(text: &str) -> Option<Recipe> {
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
