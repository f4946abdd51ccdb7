//! The connections that are kept open. Each carries one call at a time, even over HTTP/2: calls that
//! shared one would share its flow control and its limit on streams, and a slow one would hold up the rest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::Connect};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;

use super::dialer::Dialer;
use super::tls::Trust;

/// Shorter than servers' own limits, so that we seldom pick a connection that is about to close.
const IDLE_LIMIT: Duration = Duration::from_secs(50);
const MAX_IDLE_PER_HOST: usize = 32;

pub type Pool<C> = legacy::Client<C, Full<Bytes>>;
/// It serves one call at a time, and so holds one connection, which it opens again when it must.
type SecurePool = Pool<HttpsConnector<Dialer>>;
type IdleByHost = Arc<Mutex<HashMap<String, Vec<SecurePool>>>>;

pub fn pool<C: Connect + Clone>(connector: C) -> Pool<C> {
    legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_LIMIT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        // Finds a connection that died while the machine slept.
        .http2_keep_alive_interval(Duration::from_secs(60))
        .build(connector)
}

pub struct SecureConnections {
    dialer: Dialer,
    trust: Arc<Trust>,
    idle: IdleByHost,
}

impl SecureConnections {
    pub fn new(dialer: Dialer, trust: Arc<Trust>) -> Self {
        Self { dialer, trust, idle: IdleByHost::default() }
    }

    /// In a box, since it is large and moves with its answer.
    pub fn borrow(&self, target: &Uri) -> Box<BorrowedConnection> {
        let host = target.authority().map(ToString::to_string).unwrap_or_default();
        let latest = self.idle.lock().get_mut(&host).and_then(Vec::pop);
        let pool = latest.unwrap_or_else(|| self.new_pool());
        Box::new(BorrowedConnection { pool, host, idle: self.idle.clone() })
    }

    fn new_pool(&self) -> SecurePool {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(self.trust.config())
            .https_only()
            .enable_all_versions()
            .wrap_connector(self.dialer.clone());
        pool(connector)
    }
}

/// It is free for the next call once it is dropped.
pub struct BorrowedConnection {
    pub pool: SecurePool,
    host: String,
    idle: IdleByHost,
}

impl Drop for BorrowedConnection {
    fn drop(&mut self) {
        let mut idle = self.idle.lock();
        let of_host = idle.entry(std::mem::take(&mut self.host)).or_default();
        if of_host.len() < MAX_IDLE_PER_HOST {
            of_host.push(self.pool.clone());
        }
    }
}
