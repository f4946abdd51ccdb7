//! The one HTTP client.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, Method, Request, Response, Uri, header};
use http_body_util::{BodyExt, Full, Limited};
pub use hyper_util::client::legacy::Error as SendError;

use super::connections::{Pool, SecureConnections, pool};
use super::dialer::{Dialer, is_plain};
use super::tls::Trust;
use super::upstream_body::UpstreamBody;
use crate::settings::Network;

const MAX_FETCH_BYTES: usize = 64 << 20;
/// How often a request goes again that its server has turned away unread.
const MAX_RESENDS: usize = 3;

/// A request to send. It may hold credentials, and so has no `Debug`.
#[derive(Clone, Default)]
pub struct Outgoing {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Outgoing {
    pub fn json(uri: Uri, body: &serde_json::Value) -> Self {
        let headers = HeaderMap::from_iter([(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static("application/json"),
        )]);
        Self { method: Method::POST, uri, headers, body: body.to_string().into() }
    }

    /// Replaces the path and the query, if the new ones are valid.
    pub fn set_path(&mut self, path_and_query: &str) {
        let Ok(path_and_query) = path_and_query.parse() else { return };
        let mut parts = self.uri.clone().into_parts();
        parts.path_and_query = Some(path_and_query);
        if let Ok(uri) = Uri::from_parts(parts) {
            self.uri = uri;
        }
    }

    /// Replaces the body with one that is not compressed.
    pub fn set_body(&mut self, body: Bytes) {
        self.headers.remove(header::CONTENT_ENCODING);
        self.headers.insert(header::CONTENT_LENGTH, body.len().into());
        self.body = body;
    }
}

impl From<Outgoing> for Request<Full<Bytes>> {
    fn from(outgoing: Outgoing) -> Self {
        let mut request = Request::new(Full::new(outgoing.body));
        *request.method_mut() = outgoing.method;
        *request.uri_mut() = outgoing.uri;
        *request.headers_mut() = outgoing.headers;
        request
    }
}

pub struct Client {
    dialer: Dialer,
    plain: Pool<Dialer>,
    secure: SecureConnections,
}

impl Client {
    pub fn new(network: &Network) -> Result<Self> {
        let trust = Arc::new(Trust::new(network)?);
        let dialer = Dialer::new(trust.clone());
        let secure = SecureConnections::new(dialer.clone(), trust);
        Ok(Self { plain: pool(dialer.clone()), dialer, secure })
    }

    pub async fn send(&self, mut outgoing: Outgoing) -> Result<Response<UpstreamBody>, SendError> {
        if !is_plain(&outgoing.uri) {
            return self.send_securely(outgoing).await;
        }
        if let Some(password) = self.dialer.password_for(&outgoing.uri) {
            outgoing.headers.insert(header::PROXY_AUTHORIZATION, password);
        }
        let response = self.plain.request(outgoing.into()).await?;
        Ok(response.map(|body| UpstreamBody::new(body, None)))
    }

    async fn send_securely(&self, outgoing: Outgoing) -> Result<Response<UpstreamBody>, SendError> {
        let connection = self.secure.borrow(&outgoing.uri);
        let mut resends = 0;
        let response = loop {
            match connection.pool.request(outgoing.clone().into()).await {
                Err(error) if was_turned_away(&error) && resends < MAX_RESENDS => resends += 1,
                outcome => break outcome?,
            }
        };
        Ok(response.map(|body| UpstreamBody::new(body, Some(connection))))
    }

    /// Sends a request, and returns the body of a successful answer.
    pub async fn fetch(&self, outgoing: Outgoing, limit: Duration) -> Result<Bytes> {
        let (Parts { status, .. }, body) = self.exchange(outgoing, limit).await?;
        ensure!(status.is_success(), "the server answered {status}");
        Ok(body)
    }

    /// Sends a request, and returns its whole answer.
    pub async fn exchange(&self, outgoing: Outgoing, limit: Duration) -> Result<(Parts, Bytes)> {
        let exchange = async {
            let (head, body) = self.send(outgoing).await?.into_parts();
            match Limited::new(body, MAX_FETCH_BYTES).collect().await {
                Ok(body) => Ok((head, body.to_bytes())),
                Err(error) => bail!("{error}"),
            }
        };
        tokio::time::timeout(limit, exchange).await.context("the server did not answer in time")?
    }
}

/// Whether the request is known not to have been served, and so costs nothing.
pub fn was_never_served(error: &SendError) -> bool {
    error.is_connect() || was_turned_away(error)
}

/// An HTTP/2 server says so by refusing the stream, or by a graceful GOAWAY that leaves it out.
fn was_turned_away(error: &SendError) -> bool {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let Some(cause) = causes.find_map(|cause| cause.downcast_ref::<h2::Error>()) else {
        return false;
    };
    let is_left_out = cause.is_go_away() && cause.reason() == Some(h2::Reason::NO_ERROR);
    let is_refused = cause.is_reset() && cause.reason() == Some(h2::Reason::REFUSED_STREAM);
    cause.is_remote() && (is_left_out || is_refused)
}
