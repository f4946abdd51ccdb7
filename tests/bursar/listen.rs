//! `bursar serve --listen`, with its token and TLS.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::http2::certificates;
use crate::support::*;

fn listening(mock: &Mock, flags: &[&str]) -> (Bursar, String) {
    let mut bursar = Bursar::stopped(&format!("[upstreams]\nanthropic = '{}'", mock.url()));
    bursar.arguments =
        ["--listen=0.0.0.0"].iter().chain(flags).map(|flag| flag.to_string()).collect();
    bursar.start();
    let token = std::fs::read_to_string(bursar.home().join("token")).unwrap();
    (bursar, token.trim().to_owned())
}

#[test]
fn beyond_loopback_every_route_demands_the_token_and_no_upstream_gets_it() {
    let mock = Mock::plain();
    let (bursar, token) = listening(&mock, &[]);
    let near = format!("{}x", &token[1..]);
    for route in [
        "GET /",
        "GET /metrics",
        "GET /_bursar/health",
        "GET /_bursar/web/app.js",
        "GET /_bursar/data/overview",
        "POST /_bursar/tick",
        "POST /anthropic/v1/messages",
        "GET /nowhere",
    ] {
        let with_path = |token: &str| route.replacen(" /", &format!(" /_token/{token}/"), 1);
        for line in [route.to_owned(), with_path(""), with_path(&near), with_path(&token[..16])] {
            assert_eq!(
                bursar.request(&line, &[("x-bursar-token", &near)], b"").status,
                401,
                "{line}"
            );
        }
    }
    assert_eq!(mock.count(), 0);

    let named = ("host", "host.docker.internal:2877");
    assert_eq!(
        bursar
            .post_with(
                &format!("/_token/{token}/p/shop{MESSAGES}?beta=true"),
                &[named],
                &hello(SONNET)
            )
            .status,
        200
    );
    assert_eq!(mock.last().line, "POST /v1/messages?beta=true");
    let cookie = format!("bursar_token={token}");
    assert_eq!(
        bursar
            .post_with(MESSAGES, &[("x-bursar-token", &token), ("cookie", &cookie)], &hello(SONNET))
            .status,
        200
    );
    assert!(!format!("{:?}{}", mock.last().headers, bursar.log()).contains(&token));
    assert_eq!(
        bursar
            .request("GET /metrics", &[("authorization", &format!("Bearer {token}"))], b"")
            .status,
        200
    );
}

#[test]
fn a_browser_trades_the_token_for_a_cookie_that_opens_only_the_dashboard() {
    let (bursar, token) = listening(&Mock::plain(), &[]);
    let signed_in = bursar.request(&format!("GET /_token/{token}/"), &[], b"");
    assert_eq!((signed_in.status, signed_in.header("location")), (303, Some("/")));
    let (cookie, limits) = signed_in.header("set-cookie").unwrap().split_once(';').unwrap();
    assert_has(limits, "HttpOnly");
    let status = |line: &str, origin: &str| {
        bursar
            .request(
                line,
                &[("host", "box:1"), ("cookie", &format!("a=1; {cookie}")), ("origin", origin)],
                b"",
            )
            .status
    };
    assert_eq!(status("GET /_bursar/data/overview", "http://box:1"), 200);
    assert_eq!(status("GET /_bursar/data/overview", "http://box:2"), 403);
    assert_eq!(status("POST /anthropic/v1/messages", "http://box:1"), 401);
}

#[test]
fn tls_is_served_from_the_users_certificate() {
    let (authority, certificate, key) = certificates();
    let files = Bursar::stopped("");
    let certificate = format!(
        "--tls-cert={}",
        files.write("cert.pem", &format!("\u{feff}{}", certificate.pem())).display()
    );
    let key = format!("--tls-key={}", files.write("key.pem", &key.serialize_pem()).display());
    let (bursar, token) = listening(&Mock::plain(), &[&certificate, &key]);

    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.as_bytes()).unwrap()).unwrap();
    #[allow(deprecated)]
    let config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let client = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
    let socket = std::net::TcpStream::connect(("127.0.0.1", bursar.port)).unwrap();
    let mut stream = rustls::StreamOwned::new(client.unwrap(), socket);
    write!(stream, "GET /_token/{token} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
        .unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert_has(&answer, "; Secure");

    let other = format!(
        "--tls-key={}",
        files.write("other.pem", &certificates().2.serialize_pem()).display()
    );
    assert_has(
        &files.fails(&["serve", "--port=0", &certificate, &other]),
        "check that --tls-key is its key",
    );
}

#[test]
fn a_wrong_address_or_a_weak_token_is_refused_with_its_remedy() {
    let mut bursar = Bursar::stopped("");
    assert_has(&bursar.fails(&["serve", "--listen", "my-laptop"]), "give an IP address");
    bursar.environment.push(("BURSAR_TOKEN", "secret".into()));
    assert_has(&bursar.fails(&["serve", "--listen", "0.0.0.0:0"]), "16 or more letters");
}
