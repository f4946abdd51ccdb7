//! The user's machine: its certificates and proxies, its other programs, and its secrets.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::http2::{Http2Server, answer};
use crate::scripts::{CALL, agent};
use crate::support::*;

/// An HTTP/2 server behind a private CA that answers every call alike.
fn private_server() -> Http2Server {
    Http2Server::new(|_, _, mut respond| async move {
        drop(answer(&mut respond, events("hi").concat()))
    })
}

/// A company proxy that tunnels to that port alone, and notes the head of each request.
fn tunnel_to(target: u16) -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, heads) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (port, noted) = (listener.local_addr().unwrap().port(), heads.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            noted.lock().push(
                BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect(),
            );
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", target)).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (port, heads)
}

#[test]
fn a_company_ca_and_proxy_carry_pooled_http_2() {
    let server = private_server();
    let (port, authority) = (server.port, &server.authority);
    let (proxy, tunnels) = tunnel_to(port);
    let upstream = format!("[upstreams]\nanthropic = \"https://localhost:{port}\"\n");
    let mut bursar = Bursar::stopped(&upstream);
    bursar.start();
    assert_has(&bursar.post(MESSAGES, &hello(SONNET)).text(), "network.ca_file");

    let pem = bursar.write("ca.pem", authority).display().to_string();
    bursar.configure(&format!("{upstream}[network]\nca_file = \"{pem}\""));
    bursar.environment.push(("HTTPS_PROXY", format!("http://user:pass@127.0.0.1:{proxy}")));
    bursar.restart();
    (0..3).for_each(|_| {
        assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).text(), events("hi").concat())
    });
    assert_eq!(tunnels.lock().len(), 1);
    assert!(tunnels.lock()[0].starts_with(&format!("CONNECT localhost:{port}")));
    assert_has(&tunnels.lock()[0], "Basic dXNlcjpwYXNz");

    bursar.configure(&upstream);
    bursar.environment.extend([("NO_PROXY", "localhost".into()), ("SSL_CERT_FILE", pem)]);
    bursar.restart();
    assert_eq!((bursar.post(MESSAGES, &hello(SONNET)).status, tunnels.lock().len()), (200, 1));
}

#[test]
fn each_run_has_the_company_proxy_and_ca_that_its_agent_would_use() {
    let server = private_server();
    let (proxy, tunnels) = tunnel_to(server.port);
    let (vendor, company) = (Mock::plain(), Mock::plain());
    let bursar = Bursar::before(&vendor, "");
    let claude = agent(&bursar, "claude", &format!("[ -z \"$PROBE\" ] || exit; {CALL}"));
    let run = |variables: Value| {
        bursar.write(".claude/settings.json", &json!({"env": variables}).to_string());
        assert_has(&bursar.run(&["run", "--port", &bursar.port.to_string(), "--", &claude]), "200");
    };
    let via = company.url().replace("//", "//user:CANARY@");
    run(
        json!({"ANTHROPIC_BASE_URL": "http://llm.test", "HTTPS_PROXY": "http://127.0.0.1:1", "https_proxy": via}),
    );
    assert_eq!(company.last().line, "POST http://llm.test/v1/messages");
    assert_eq!(company.last().header("proxy-authorization"), Some("Basic dXNlcjpDQU5BUlk="));

    run(json!({
        "ANTHROPIC_BASE_URL": "https://llm.test",
        "HTTPS_PROXY": format!("http://127.0.0.1:{proxy}"),
        "NODE_EXTRA_CA_CERTS": bursar.write("ca.pem", &server.authority),
    }));
    let mut down = bursar.command();
    down.args([
        "run",
        "--port",
        &bursar.port.to_string(),
        "--",
        "bash",
        "-c",
        &CALL.replace("sed -n 1p", "cat"),
    ]);
    down.envs([
        ("ANTHROPIC_BASE_URL", "http://llm.test"),
        ("HTTP_PROXY", "http://user:CANARY@127.0.0.1:1"),
    ]);
    assert_has(
        &said(&down.output().unwrap()),
        "the company's proxy at 127.0.0.1:1 did not connect",
    );
    // The running proxy's flags still count.
    run(json!({"HTTP_PROXY": via}));
    run(json!({}));
    assert_eq!(
        (tunnels.lock().len(), company.count(), vendor.count(), bursar.calls().len()),
        (1, 1, 2, 5)
    );
    for path in files(bursar.home()) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains("CANARY")
        );
    }
}

