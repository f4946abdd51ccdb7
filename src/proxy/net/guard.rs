//! Keeps web pages from using the proxy, by a rebound DNS name or by a cross-site request.

use http::uri::Authority;
use http::{HeaderValue, Request, header};

use crate::settings::names_loopback;

/// The names under which the proxy may be called.
#[derive(Clone, Copy, PartialEq)]
pub enum Hosts {
    Loopback,
    /// A page that rebinds a name has no token.
    Any,
}

/// Why the request is refused, if it is.
pub fn objection<B>(request: &Request<B>, hosts: Hosts) -> Option<&'static str> {
    let Some(host) = allowed_host(request, hosts) else {
        return Some(
            "Bursar answers only requests for 127.0.0.1 or localhost; use one of them in the base URL.",
        );
    };
    let headers = request.headers();
    let is_own = |origin: &HeaderValue| {
        let origin_host = ["http://", "https://"]
            .iter()
            .find_map(|scheme| origin.as_bytes().strip_prefix(scheme.as_bytes()));
        origin_host.is_some_and(|origin_host| origin_host.eq_ignore_ascii_case(host))
    };
    let has_foreign_origin = !headers.get_all(header::ORIGIN).iter().all(is_own);
    let is_cross_site =
        headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    // A link to the dashboard may be followed from anywhere.
    let is_embedded = is_cross_site && request.uri().path() != "/";
    (has_foreign_origin || is_embedded).then_some("Bursar refuses requests from other web pages.")
}

/// The request's only `Host` header, if both that and its target have a name that is allowed.
fn allowed_host<B>(request: &Request<B>, allowed: Hosts) -> Option<&[u8]> {
    let mut hosts = request.headers().get_all(header::HOST).iter();
    let host = hosts.next()?.as_bytes();
    if hosts.next().is_some() {
        return None;
    }
    let target = request.uri().authority();
    let target_is_local = target.is_none_or(|target| is_loopback(target.as_str().as_bytes()));
    let is_local = target_is_local && is_loopback(host);
    (is_local || allowed == Hosts::Any).then_some(host)
}

fn is_loopback(authority: &[u8]) -> bool {
    let Ok(authority) = Authority::try_from(authority) else { return false };
    let is_host_alone = authority.as_str() == authority.host();
    let is_host_and_port = authority.port().is_some() && !authority.as_str().contains('@');
    names_loopback(authority.host()) && (is_host_alone || is_host_and_port)
}
