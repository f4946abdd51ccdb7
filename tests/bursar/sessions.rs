//! Whose call is whose.

use crate::support::*;

fn repository(bursar: &Bursar, name: &str) -> String {
    bursar.write(&format!("{name}/.git/HEAD"), "");
    bursar.write(&format!("{name}/src/a"), "").parent().unwrap().display().to_string()
}

fn callers(bursar: &Bursar) -> Vec<String> {
    bursar
        .calls()
        .iter()
        .map(|call| {
            ["agent", "project", "session", "subagent"]
                .map(|part| call[part].as_str().unwrap())
                .join("|")
        })
        .collect()
}

#[test]
fn each_agent_is_known_by_its_own_headers_and_words() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let folder = repository(&bursar, "shop");
    let send = |dialect: Dialect, opening: String, headers: &[(&'static str, &'static str)]| {
        Talk { session: None, headers: headers.into(), ..Talk::new(dialect, &opening) }
            .send(&bursar, &mock);
        bursar.tick();
    };
    let claude = [
        ("user-agent", "claude-cli/2.1"),
        ("x-claude-code-session-id", "c1"),
        ("x-claude-code-agent-id", "a7"),
    ];
    send(
        Dialect::Anthropic,
        format!("# Environment\n - Primary working directory: {folder}\n"),
        &claude[..2],
    );
    send(Dialect::Anthropic, "A task without a folder.".into(), &claude);
    let codex = [
        ("originator", "codex_exec"),
        ("session-id", "x1"),
        ("thread-id", "t2"),
        ("x-codex-parent-thread-id", "x1"),
    ];
    send(Dialect::Responses, format!("<environment_context>\n<cwd>{folder}</cwd>"), &codex[..3]);
    send(Dialect::Responses, format!("<cwd>{folder}</cwd> help"), &codex);
    send(
        Dialect::Chat,
        format!("<env>\n  Working directory: {folder}\n"),
        &[("x-opencode-session-id", "o2"), ("x-parent-session-id", "o1")],
    );
    send(
        Dialect::Gemini,
        format!("- **Workspace Directories:**\n  - {folder}\n"),
        &[("user-agent", "GeminiCLI/0.72")],
    );
    bursar.post_with(&format!("/p/my%20own/s/named{MESSAGES}"), &claude[..2], &hello(SONNET));

    let found = callers(&bursar);
    assert_eq!(
        found[..5],
        [
            "claude-code|shop|c1|",
            "claude-code|shop|c1|a7",
            "codex|shop|x1|",
            "codex|shop|x1|t2",
            "opencode|shop|o1|o2"
        ]
    );
    assert!(found[5].starts_with("gemini-cli|shop|"), "{found:?}");
    assert_eq!(found[6], "claude-code|my own|named|");
    let sessions = bursar.json(&["report", "--by", "session", "--session", "c1"]);
    assert_eq!(
        (&sessions["rows"][0]["requests"], &sessions["rows"][0]["subagents"][0]["key"]),
        (&json!(2), &json!("a7"))
    );
}

#[test]
fn any_other_client_is_followed_by_its_conversation() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talks = ["one", "two"].map(|task| {
        let mut talk = Talk { session: None, ..Talk::new(Dialect::Chat, "An example request.") };
        talk.chat("An example answer.", task);
        talk
    });
    for round in 0..3 {
        for (number, talk) in talks.iter_mut().enumerate() {
            talk.send(&bursar, &mock);
            talk.chat(&format!("Answer {round} for {number}."), "More.");
        }
    }
    let sessions = bursar.column("session");
    assert!(sessions[0] != sessions[1] && sessions[2..] == sessions[..4], "{sessions:?}");
}

#[test]
fn nothing_crosses_between_projects_or_to_a_sub_agent() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut first = Talk { prefix: "/p/one".into(), ..Talk::caching(SONNET) };
    assert_ne!(first.shell("make", &log("a", 900)).send(&bursar, &mock), first.own());
    first.read("a.rs", "short");

    // The same opening and output reach Bursar from elsewhere, where they went up whole.
    let mut second = Talk { prefix: "/p/two".into(), ..Talk::caching(SONNET) };
    second.shell("make all", &log("a", 900)).read("a.rs", "short");
    assert_eq!(second.send(&bursar, &mock), second.own());
    let mut helper = Talk {
        prefix: "/p/one".into(),
        session: first.session.clone(),
        headers: vec![("x-claude-code-agent-id", "a1")],
        ..Talk::caching(SONNET)
    };
    assert_eq!(
        helper.shell("make test", &log("a", 900)).read("b.rs", "short").send(&bursar, &mock),
        helper.own()
    );
    assert_ne!(first.send(&bursar, &mock), first.own());

    assert_eq!(bursar.column("project"), ["one", "two", "one", "one"]);
    assert_usd(&bursar.json(&["report", "--project", "two"])["total"]["cost_usd"], 0.006);
}

#[test]
fn a_conversation_keeps_its_edits_from_one_proxy_to_another_and_back() {
    let mock = Mock::plain();
    let first = Bursar::before(&mock, "");
    let proxies = [first.second(), first];
    let (mut talk, mut before) = (Talk::caching(SONNET), Vec::new());
    for step in 0..6 {
        let sent = talk
            .shell(&format!("make {step}"), &log(&step.to_string(), 300))
            .send(&proxies[step % 2], &mock);
        assert_eq!(sent[..before.len()], before);
        before = sent;
    }
}

#[test]
fn a_side_request_that_quotes_the_conversation_is_no_cache_miss() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let mut talk = Talk::caching(SONNET);
    for round in 0..3 {
        let routing = Talk {
            tools: Vec::new(),
            system: "Pick a model.".into(),
            model: "claude-haiku-4-5".into(),
            ..talk.clone()
        };
        routing.send(&bursar, &provider.mock);
        talk.send(&bursar, &provider.mock);
        talk.chat(&format!("Answer {round}."), "More.");
    }
    assert_eq!(bursar.json(&["report"])["misses"], json!([]));
}

#[test]
fn a_title_is_the_first_prompt_without_secrets_until_the_agent_makes_its_own() {
    let mock = Mock::new(|_, answer| {
        let mut reply = message(SONNET, json!({"input_tokens": 9, "output_tokens": 9}));
        reply["content"][0]["text"] = json!(r#"{"title": "Rotate the token"}"#);
        answer.json(200, &reply);
    });
    let bursar = Bursar::before(&mock, "");
    let ask = |system: &str, tools: Value, prompts: &[&str]| {
        let content: Vec<Value> =
            prompts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let body = json!({"model": SONNET, "system": system, "tools": tools, "messages": [{"role": "user", "content": content}]});
        bursar.post_with(MESSAGES, &[("x-claude-code-session-id", "one")], &body);
        bursar.json(&["why"])["title"].take()
    };
    let tools = || json!([{"name": "Read"}]);
    assert_eq!(ask("Help.", json!([]), &["quota"]), "quota");
    let first = format!("Rotate ghp_{} now", "aB3".repeat(12));
    let expected = "Rotate [bursar:secret-withheld] now";
    assert_eq!(
        ask("Help.", tools(), &["<system-reminder>Hello</system-reminder>", &first]),
        expected
    );
    assert_eq!(ask("Help.", tools(), &["Something else"]), expected);
    assert_eq!(
        ask("Write a short title for this session.", json!([]), &["Rotate"]),
        "Rotate the token"
    );

    bursar.configure("titles = false");
    assert_eq!(ask("Help.", tools(), &["Private words"]), Value::Null);
}
