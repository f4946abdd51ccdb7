//! How one of Bursar's own errors must look for its caller to show it.

use super::common::errors::Fault;
use super::endpoint::Endpoint;
use super::registry::Dialect;

#[derive(Clone, Copy)]
pub struct ErrorShape {
    dialect: Dialect,
    /// The caller may be one of AWS's SDKs, which look for `message` at the top.
    is_on_bedrock: bool,
}

impl ErrorShape {
    /// That of the caller's API, or else Anthropic's.
    pub fn of(endpoint: Endpoint, path: &str) -> Self {
        let dialect = endpoint.dialect().unwrap_or(Dialect::Anthropic);
        Self { dialect, is_on_bedrock: path.contains("/model/") }
    }

    pub fn body(self, fault: Fault, message: &str) -> String {
        let mut body = self.dialect.format().error_body(fault, message);
        if self.is_on_bedrock {
            body["message"] = message.into();
        }
        body.to_string()
    }
}
