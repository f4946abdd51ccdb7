//! Headers on their way through: which stay behind, which we add to, and what they say of quotas.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::ledger::Quota;
use crate::time::SECOND;

/// Marks a probe of `bursar verify`, which is booked as such and not planned. It goes no further.
pub const PROBE_HEADER: &str = "x-bursar-probe";

/// Marks an error that is Bursar's own, and not the provider's.
pub const OWN_ERROR_HEADER: &str = "x-bursar-error";

pub const BETAS_HEADER: &str = "anthropic-beta";

pub const AWS_EVENT_STREAM: &str = "application/vnd.amazon.eventstream";

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<HeaderName> = listed
        .flat_map(|names| names.split(','))
        .filter_map(|name| name.trim().parse().ok())
        .collect();
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// Adds to the agent's list of betas.
pub fn add_betas(headers: &mut HeaderMap, betas: &[&str]) {
    let own: Vec<&[u8]> = headers
        .get_all(BETAS_HEADER)
        .iter()
        .map(HeaderValue::as_bytes)
        .filter(|list| !list.is_empty())
        .collect();
    let has = |beta: &[u8]| {
        own.iter()
            .flat_map(|list| list.split(|byte| *byte == b','))
            .any(|known| known.trim_ascii() == beta)
    };
    let missing: Vec<&[u8]> =
        betas.iter().map(|beta| beta.as_bytes()).filter(|beta| !has(beta)).collect();
    if !missing.is_empty()
        && let Ok(list) = HeaderValue::from_bytes(&[own, missing].concat().join(&b','))
    {
        headers.insert(BETAS_HEADER, list);
    }
}

/// Whether a signature covers the body, which therefore cannot change.
pub fn signs_body(headers: &HeaderMap) -> bool {
    let authorization = headers.get(header::AUTHORIZATION);
    let is_signed_for_aws =
        authorization.is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"));
    let has_checksum =
        headers.contains_key("content-md5") || headers.contains_key("content-digest");
    is_signed_for_aws || has_checksum
}

/// The usage windows of a Claude or ChatGPT subscription.
pub fn quotas(upstream: &str, headers: &HeaderMap) -> Vec<Quota> {
    let quota = |window: String, used_percent: f64, resets_seconds: Option<f64>| Quota {
        upstream: upstream.to_owned(),
        window,
        used_percent,
        resets: resets_seconds.map(|seconds| seconds as i64 * SECOND),
    };
    let mut quotas = Vec::new();
    for window in ["5h", "7d"] {
        let field =
            |name: &str| number(headers, &format!("anthropic-ratelimit-unified-{window}-{name}"));
        if let Some(used_share) = field("utilization") {
            quotas.push(quota(window.to_owned(), used_share * 100.0, field("reset")));
        }
    }
    for rank in ["primary", "secondary"] {
        let field = |name: &str| number(headers, &format!("x-codex-{rank}-{name}"));
        if let Some(used_percent) = field("used-percent") {
            let window = field("window-minutes").map_or(rank.to_owned(), window_name);
            quotas.push(quota(window, used_percent, field("reset-at")));
        }
    }
    quotas
}

/// A header's number, if it is a plausible share or time.
fn number(headers: &HeaderMap, name: &str) -> Option<f64> {
    let number = headers.get(name)?.to_str().ok()?.trim().parse().ok()?;
    (0.0..1e12).contains(&number).then_some(number)
}

fn window_name(minutes: f64) -> String {
    match minutes as u64 {
        minutes if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
        minutes if minutes % 60 == 0 => format!("{}h", minutes / 60),
        minutes => format!("{minutes}m"),
    }
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let Some(content_type) = headers.get(header::CONTENT_TYPE) else { return false };
    let kinds = ["text/event-stream", AWS_EVENT_STREAM];
    kinds.iter().any(|kind| content_type.as_bytes().starts_with(kind.as_bytes()))
}
