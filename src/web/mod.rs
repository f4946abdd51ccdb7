//! The pages that the proxy serves itself: the dashboard, its data, and `/metrics`.

mod api;
mod metrics;
mod site;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use http::{HeaderValue, header};

pub use site::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../dashboards/web/", $name)))),*] };
}
const ASSETS: &[(&str, &str)] = &assets![
    "advice.js",
    "app.js",
    "axes.js",
    "charts.css",
    "context-chart.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "index.html",
    "overview.js",
    "page.css",
    "route.js",
    "session.js",
    "sessions.js",
    "spend-chart.js",
    "treemap.js",
    "widgets.js"
];

pub fn pages(site: Site) -> Router {
    let mut router = api::routes().route("/metrics", get(metrics::serve));
    for &(name, text) in ASSETS {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("css") => (format!("/_bursar/web/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/_bursar/web/{name}"), "image/svg+xml"),
            _ => (format!("/_bursar/web/{name}"), "text/javascript; charset=utf-8"),
        };
        router = router.route(&path, get(async move || ([(header::CONTENT_TYPE, kind)], text)));
    }
    router.layer(map_response(protect)).with_state(Arc::new(site))
}

async fn protect(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
