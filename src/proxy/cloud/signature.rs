//! What an agent's SigV4 signature says of itself.

use http::{HeaderMap, header};

const SCHEME: &str = "AWS4-HMAC-SHA256 ";
pub const SESSION_TOKEN_HEADER: &str = "x-amz-security-token";

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub key_id: String,
    pub region: String,
    pub service: String,
    /// Its key is a session's, so another process on the same profile has another.
    pub is_temporary: bool,
}

impl Signature {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let fields = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix(SCHEME)?;
        let scope = fields.split(',').find_map(|field| field.trim().strip_prefix("Credential="))?;
        let [key_id, _date, region, service, _] = *Vec::from_iter(scope.split('/')) else {
            return None;
        };
        Some(Self {
            key_id: key_id.to_owned(),
            region: region.to_owned(),
            service: service.to_owned(),
            is_temporary: headers.contains_key(SESSION_TOKEN_HEADER),
        })
    }

    /// Bursar lends its credentials to no other service.
    pub fn is_for_bedrock(&self) -> bool {
        matches!(self.service.as_str(), "bedrock" | "bedrock-mantle")
    }
}
