//! The kinds of Bursar's own errors, and their names in each API.

/// In Anthropic's refusal of thinking that follows an edit.
pub const BOUND_THINKING: &str = "bound to a different conversation";
/// One of these is in an error about Anthropic's clearing.
pub const CLEARING_WORDS: [&str; 4] =
    ["context_management", "context-management", "context management", "clear_tool_uses"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// With status 400, this stops every known agent at once, without retries or fallbacks.
    Budget,
    Forbidden,
    /// The request lacks the token that the proxy demands.
    Unauthorized,
    /// Bursar cannot sign for the agent. Agents would meet a 401 or 403 with a new login, and retries.
    Credentials,
    NotFound,
    TooLarge,
    BadRequest,
    Upgrade,
    Unreachable,
    /// Bursar cannot take the request now, and may later.
    Unavailable,
    Silent,
    Internal,
}

impl Fault {
    pub fn status(self) -> u16 {
        match self {
            Self::Budget | Self::Credentials | Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::TooLarge => 413,
            Self::Upgrade => 426,
            Self::Internal => 500,
            Self::Unreachable => 502,
            Self::Unavailable => 503,
            Self::Silent => 504,
        }
    }

    /// As Anthropic and OpenAI name it.
    pub(in crate::dialect) fn error_type(self) -> &'static str {
        match self {
            Self::Budget | Self::Credentials => "billing_error",
            Self::Unauthorized => "authentication_error",
            Self::Forbidden => "permission_error",
            Self::NotFound => "not_found_error",
            Self::TooLarge => "request_too_large",
            Self::BadRequest | Self::Upgrade => "invalid_request_error",
            Self::Unreachable | Self::Unavailable | Self::Internal => "api_error",
            Self::Silent => "timeout_error",
        }
    }

    pub(in crate::dialect) fn google_status(self) -> &'static str {
        match self {
            Self::Budget | Self::Credentials => "FAILED_PRECONDITION",
            Self::Unauthorized => "UNAUTHENTICATED",
            Self::Forbidden => "PERMISSION_DENIED",
            Self::NotFound => "NOT_FOUND",
            Self::TooLarge | Self::BadRequest => "INVALID_ARGUMENT",
            Self::Upgrade => "UNIMPLEMENTED",
            Self::Unreachable | Self::Unavailable => "UNAVAILABLE",
            Self::Silent => "DEADLINE_EXCEEDED",
            Self::Internal => "INTERNAL",
        }
    }
}

/// An error is about the flex tier if it says one of these, in lower case.
pub const FLEX_WORDS: [&str; 4] = ["flex", "service_tier", "service tier", "servicetier"];
