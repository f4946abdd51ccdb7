//! The pages that the proxy serves itself: the dashboard, its data, and `/metrics`.

mod api;
mod metrics;
mod query;
mod site;
mod spend_chart;
mod team;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use http::{HeaderValue, header};

pub use site::Site;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../dashboards/web/", $name)))),*] };
}
const ASSETS: &[(&str, &str)] = &assets![
    "advice.js",
    "app.js",
    "axes.js",
    "budgets.js",
    "calls.js",
    "charts.css",
    "context-chart.js",
    "dom.js",
    "edits.js",
    "format.js",
    "icon.svg",
    "index.html",
    "overview.js",
    "page.css",
    "patch.js",
    "period.js",
    "reading.css",
    "route.js",
    "session.js",
    "sessions.js",
    "sources.js",
    "spend-chart.js",
    "table.js",
    "team.js",
    "treemap.js",
    "widgets.js"
];

pub fn pages(site: Site) -> Router {
    let mut router = api::routes().route("/metrics", get(metrics::serve));
    for &(name, text) in ASSETS {
        let path =
            if name == "index.html" { "/".to_owned() } else { format!("/_bursar/web/{name}") };
        let headers = [(header::CONTENT_TYPE, content_type(name))];
        router = router.route(&path, get(async move || (headers, text)));
    }
    router.layer(map_response(protect)).with_state(Arc::new(site))
}

fn content_type(file_name: &str) -> &'static str {
    match file_name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}

async fn protect(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
