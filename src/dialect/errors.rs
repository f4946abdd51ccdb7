//! Bursar's own errors, in the shape that the agent's API uses.

use serde_json::json;

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// With status 400, this stops every known agent at once, without retries or fallbacks.
    Budget,
    Forbidden,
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
    /// The HTTP status, the Anthropic and OpenAI error type, and the Gemini status.
    fn names(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::Budget => (400, "billing_error", "FAILED_PRECONDITION"),
            Self::Forbidden => (403, "permission_error", "PERMISSION_DENIED"),
            Self::NotFound => (404, "not_found_error", "NOT_FOUND"),
            Self::TooLarge => (413, "request_too_large", "INVALID_ARGUMENT"),
            Self::BadRequest => (400, "invalid_request_error", "INVALID_ARGUMENT"),
            Self::Upgrade => (426, "invalid_request_error", "UNIMPLEMENTED"),
            Self::Unreachable => (502, "api_error", "UNAVAILABLE"),
            Self::Unavailable => (503, "api_error", "UNAVAILABLE"),
            Self::Silent => (504, "timeout_error", "DEADLINE_EXCEEDED"),
            Self::Internal => (500, "api_error", "INTERNAL"),
        }
    }

    pub fn status(self) -> u16 {
        self.names().0
    }
}

pub fn error_body(dialect: Option<Dialect>, fault: Fault, message: &str) -> String {
    let (status, kind, gemini_status) = fault.names();
    let code = (fault == Fault::Budget).then_some("budget_exceeded");
    match dialect {
        Some(Dialect::Gemini) => {
            json!({"error": {"code": status, "status": gemini_status, "message": message}})
        }
        Some(Dialect::Chat | Dialect::Responses) => {
            json!({"error": {"type": kind, "code": code, "param": null, "message": message}})
        }
        Some(Dialect::Anthropic) | None => {
            json!({"type": "error", "error": {"type": kind, "message": message}})
        }
    }
    .to_string()
}
