//! What we do not edit goes up, and comes back, as it was.

use crate::support::*;

#[test]
fn unknown_headers_fields_and_blocks_arrive() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut body = Talk::caching(SONNET).shell("make", &log("a", 900)).body();
    body["novel"] = json!({"deep": [1, null]});
    body["system"][0]["cache_control"]["scope"] = "global".into();
    body["messages"][0]["content"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "hologram", "beam": "x"}));
    let headers = [
        ("anthropic-beta", "novel-2027,other"),
        ("x-novel", "1"),
        ("connection", "x-hop"),
        ("x-hop", "1"),
        ("authorization", "Bearer b"),
    ];
    bursar.post_with(&format!("{MESSAGES}?beta=true"), &headers, &body);

    let (request, mut sent) = (mock.last(), mock.last().json());
    assert_eq!(request.line, "POST /v1/messages?beta=true");
    let kept = ["anthropic-beta", "x-novel", "x-hop", "authorization", "x-api-key"]
        .map(|name| request.header(name));
    assert_eq!(
        kept,
        [Some("novel-2027,other"), Some("1"), None, Some("Bearer b"), Some("made-up-key")]
    );
    assert_eq!(request.header("host"), Some(&mock.url()[7..]));
    assert_ne!(sent, body);
    sent["messages"][2]["content"][0]["content"] = log("a", 900).into();
    assert_eq!(sent, body);
}

/// A request whose one tool result is that JSON string, among things that a JSON library would change.
fn odd_request(result: &str) -> (String, String, String) {
    let before = r#"{ "model":"claude-sonnet-4-6", "max_tokens":1e3,"tools":[{"name":"Bash","input_schema":{"z":1,"a":2}}],
        "messages":[{"role":"user","content":"caf\u00e9 \/"},{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"Bash",
        "input":{"command":"make","n":1234567890123456789012345,"x":1.10}}]},
        {"role":"user","content":[{"type":"tool_result","tool_use_id":"t","cache_control":{"type":"ephemeral"},"content":"#;
    let after = "} ] } ]\r\n}";
    (before.into(), format!("{before}{result}{after}"), after.into())
}

#[test]
fn bytes_outside_an_edit_stay_as_they_are() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let (before, body, after) = odd_request(&json!(log("a", 900)).to_string());
    bursar.request(&format!("POST {MESSAGES}"), &[], body.as_bytes());
    let sent = mock.last().text();
    assert!(
        sent.starts_with(&before) && sent.ends_with(&after) && sent.len() < body.len() / 4,
        "{sent}"
    );
}

#[test]
fn a_lone_surrogate_or_broken_json_is_forwarded_metered_and_budgeted() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let post = |body: &str| {
        bursar.request(&format!("POST /p/shop{MESSAGES}"), &[], body.as_bytes()).status
    };
    let (short, broken) =
        (odd_request(r#""cut \ud83d""#).1, r#"{"model":"claude-sonnet-4-6","messages":[{"#);
    for body in [&short, broken, &"[".repeat(200_000)] {
        assert_eq!((post(body), mock.last().text().as_str()), (200, body));
    }
    assert_eq!(
        post(&odd_request(&format!("\"{}\\ud83d\"", log("a", 900).replace('\n', "\\n"))).1),
        200
    );
    assert_has(&mock.last().text(), "lines left out");
    assert_usd(&bursar.total()["cost_usd"], 0.024);
    bursar.run(&["budget", "set", "shop", "0.01"]);
    assert_eq!([post(&short), post(broken)], [400, 400]);
}

#[test]
fn large_bodies_and_unknown_paths_pass_and_websockets_get_426() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let large = Talk::caching(SONNET).read("big.txt", &"word ".repeat(1 << 20)).body();
    assert_eq!((bursar.post(MESSAGES, &large).status, mock.last().json()), (200, large));

    assert_eq!(
        bursar.request("PUT /p/x/s/y/openai/v9/new%20thing?a=1&b=%2F", &[], b"\xff\x00").json(),
        json!({"ok": true})
    );
    assert_eq!(
        (mock.last().line.as_str(), mock.last().body),
        ("PUT /v9/new%20thing?a=1&b=%2F", vec![255, 0])
    );
    let upgrade = bursar.request(
        "GET /openai/v1/responses",
        &[("connection", "Upgrade"), ("upgrade", "websocket")],
        b"",
    );
    assert_eq!((upgrade.status, mock.count()), (426, 2));
    assert_eq!(bursar.column("purpose"), ["agent", "free"]);
    assert_eq!(bursar.total()["requests"], 1);
    assert_has(&bursar.post("/v1/messages", &hello(SONNET)).text(), "/anthropic");
}

#[test]
fn errors_pass_unchanged_and_cost_nothing() {
    let body = br#"{"type":"error", "error":{"message":"prompt is too long: 210000 tokens > 200000; cache_control"}}"#;
    let mock = Mock::new(move |request, answer| {
        answer.whole(
            request.line.rsplit('?').next().unwrap().parse().unwrap(),
            &[("retry-after", "17"), ("request-id", "r1")],
            body,
        )
    });
    let bursar = Bursar::before(&mock, "");
    for status in [400, 429, 529] {
        let reply = bursar
            .post(&format!("{MESSAGES}?{status}"), &Talk::new(Dialect::Anthropic, "go").body());
        assert_eq!(
            (
                reply.status,
                reply.header("retry-after"),
                reply.header("request-id"),
                &reply.body[..]
            ),
            (status, Some("17"), Some("r1"), &body[..])
        );
    }
    assert_eq!((bursar.column("ending"), mock.count()), (vec![json!("error"); 3], 3));
    assert_usd(&bursar.total()["cost_usd"], 0.0);
}

#[test]
fn history_that_the_provider_holds_is_metered_and_not_edited() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    for (dialect, key, value) in [
        (Dialect::Responses, "previous_response_id", json!("resp_1")),
        (Dialect::Anthropic, "thread", json!({"type": "continue"})),
    ] {
        let mut body = Talk::new(dialect, "go").shell("make", &log("a", 900)).body();
        body[key] = value;
        bursar.post(dialect.path(), &body);
        assert_eq!(mock.last().json(), body);
    }
    assert_eq!(bursar.column("input_tokens"), [1000, 1000]);
}

#[test]
fn a_signed_request_is_never_edited() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let body = Talk::new(Dialect::Anthropic, "go").shell("make", &log("a", 900)).body();
    bursar.post_with(MESSAGES, &[("authorization", "AWS4-HMAC-SHA256 Credential=x")], &body);
    assert_eq!(mock.last().json(), body);
}

#[test]
fn a_dead_upstream_gives_a_clear_error_and_a_free_row() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut bursar = Bursar::stopped(&format!("[upstreams]\ngateway = \"http://{closed}/llm\""));
    bursar.start();
    let reply = bursar.post("/gateway/v1/chat/completions", &hello("gpt-5.5"));
    assert_eq!(reply.status, 502);
    assert_has(reply.json()["error"]["message"].as_str().unwrap(), "no answer from gateway");
    assert_eq!(
        (bursar.column("ending"), bursar.column("cost_usd")),
        (vec![json!("error")], vec![json!(0.0)])
    );
}
