//! The one HTTP client: pooled, with HTTP/2, the system's certificates and its proxy variables.

use std::future::Future;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, Method, Request, Response, Uri, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector, proxy::Tunnel};
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tower_service::Service;

use crate::settings::Network;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter than servers' own limits, so that we seldom pick a connection that is about to close.
const POOL_IDLE: Duration = Duration::from_secs(50);
const MAX_FETCH_BYTES: usize = 64 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Pool<C> = legacy::Client<C, Full<Bytes>>;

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

pub struct Client {
    dialer: Dialer,
    extra_roots: RootCertStore,
    plain: Pool<Dialer>,
    /// Made when first needed, since reading the system's certificates would delay the start.
    secure: OnceLock<Pool<HttpsConnector<Dialer>>>,
}

impl Client {
    pub fn new(network: &Network) -> Result<Self> {
        let extra_roots = match &network.ca_file {
            Some(path) => read_roots(path)?,
            None => RootCertStore::empty(),
        };
        let mut direct = HttpConnector::new();
        direct.enforce_http(false);
        direct.set_nodelay(true);
        direct.set_keepalive(Some(Duration::from_secs(60)));
        direct.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let dialer = Dialer { direct, proxies: Arc::new(Matcher::from_env()) };
        Ok(Self { plain: pool(dialer.clone()), dialer, extra_roots, secure: OnceLock::new() })
    }

    pub fn send(&self, outgoing: Outgoing) -> ResponseFuture {
        let mut request = Request::new(Full::new(outgoing.body));
        *request.method_mut() = outgoing.method;
        *request.uri_mut() = outgoing.uri;
        *request.headers_mut() = outgoing.headers;
        match request.uri().scheme_str() {
            Some("https") => self.secure.get_or_init(|| self.secure_pool()).request(request),
            _ => self.plain.request(request),
        }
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
            let response: Response<Incoming> = self.send(outgoing).await?;
            let (head, body) = response.into_parts();
            match Limited::new(body, MAX_FETCH_BYTES).collect().await {
                Ok(body) => Ok((head, body.to_bytes())),
                Err(error) => bail!("{error}"),
            }
        };
        tokio::time::timeout(limit, exchange).await.context("the server did not answer in time")?
    }

    fn secure_pool(&self) -> Pool<HttpsConnector<Dialer>> {
        let mut roots = self.extra_roots.clone();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        // The alternative adds post-quantum key exchange, and minutes of C to every install.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        pool(
            HttpsConnectorBuilder::new()
                .with_tls_config(tls)
                .https_only()
                .enable_all_versions()
                .wrap_connector(self.dialer.clone()),
        )
    }
}

fn read_roots(path: &Path) -> Result<RootCertStore> {
    let found = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .with_context(|| format!("cannot read network.ca_file, {}", path.display()))?;
    let mut roots = RootCertStore::empty();
    let (added, _ignored) = roots.add_parsable_certificates(found);
    ensure!(
        added > 0,
        "network.ca_file, {}, holds no certificate; give a PEM file",
        path.display()
    );
    Ok(roots)
}

fn pool<C: Connect + Clone>(connector: C) -> Pool<C> {
    legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE)
        .pool_max_idle_per_host(32)
        .http2_adaptive_window(true)
        // Finds a connection that died while the machine slept.
        .http2_keep_alive_interval(Duration::from_secs(60))
        .build(connector)
}

/// Connects directly, or through the tunnel of the proxy that the environment names.
#[derive(Clone)]
struct Dialer {
    direct: HttpConnector,
    proxies: Arc<Matcher>,
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<tokio::net::TcpStream>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let is_plain = target.scheme_str() == Some("http");
        let is_local =
            is_plain && matches!(target.host(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let proxy = if is_local { None } else { self.proxies.intercept(&target) };
        let mut direct = self.direct.clone();
        Box::pin(async move {
            let Some(proxy) = proxy else { return Ok(direct.call(target).await?) };
            if proxy.uri().scheme_str() != Some("http") {
                return Err(
                    "only an http:// proxy can be used; change HTTPS_PROXY or ALL_PROXY".into()
                );
            }
            let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            // A tunnel takes a missing port to be 443.
            let target = match (target.host(), target.port()) {
                (Some(host), None) if is_plain => format!("http://{host}:80").parse()?,
                _ => target,
            };
            Ok(tokio::time::timeout(CONNECT_TIMEOUT, tunnel.call(target)).await??)
        })
    }
}
