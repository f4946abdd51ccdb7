//! The routes by which other programs ask the proxy about itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};

use super::Proxy;
use super::net::access::TOKEN_HEADER;
use super::upkeep::Upkeep;
use crate::agents::{Egress, EgressDigest, Variables};
use crate::settings::Token;

/// What a run must know to share this proxy, or to start one like it.
#[derive(Serialize, Deserialize)]
pub struct SetUp {
    pub egress: EgressDigest,
    /// Those of `bursar serve` that choose upstreams and the mode.
    pub flags: Vec<String>,
}

/// The answer to a run that has ended, and may be the last thing that its machine does.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    /// Why the team's database lacks some calls.
    pub failure: Option<String>,
}

pub(super) fn routes(proxy: &Arc<Proxy>, upkeep: Arc<Upkeep>) -> Router {
    let of_health = proxy.clone();
    let of_set_up = proxy.clone();
    let of_settling = upkeep.clone();
    let settle = async move |_: bytes::Bytes| {
        Json(Settled { failure: of_settling.settle_with_team().await })
    };
    // A body that is left unread would reset the connection.
    let tick = async move |_: bytes::Bytes| {
        // In a task of its own, so that a caller who hangs up cuts off no renewal.
        drop(tokio::spawn(async move { upkeep.tick().await }).await);
        Json(serde_json::json!({"status": "ok"}))
    };
    Router::new()
        .route("/_bursar/health", get(async move || health(&of_health)))
        .route("/_bursar/set-up", get(async move |headers| set_up(&of_set_up, headers)))
        .route("/_bursar/tick", post(tick))
        .route("/_bursar/settle", post(settle))
}

fn health(proxy: &Proxy) -> Json<serde_json::Value> {
    let config = proxy.config.get();
    // The rest of an upstream's URL may hold a key.
    let hosts = config.upstreams.iter().map(|(name, address)| (name, address.authority()));
    Json(serde_json::json!({
        "status": "ok",
        "version": env!("CARGO_PKG_VERSION"),
        "pid": std::process::id(),
        "home": proxy.home.data.to_string_lossy(),
        "mode_flag": config.mode_flag,
        "upstream_hosts": BTreeMap::from_iter(hosts),
    }))
}

/// Only for those who can read the home, since the flags may hold a key.
fn set_up(proxy: &Proxy, headers: HeaderMap) -> Result<Json<SetUp>, StatusCode> {
    let offered = headers.get(TOKEN_HEADER).ok_or(StatusCode::UNAUTHORIZED)?;
    if !Token::of_home(&proxy.home).is_ok_and(|token| token.is(offered.as_bytes())) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let overrides = proxy.config.overrides();
    let upstreams = overrides.upstreams.iter();
    let mut flags =
        Vec::from_iter(upstreams.map(|(name, url)| format!("--upstream={}={}", name.0, url.0)));
    flags.extend(overrides.mode.map(|mode| format!("--mode={mode}")));
    let egress = Egress::of_process().with_aws(&Variables::of_process());
    Ok(Json(SetUp { egress: egress.digest(), flags }))
}
