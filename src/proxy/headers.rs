//! Headers on their way through: which stay behind, which we add to, and what they say of quotas.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::ledger::Quota;
use crate::time::SECOND;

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
    const NAME: &str = "anthropic-beta";
    let own: Vec<&[u8]> = headers
        .get_all(NAME)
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
        headers.insert(NAME, list);
    }
}

/// Whether a signature covers the body, which therefore cannot change.
pub fn signs_body(headers: &HeaderMap) -> bool {
    headers.get(header::AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
        || ["content-md5", "content-digest"].iter().any(|name| headers.contains_key(*name))
}

/// The usage windows of a Claude or ChatGPT subscription.
pub fn quotas(upstream: &str, headers: &HeaderMap) -> Vec<Quota> {
    let number = |name: String| {
        headers
            .get(name)?
            .to_str()
            .ok()?
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| (0.0..1e12).contains(number))
    };
    let quota = |window: String, used_percent: f64, resets: Option<f64>| Quota {
        upstream: upstream.to_owned(),
        window,
        used_percent,
        resets: resets.map(|seconds| seconds as i64 * SECOND),
    };
    let claude = ["5h", "7d"].into_iter().filter_map(|window| {
        let field = |field: &str| number(format!("anthropic-ratelimit-unified-{window}-{field}"));
        Some(quota(window.to_owned(), field("utilization")? * 100.0, field("reset")))
    });
    let codex = ["primary", "secondary"].into_iter().filter_map(|rank| {
        let field = |field: &str| number(format!("x-codex-{rank}-{field}"));
        let window = match field("window-minutes").map(|minutes| minutes as u64) {
            Some(minutes) if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
            Some(minutes) if minutes % 60 == 0 => format!("{}h", minutes / 60),
            minutes => minutes.map_or(rank.to_owned(), |minutes| format!("{minutes}m")),
        };
        Some(quota(window, field("used-percent")?, field("reset-at")))
    });
    claude.chain(codex).collect()
}
