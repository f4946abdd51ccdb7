//! What a path under an upstream is for.

use super::anthropic::clouds;
use super::registry::Dialect;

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
        for dialect in Dialect::ALL {
            if dialect.format().counts_tokens(path) {
                return Self::Count(dialect);
            }
            if dialect.format().generates(path) {
                return Self::Generate(dialect);
            }
        }
        Self::Other
    }

    /// Bedrock's paths serve all makers' models, and an id may be an ARN that names none.
    pub fn of_request(path: &str, body: &[u8]) -> Self {
        if clouds::invokes_claude(path, body) {
            return Self::Generate(Dialect::Anthropic);
        }
        Self::of(path)
    }

    pub fn dialect(self) -> Option<Dialect> {
        match self {
            Self::Generate(dialect) | Self::Count(dialect) => Some(dialect),
            Self::Other => None,
        }
    }
}
