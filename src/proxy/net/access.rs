//! Who may call. On loopback, any program may. Beyond it, only one that shows the token.

use axum::body::Body;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Uri, header};

use super::agent::Problem;
use super::guard::{self, Hosts};
use crate::dialect::Fault;
use crate::settings::Token;

pub const TOKEN_HEADER: &str = "x-bursar-token";
/// A base URL is the one thing that every agent lets its user set.
const IN_PATH: &str = "/_token/";
const COOKIE: &str = "bursar_token=";

pub struct Access {
    /// `None` on loopback.
    pub token: Option<Token>,
    pub has_tls: bool,
}

pub enum Entry {
    Page,
    Upstream,
    /// A browser has come with the token in its address, and is sent on with a cookie instead.
    SignIn(Box<Response<Body>>),
}

impl Access {
    /// Takes the token out of the request, so that no upstream gets it.
    pub fn check<B>(&self, request: &mut Request<B>) -> Result<Entry, Problem> {
        let in_path = take_from_path(request.uri_mut());
        let path = request.uri().path();
        let is_dashboard = path == "/";
        let is_page = is_dashboard || path == "/metrics" || path.starts_with("/_bursar/");
        let hosts = if self.token.is_some() { Hosts::Any } else { Hosts::Loopback };
        if let Some(objection) = guard::objection(request, hosts) {
            return Err(Problem::new(Fault::Forbidden, objection));
        }
        if let Some(token) = &self.token {
            let by_path = in_path.is_some_and(|offered| token.is(offered.as_bytes()));
            if by_path && is_dashboard {
                return Ok(Entry::SignIn(self.sign_in(token).into()));
            }
            if !by_path && !offered_in(request.headers(), is_page).any(|offered| token.is(offered))
            {
                return Err(Problem::new(
                    Fault::Unauthorized,
                    "This Bursar demands its token, and got none or a wrong one. Put /_token/TOKEN right after the port in the URL, or send the header x-bursar-token. `bursar serve` says where the token is.",
                ));
            }
        }
        if is_page {
            return Ok(Entry::Page);
        }
        remove_from(request.headers_mut());
        Ok(Entry::Upstream)
    }

    fn sign_in(&self, token: &Token) -> Response<Body> {
        let secure = if self.has_tls { "; Secure" } else { "" };
        let cookie = format!("{COOKIE}{}; Path=/; HttpOnly; SameSite=Lax{secure}", token.secret);
        Response::builder()
            .status(StatusCode::SEE_OTHER)
            .header(header::LOCATION, "/")
            .header(header::SET_COOKIE, cookie)
            .header(header::CACHE_CONTROL, "no-store")
            .body(Body::empty())
            .expect("a token fits in a header")
    }
}

fn take_from_path(uri: &mut Uri) -> Option<String> {
    let after = uri.path_and_query()?.as_str().strip_prefix(IN_PATH)?;
    let (token, rest) = after.split_at(after.find(['/', '?']).unwrap_or(after.len()));
    let token = token.to_owned();
    *uri = format!("/{}", rest.strip_prefix('/').unwrap_or(rest)).parse().ok()?;
    Some(token)
}

/// On the way to an upstream, `Authorization` is the provider's.
fn offered_in(headers: &HeaderMap, is_page: bool) -> impl Iterator<Item = &[u8]> {
    let values = |name| headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
    let bearers = values("authorization").filter_map(|value| value.strip_prefix(b"Bearer "));
    let cookies = cookies(headers).filter_map(|cookie| cookie.strip_prefix(COOKIE.as_bytes()));
    values(TOKEN_HEADER).chain(bearers.chain(cookies).filter(move |_| is_page))
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lists = headers.get_all(header::COOKIE).into_iter().map(HeaderValue::as_bytes);
    lists.flat_map(|list| list.split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}

fn remove_from(headers: &mut HeaderMap) {
    headers.remove(TOKEN_HEADER);
    // Only a browser sends our cookie, and its others are for this host too.
    if cookies(headers).any(|cookie| cookie.starts_with(COOKIE.as_bytes())) {
        headers.remove(header::COOKIE);
    }
}
