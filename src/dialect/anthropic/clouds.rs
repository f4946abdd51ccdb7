//! How Bedrock and Vertex spell a Messages request. Both name the model and the streaming in the path.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::dialect::common::rewritten::Rewritten;
use crate::json::{Splices, Value, quote};

const BETAS: &str = "anthropic_beta";
/// The endings of the paths that stream, each with that of the one that does not.
const STREAMING: [(&str, &str); 2] =
    [("/invoke-with-response-stream", "/invoke"), (":streamRawPredict", ":rawPredict")];

pub fn invokes_claude(path: &str, body: &[u8]) -> bool {
    let (streamed, whole) = STREAMING[0];
    let invokes = path.contains("/model/") && (path.ends_with(whole) || path.ends_with(streamed));
    invokes && memchr::memmem::find(body, br#""anthropic_version""#).is_some()
}

/// Mantle, which takes Anthropic's own requests, is not meant.
fn is_on_bedrock(root: Value) -> bool {
    root.get("anthropic_version").text().starts_with("bedrock")
}

pub fn lacks_signed_summaries(model: &str) -> bool {
    model.contains("anthropic.claude-fable-5-2")
}

/// Bedrock refuses the field.
pub fn turn_off_streaming(root: Value, splices: &mut Splices) {
    if !is_on_bedrock(root) {
        splices.set(root, "stream", "false");
    }
}

pub fn unstreamed_path(path: &str) -> String {
    STREAMING.iter().fold(path.to_owned(), |path, (streamed, whole)| path.replace(streamed, whole))
}

/// Bedrock's path, for another model.
pub fn path_for_model(path: &str, model: &str) -> Option<String> {
    let (start, rest) = path.rsplit_once("/model/")?;
    let (_, action) = rest.split_once('/')?;
    const IN_ID: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');
    Some(format!("{start}/model/{}/{action}", utf8_percent_encode(model, IN_ID)))
}

pub fn place_betas(root: Value, rewritten: &mut Rewritten) {
    if rewritten.betas.is_empty() || !is_on_bedrock(root) {
        return;
    }
    let listed = root.get(BETAS);
    let mut missing = std::mem::take(&mut rewritten.betas);
    missing.retain(|beta| !listed.items().any(|known| known.is(beta)));
    missing.dedup();
    if missing.is_empty() {
        return;
    }
    let added = Vec::from_iter(missing.into_iter().map(quote)).join(",");
    if listed.is_array() {
        rewritten.splices.push(listed, &added);
    } else {
        rewritten.splices.set(root, BETAS, &format!("[{added}]"));
    }
}
