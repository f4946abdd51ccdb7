//! Connects to a server: directly, or through the company's proxy that the environment names.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{HeaderValue, Uri};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// This machine, and the addresses from which a cloud hands a machine its credentials.
const NEVER_PROXIED: [&str; 6] =
    ["127.0.0.1", "localhost", "[::1]", "169.254.169.254", "169.254.170.2", "169.254.170.23"];

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Transport = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Debug, thiserror::Error)]
#[error("the company's proxy at {place} did not connect it ({cause})")]
pub struct ProxyFailure {
    place: String,
    cause: String,
}

#[derive(Clone)]
pub struct Dialer {
    direct: HttpConnector,
    proxies: Arc<Matcher>,
    trust: Arc<Trust>,
}

impl Dialer {
    pub fn new(trust: Arc<Trust>) -> Self {
        let mut direct = HttpConnector::new();
        direct.enforce_http(false);
        direct.set_nodelay(true);
        direct.set_keepalive(Some(Duration::from_secs(60)));
        direct.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Self { direct, proxies: Arc::new(Matcher::from_env()), trust }
    }

    /// A plain request goes through no tunnel, and so must carry the proxy's password itself.
    pub fn password_for(&self, plain_target: &Uri) -> Option<HeaderValue> {
        self.proxy_for(plain_target)?.basic_auth().cloned()
    }

    fn proxy_for(&self, target: &Uri) -> Option<Intercept> {
        let is_local = is_plain(target) && NEVER_PROXIED.contains(&target.host()?);
        if is_local { None } else { self.proxies.intercept(target) }
    }

    async fn connect(mut self, target: Uri) -> Result<Stream, Failure> {
        let Some(proxy) = self.proxy_for(&target) else {
            return Ok(Stream::to_server(self.direct.call(target).await?.into()));
        };
        let place = proxy.uri().authority().map(ToString::to_string).unwrap_or_default();
        let connected = match proxy.uri().scheme_str() {
            Some("http" | "https") => self.through_http_proxy(proxy, target).await,
            Some("socks5" | "socks5h") => self.through_socks(proxy, target).await,
            _ => Err("its URL must start with http, https or socks5".into()),
        };
        connected.map_err(|error| {
            let cause = anyhow::Error::from_boxed(error).root_cause().to_string();
            ProxyFailure { place, cause }.into()
        })
    }

    async fn through_http_proxy(self, proxy: Intercept, target: Uri) -> Result<Stream, Failure> {
        let mut to_proxy = HttpsConnector::from((self.direct, self.trust.config()));
        // Many proxies open a tunnel to port 443 alone.
        if is_plain(&target) {
            let transport = to_proxy.call(proxy.uri().clone()).await?;
            return Ok(Stream { transport, ends_at_proxy: true });
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(password) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(password.clone());
        }
        Ok(Stream::to_server(tunnel.call(target).await?))
    }

    async fn through_socks(self, proxy: Intercept, target: Uri) -> Result<Stream, Failure> {
        let mut socks = SocksV5::new(proxy.uri().clone(), self.direct);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        // It takes a missing port to be 443.
        let target = match (target.host(), target.port()) {
            (Some(host), None) if is_plain(&target) => format!("http://{host}:80").parse()?,
            _ => target,
        };
        Ok(Stream::to_server(socks.call(target).await?.into()))
    }
}

pub fn is_plain(target: &Uri) -> bool {
    target.scheme_str() != Some("https")
}

impl Service<Uri> for Dialer {
    type Response = Stream;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.clone().connect(target));
        Box::pin(async move { connecting.await? })
    }
}

pub struct Stream {
    transport: Transport,
    /// Each request on it must name its whole URL.
    ends_at_proxy: bool,
}

impl Stream {
    fn to_server(transport: Transport) -> Self {
        Self { transport, ends_at_proxy: false }
    }

    fn transport(self: Pin<&mut Self>) -> Pin<&mut Transport> {
        Pin::new(&mut self.get_mut().transport)
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.ends_at_proxy)
    }
}

impl Read for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        self.transport().poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.transport().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.transport().poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.transport.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.transport().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.transport().poll_shutdown(context)
    }
}
