//! The names and addresses of upstreams.

use std::net::IpAddr;

use http::Uri;
use serde::{Deserialize, Serialize, Serializer};

const BUILT_IN: [(&str, &str); 10] = [
    ("anthropic", "https://api.anthropic.com"),
    ("openai", "https://api.openai.com"),
    ("chatgpt", "https://chatgpt.com/backend-api/codex"),
    ("gemini", "https://generativelanguage.googleapis.com"),
    ("openrouter", "https://openrouter.ai/api"),
    ("deepseek", "https://api.deepseek.com"),
    ("ollama", "http://127.0.0.1:11434"),
    ("bedrock", "https://bedrock-runtime.us-east-1.amazonaws.com"),
    ("mantle", "https://bedrock-mantle.us-east-1.api.aws"),
    ("vertex", "https://aiplatform.googleapis.com"),
];
/// First path segments that the proxy itself answers.
const RESERVED: [&str; 3] = ["p", "s", "metrics"];

pub fn built_in() -> impl Iterator<Item = (String, Address)> {
    BUILT_IN.into_iter().map(|(name, url)| (name.to_owned(), Address(Uri::from_static(url))))
}

pub fn is_built_in_upstream(name: &str) -> bool {
    BUILT_IN.iter().any(|(built_in, _)| *built_in == name)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct UpstreamName(pub String);

impl TryFrom<String> for UpstreamName {
    type Error = String;
    fn try_from(name: String) -> Result<Self, String> {
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        let is_plain = starts_well && name.bytes().all(is_allowed);
        if !is_plain || RESERVED.contains(&name.as_str()) {
            return Err(format!(
                "{name:?} cannot name an upstream; use letters, digits and dashes, and none of: {}",
                RESERVED.join(", ")
            ));
        }
        Ok(Self(name))
    }
}

/// An HTTP or HTTPS URL. Errors never repeat it, since it may hold a key.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub Uri);

impl TryFrom<String> for Address {
    type Error = &'static str;
    fn try_from(url: String) -> Result<Self, Self::Error> {
        let uri = url.trim().parse().ok().filter(is_web);
        let uri = uri.ok_or("give a URL that starts with http:// or https://")?;
        let authority = authority(&uri);
        if authority.contains('@') {
            return Err(
                "a URL here cannot hold a user name or password; send credentials in a header",
            );
        }
        let names_port = Some(authority) != uri.host();
        if names_port && uri.port().is_none() {
            return Err("the URL's port must be a number up to 65535");
        }
        Ok(Self(uri))
    }
}

/// `host` is as in a URL.
pub fn names_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

fn is_web(uri: &Uri) -> bool {
    let has_host = uri.host().is_some_and(|host| !host.is_empty());
    has_host && matches!(uri.scheme_str(), Some("http" | "https"))
}

fn authority(uri: &Uri) -> &str {
    uri.authority().map_or("", |authority| authority.as_str())
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.shown())
    }
}

impl Address {
    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default()
    }

    /// The host, with the port if the URL has one.
    pub fn authority(&self) -> &str {
        authority(&self.0)
    }

    /// Whether it is what that upstream has unless the user replaces it.
    pub fn is_built_in(&self, upstream: &str) -> bool {
        BUILT_IN.contains(&(upstream, &self.shown()))
    }

    pub(super) fn has_query(&self) -> bool {
        self.0.query().is_some()
    }

    /// The URL without its query, for showing.
    pub fn shown(&self) -> String {
        let Self(uri) = self;
        let scheme = uri.scheme_str().unwrap_or_default();
        let path = uri.path().trim_end_matches('/');
        format!("{scheme}://{}{path}", authority(uri))
    }

    /// Appends a path that is empty or starts with a slash, and joins the two queries.
    pub fn join(&self, path: &str, query: Option<&str>) -> Result<Uri, http::uri::InvalidUri> {
        let queries: Vec<&str> = self.0.query().into_iter().chain(query).collect();
        let mark = if queries.is_empty() { "" } else { "?" };
        format!("{}{path}{mark}{}", self.shown(), queries.join("&")).parse()
    }
}

/// Reads `NAME=URL`.
pub fn parse_upstream(text: &str) -> Result<(UpstreamName, Address), String> {
    let (name, url) =
        text.split_once('=').ok_or("give NAME=URL, as in gateway=https://llm.example.com")?;
    Ok((name.to_owned().try_into()?, url.to_owned().try_into()?))
}
