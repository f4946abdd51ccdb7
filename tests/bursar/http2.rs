//! One slow call harms no other, though all go to one HTTP/2 server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use h2::server::SendResponse;
use rustls::pki_types::PrivateKeyDer;

use crate::support::*;

/// A private CA's PEM, with a certificate for `localhost` and `llm.test`, and its key.
pub fn certificates() -> (String, rcgen::Certificate, rcgen::KeyPair) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let names =
        rcgen::CertificateParams::new(["localhost".to_owned(), "llm.test".to_owned()]).unwrap();
    (authority.pem(), names.signed_by(&key, &authority).unwrap(), key)
}

/// It takes two streams at a time on a connection.
pub struct Http2Server {
    pub port: u16,
    pub authority: String,
    _runtime: tokio::runtime::Runtime,
}

impl Http2Server {
    /// The handler gets the number of the request, counted over all connections.
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        handler: impl Fn(usize, http::HeaderMap, SendResponse<Bytes>) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::after_leaving_out(0, handler)
    }

    /// So many first connections get a GOAWAY that leaves their request out.
    fn after_leaving_out<F: Future<Output = ()> + Send + 'static>(
        connections: usize,
        handler: impl Fn(usize, http::HeaderMap, SendResponse<Bytes>) -> F + Send + Sync + 'static,
    ) -> Self {
        let (authority, certificate, key) = certificates();
        #[allow(deprecated)]
        let builder = rustls::ServerConfig::builder().with_no_client_auth();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let mut tls = builder.with_single_cert(vec![certificate.der().clone()], key).unwrap();
        tls.alpn_protocols = vec![b"h2".into()];
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new((handler, AtomicUsize::default()));
        runtime.spawn(async move {
            for number in 0.. {
                let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await else {
                    continue;
                };
                if number < connections {
                    tokio::spawn(leave_out(stream));
                    continue;
                }
                let shared = shared.clone();
                tokio::spawn(async move {
                    let handshake =
                        h2::server::Builder::new().max_concurrent_streams(2).handshake(stream);
                    let mut connection = handshake.await.unwrap();
                    while let Some(Ok((request, respond))) = connection.accept().await {
                        let (head, mut body) = request.into_parts();
                        let answering = shared.0(
                            shared.1.fetch_add(1, Ordering::SeqCst),
                            head.headers,
                            respond,
                        );
                        tokio::spawn(async move {
                            while body.data().await.is_some() {}
                            answering.await;
                        });
                    }
                });
            }
        });
        Self { port, authority, _runtime: runtime }
    }

    fn proxy(&self) -> Bursar {
        let mut bursar =
            Bursar::stopped(&format!("[upstreams]\nanthropic = 'https://localhost:{}'", self.port));
        bursar
            .environment
            .push(("SSL_CERT_FILE", bursar.write("ca.pem", &self.authority).display().to_string()));
        bursar.start();
        bursar
    }
}

async fn leave_out(mut stream: tokio_rustls::server::TlsStream<tokio::net::TcpStream>) {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    const SETTINGS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];
    const GOAWAY_BEFORE_ANY_STREAM: [u8; 17] = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    stream.write_all(&SETTINGS).await.unwrap();
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains("hello") {
        stream.read_buf(&mut seen).await.unwrap();
    }
    stream.write_all(&GOAWAY_BEFORE_ANY_STREAM).await.unwrap();
    drop(stream.read_to_end(&mut seen).await);
}

pub fn answer(respond: &mut SendResponse<Bytes>, events: String) -> Result<(), h2::Error> {
    let head = http::Response::builder().header("content-type", "text/event-stream").body(());
    respond.send_response(head.unwrap(), false)?.send_data(events.into(), true)
}

#[test]
fn calls_pass_both_a_client_that_stops_reading_and_the_servers_limit_on_streams() {
    let all_open = Arc::new(tokio::sync::Barrier::new(5));
    let server = Http2Server::new(move |_, headers, mut respond| {
        let all_open = all_open.clone();
        async move {
            if headers.contains_key("x-flood") {
                return answer(&mut respond, ": ping\n\n".repeat(5 << 20)).unwrap();
            }
            all_open.wait().await;
            answer(&mut respond, events("hi").concat()).unwrap();
        }
    });
    let bursar = server.proxy();
    let _stalled = bursar.begin(MESSAGES, &[("x-flood", "1")], &hello(SONNET)).head().unwrap();
    let others = [(); 5].map(|()| bursar.begin(MESSAGES, &[], &hello(SONNET)));
    assert!(
        others
            .map(|sent| sent.reply().unwrap().text())
            .iter()
            .all(|text| *text == events("hi").concat())
    );
}

#[test]
fn a_request_that_was_turned_away_goes_again_and_is_booked_once() {
    let server = Http2Server::after_leaving_out(2, |number, _, mut respond| async move {
        match number {
            0 | 2.. => respond.send_reset(h2::Reason::REFUSED_STREAM),
            1 => answer(&mut respond, events("hi").concat()).unwrap(),
        }
    });
    let bursar = server.proxy();
    assert_eq!([(); 2].map(|()| bursar.post(MESSAGES, &hello(SONNET)).status), [200, 502]);
    assert_eq!(bursar.column("cost_usd"), [0.006, 0.0]);
}

#[test]
fn a_request_that_may_have_been_served_is_not_sent_again() {
    let server = Http2Server::new(|number, _, mut respond| async move {
        match number {
            0 => respond.send_reset(h2::Reason::INTERNAL_ERROR),
            _ => answer(&mut respond, events("hi").concat()).unwrap(),
        }
    });
    let bursar = server.proxy();
    assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).status, 502);
    assert_eq!(bursar.column("ending"), ["cut_off"]);
}
