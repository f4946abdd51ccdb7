//! Keeps web pages from using the proxy, by a rebound DNS name or by a cross-site request.

use http::uri::Authority;
use http::{HeaderValue, Request, header};

/// Why the request is refused, if it is.
pub fn objection<B>(request: &Request<B>) -> Option<&'static str> {
    let headers = request.headers();
    let mut hosts = headers.get_all(header::HOST).iter().map(HeaderValue::as_bytes);
    let host = hosts.next().filter(|host| is_loopback(host) && hosts.next().is_none());
    let in_uri =
        request.uri().authority().is_none_or(|named| is_loopback(named.as_str().as_bytes()));
    let Some(host) = host.filter(|_| in_uri) else {
        return Some(
            "Bursar answers only requests for 127.0.0.1 or localhost; use one of them in the base URL.",
        );
    };
    let is_own = |origin: &HeaderValue| {
        origin
            .as_bytes()
            .strip_prefix(b"http://")
            .is_some_and(|origin| origin.eq_ignore_ascii_case(host))
    };
    // A link to the dashboard may be followed from anywhere.
    let embedded =
        headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none")
            && request.uri().path() != "/";
    (embedded || !headers.get_all(header::ORIGIN).iter().all(is_own))
        .then_some("Bursar refuses requests from other web pages.")
}

fn is_loopback(authority: &[u8]) -> bool {
    Authority::try_from(authority).is_ok_and(|authority| {
        let plain = authority.as_str() == authority.host()
            || authority.port().is_some() && !authority.as_str().contains('@');
        plain
            && ["127.0.0.1", "localhost", "[::1]"]
                .iter()
                .any(|name| authority.host().eq_ignore_ascii_case(name))
    })
}
