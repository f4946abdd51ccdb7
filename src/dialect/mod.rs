//! The four wire formats. No other module knows how a request or a reply is laid out.

mod errors;
mod parameters;
mod read;
mod reply;
mod rewrite;
mod side_call;

pub use errors::{Fault, error_body};
pub use parameters::Parameters;
pub use reply::{Meter, Reply};
pub use rewrite::{Rewriter, Rewritten};
pub use side_call::{SummaryRequest, renewal};

use crate::json::Value;
use crate::transcript::Transcript;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

/// What a path under an upstream is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Generate(Dialect),
    /// Free token counting, which must see the history as we would send it.
    Count(Dialect),
    /// Passed through unedited, and billed if the reply reports usage.
    Other,
}

impl Endpoint {
    pub fn of(path: &str) -> Self {
        let path = path.trim_end_matches('/');
        let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| path.ends_with(suffix));
        if ends(&["/messages/count_tokens", "/count-tokens:rawPredict"]) {
            Self::Count(Dialect::Anthropic)
        } else if ends(&["/responses/input_tokens"]) {
            Self::Count(Dialect::Responses)
        } else if ends(&[":countTokens"]) {
            Self::Count(Dialect::Gemini)
        } else if ends(&["/messages"]) && !path.contains("/threads/")
            || path.contains("/anthropic/") && ends(&[":rawPredict", ":streamRawPredict"])
        {
            Self::Generate(Dialect::Anthropic)
        } else if ends(&["/chat/completions"]) {
            Self::Generate(Dialect::Chat)
        } else if ends(&["/responses", "/responses/compact"]) {
            Self::Generate(Dialect::Responses)
        } else if ends(&[":generateContent", ":streamGenerateContent"]) {
            Self::Generate(Dialect::Gemini)
        } else {
            Self::Other
        }
    }

    pub fn dialect(self) -> Option<Dialect> {
        match self {
            Self::Generate(dialect) | Self::Count(dialect) => Some(dialect),
            Self::Other => None,
        }
    }
}

impl Dialect {
    pub fn read<'a>(self, root: Value<'a>, path: &str) -> Transcript<'a> {
        read::transcript(self, root, path)
    }

    /// The object that holds the prompt: some Gemini endpoints wrap it.
    fn request(self, root: Value) -> Value {
        match self {
            Self::Gemini => root.get("generateContentRequest").or(root.get("request")).or(root),
            _ => root,
        }
    }

    fn messages(self, root: Value) -> Value {
        self.request(root).get(match self {
            Self::Anthropic | Self::Chat => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        })
    }
}

/// The member of that name in camel case, or else in snake case. Gemini takes both.
fn either_case<'a>(object: Value<'a>, camel: &str) -> Value<'a> {
    let is_in_snake_case = |key: Value| {
        let letters = key.raw().iter().filter(|byte| !matches!(byte, b'"' | b'_')).copied();
        letters.eq(camel.bytes().map(|letter| letter.to_ascii_lowercase()))
    };
    match object.get(camel) {
        found if found.exists() => found,
        _ => object.members().find(|(key, _)| is_in_snake_case(*key)).unwrap_or_default().1,
    }
}

/// The model that a request names, in its body or its path.
pub fn model_of(root: Value, path: &str) -> Option<String> {
    let in_path = || {
        let (_, rest) = path.rsplit_once("/models/").or(path.rsplit_once("/model/"))?;
        let name = percent_encoding::percent_decode_str(rest.split([':', '/']).next()?);
        Some(name.decode_utf8_lossy().into_owned())
    };
    root.get("model").string().or_else(in_path)
}

/// The model that a body beyond parsing seems to name.
pub fn model_in_raw(body: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new(r#"(?-u)"model"\s*:\s*"([\w./:@-]{1,200})""#).ok()?;
    Some(String::from_utf8_lossy(&pattern.captures(body)?[1]).into_owned())
}

/// The session that a request's body names.
pub fn session_of(root: Value) -> Option<String> {
    let user = root.get("metadata").get("user_id").text();
    let in_user = match crate::json::Document::parse(user.as_bytes()) {
        Ok(user) => user.root().get("session_id").string(),
        Err(_) => user.split_once("_session_").map(|(_, session)| session.to_owned()),
    };
    in_user.or(root.get("client_metadata").get("session_id").string())
}