#[test]
fn foreign_hosts_and_origins_are_refused_on_every_route() {
    let (mock, other) = (Mock::plain(), Mock::plain());
    let bursar = Bursar::before(&mock, "");
    let foreign = [
        ("host", "evil.example"),
        ("host", "localhost.evil.example"),
        ("host", "127.0.0.1.evil.example:80"),
        ("host", "evil.example@localhost:1"),
        ("host", ""),
        ("origin", "http://evil.example"),
        ("origin", "http://localhost.evil.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
    ];
    for line in [
        "GET /",
        "GET /metrics",
        "GET /_bursar/health",
        "POST /_bursar/tick",
        "GET /_bursar/data/overview",
        "POST /anthropic/v1/messages",
        "OPTIONS /openai/x",
    ] {
        for header in foreign {
            let reply = bursar.request(line, &[header], b"");
            assert_eq!(
                (reply.status, reply.header("access-control-allow-origin")),
                (403, None),
                "{line} {header:?}"
            );
        }
    }
    assert_eq!(
        bursar.request("GET /openai/v1/models", &[("sec-fetch-site", "cross-site")], b"").status,
        403
    );
    assert_eq!(
        bursar
            .request(
                "GET /_bursar/health",
                &[("host", "LOCALHOST:9"), ("origin", "http://localhost:9")],
                b""
            )
            .status,
        200
    );
    assert_eq!(mock.count(), 0);

    let (url, address) = (other.url(), other.url().replace("http://", ""));
    for line in [
        format!("GET {url}/anthropic/x"),
        format!("GET /anthropic@{address}/x"),
        format!("GET /anthropic//{address}/x"),
        format!("GET /{url}/x"),
    ] {
        bursar.request(&line, &[("x-upstream", &url), ("x-forwarded-host", &address)], b"");
    }
    assert_eq!((other.count(), mock.count()), (0, 2));
}

#[test]
fn keys_are_never_stored_and_output_is_private_until_purged() {
    let mock = Mock::new(|request, answer| match request.line.contains("fail") {
        true => answer.hang_up(),
        false => answer.json(
            if request.line.contains("deny") { 401 } else { 200 },
            &message(SONNET, json!({"input_tokens": 9, "output_tokens": 9})),
        ),
    });
    let bursar = Bursar::before(&mock, "");
    let headers = [
        ("x-api-key", "CANARY"),
        ("authorization", "Bearer CANARY"),
        ("x-goog-api-key", "CANARY"),
        ("cookie", "CANARY"),
    ];
    let body = Talk::caching(SONNET)
        .shell("TOKEN=CANARY make --key CANARY", &log("private-output", 900))
        .body();
    for path in [
        "/anthropic/fail/v1/messages",
        "/anthropic/deny/v1/messages",
        MESSAGES,
        "/nowhere",
        "/gemini/fail",
    ] {
        assert!(
            !bursar
                .post_with(&format!("{path}?key=CANARY"), &headers, &body)
                .text()
                .contains("CANARY")
        );
    }
    assert_eq!(mock.last().line, "POST /fail?key=CANARY");
    bursar.tick();
    let holders = |words: &str| {
        files(bursar.home())
            .into_iter()
            .filter(|path| {
                String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(words)
            })
            .count()
    };
    assert_eq!((holders("CANARY"), holders("private-output")), (0, 1));
    for path in files(bursar.home())
        .iter()
        .filter(|path| !path.ends_with("log") && !path.ends_with("config.toml"))
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    bursar.run(&["purge"]);
    assert_eq!(holders("private-output"), 0);
    assert_has(&bursar.run(&["purge", "--all"]), "Removed the edits of 1 conversation");
    assert_eq!(bursar.total()["requests"], 4);
}
