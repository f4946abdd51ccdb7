//! Where the money went.

use crate::support::*;

fn cost_of(report: &Value, key: &str) -> f64 {
    let row = report["rows"].as_array().unwrap().iter().find(|row| row["key"] == key);
    row.unwrap_or_else(|| panic!("no {key} in {report}"))["cost_usd"].as_f64().unwrap()
}

fn assert_adds_up(report: &Value) {
    for measure in
        ["cost_usd", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
    {
        assert_usd(
            &report["total"][measure],
            report["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row[measure].as_f64().unwrap())
                .sum(),
        );
    }
}

/// A session with most of the habits that cost money.
fn wasteful_session(bursar: &Bursar, provider: &Provider) -> Talk {
    let rules = format!(
        "<system-reminder>\nContents of /shop/CLAUDE.md (project instructions):\n\n{}</system-reminder>",
        log("rule", 300)
    );
    let mut talk = Talk { prefix: "/p/shop".into(), ..Talk::caching(SONNET) };
    talk.messages[0]["content"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"type": "text", "text": rules}));
    talk.tools.extend(["mcp__jira__search", "mcp__jira__create", "WebFetch"].map(String::from));
    let mock = &provider.mock;
    talk.send(bursar, mock);
    talk.shell("cargo test --all", &log("test", 400)).send(bursar, mock);
    for name in ["a", "b", "c", "a"] {
        talk.read(&format!("src/{name}.rs"), &source(name, 100)).send(bursar, mock);
    }
    talk.tools(&[("Write", json!({"file_path": "src/b.rs", "content": source("b", 100)}), "ok")])
        .send(bursar, mock);
    talk.chat("Done.", "Now something else.").send(bursar, mock);
    for name in ["x", "y", "z"] {
        talk.read(&format!("docs/{name}.md"), "short").send(bursar, mock);
    }
    talk
}

#[test]
fn the_sources_add_up_to_the_bill_at_every_level() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "mode = \"observe\"");
    wasteful_session(&bursar, &provider);
    let [top, tools, commands] =
        [&["--by", "source"], &["--source", "tool_results"], &["--source", "tool_results/Bash"]]
            .map(|flags| bursar.json(&[&["report"][..], flags].concat()));
    [&top, &tools, &commands].into_iter().for_each(assert_adds_up);
    assert_eq!(top["total"], bursar.total());
    assert_usd(&tools["total"]["cost_usd"], cost_of(&top, "tool_results"));
    assert!(
        [
            "system_prompt",
            "instruction_files",
            "tool_definitions",
            "user_text",
            "tool_arguments",
            "answers"
        ]
        .iter()
        .all(|source| cost_of(&top, source) > 0.0)
    );

    // The log was written once and read on nine later calls.
    let test_log = &commands["rows"][0];
    assert_eq!(
        (&test_log["key"], &test_log["requests"], &test_log["items"]),
        (&json!("cargo test"), &json!(10), &json!(1))
    );
    let expected = test_log["item_tokens"].as_f64().unwrap() * (3.75 + 9.0 * 0.3) / 1e6;
    assert!((cost_of(&commands, "cargo test") / expected - 1.0).abs() < 0.1, "{test_log}");
    assert_has(&bursar.fails(&["report", "--source", "tool_result"]), "did you mean tool_results");
}

#[test]
fn the_ledger_grows_with_what_is_new_and_holds_no_bodies() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let mut talk = wasteful_session(&bursar, &provider);
    let mut rows_after = |calls: usize| {
        (0..calls).for_each(|_| {
            _ = talk.chat("A private answer.", "A private question.").send(&bursar, &provider.mock)
        });
        bursar.tick();
        bursar
            .database()
            .query_row("SELECT count(*) FROM labels", [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    assert_eq!(rows_after(1), rows_after(3));
    let stored = ["ledger.db", "ledger.db-wal"]
        .map(|file| {
            String::from_utf8_lossy(&std::fs::read(bursar.home().join(file)).unwrap()).into_owned()
        })
        .concat();
    assert!(
        stored.contains("src/a.rs")
            && ["A private", "a_value_7", "of the pipeline", "careful coding"]
                .iter()
                .all(|body| !stored.contains(body))
    );
}

#[test]
fn each_miss_has_the_cause_that_was_arranged_and_its_price() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "mode = \"observe\"");
    let mut talk = Talk::caching(SONNET);
    talk.read("a.rs", &source("a", 1000)).send(&bursar, &provider.mock);
    let mut next = |arrange: &dyn Fn(&mut Talk), effort: &str| {
        arrange(talk.chat("Done.", "More."));
        let mut body = talk.body();
        body["output_config"] = json!({"effort": effort});
        bursar.post_with(MESSAGES, &[("x-session-id", talk.session.as_ref().unwrap())], &body);
        bursar.calls().pop().unwrap()
    };
    next(&|_| {}, "low");
    assert_eq!(next(&|_| {}, "low")["miss_cause"], Value::Null);
    let before = provider.last_bill("cache_read_input_tokens")
        + provider.last_bill("cache_creation_input_tokens");
    let expired = next(&|_| provider.sleep(&bursar, 400), "low");
    assert_eq!(expired["miss_cause"], "expired");
    assert_usd(&expired["miss_cost_usd"], before as f64 * (3.75 - 0.3) / 1e6);
    assert_eq!(next(&|talk| talk.system += "It is noon.", "low")["miss_cause"], "system_changed");
    assert_eq!(next(&|talk| talk.tools.push("Grep".into()), "low")["miss_cause"], "tools_changed");
    assert_eq!(
        next(&|talk| talk.model = "claude-sonnet-5".into(), "low")["miss_cause"],
        "model_changed"
    );
    assert_eq!(
        next(&|_| provider.state.lock().forget_cache(), "high")["miss_cause"],
        "setting_changed"
    );
    assert_eq!(
        next(&|talk| talk.messages[2]["content"][0]["content"] = source("b", 500).into(), "high")["miss_cause"],
        "agent_compacted"
    );
    assert_eq!(next(&|_| provider.state.lock().forget_cache(), "high")["miss_cause"], "unknown");
}

#[test]
fn advice_names_each_habit_with_its_price_and_the_drift() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "mode = \"observe\"");
    let mut talk = wasteful_session(&bursar, &provider);
    talk.system += "It is noon.";
    talk.chat("Done.", "More.").send(&bursar, &provider.mock);
    provider.sleep(&bursar, 60);
    Talk { prefix: "/p/shop".into(), ..Talk::caching(OPUS) }.send(&bursar, &provider.mock);

    let advice = bursar.json(&["advise"]);
    let findings = advice["findings"].as_array().unwrap();
    let expected = [
        ("unused_mcp_server", "jira"),
        ("unused_tools", "WebFetch"),
        ("oversized_instructions", "/shop/CLAUDE.md"),
        ("changing_prefix", "system prompt"),
        ("noisy_command", "cargo test"),
        ("repeated_reads", "src/a.rs"),
        ("whole_file_rewrites", "src/b.rs"),
        ("sessions_across_topics", "1 session"),
    ];
    for (kind, words) in expected {
        assert_has(
            findings
                .iter()
                .find(|finding| finding["kind"] == kind)
                .unwrap_or_else(|| panic!("no {kind} in {advice}"))["finding"]
                .as_str()
                .unwrap(),
            words,
        );
    }
    assert!(
        findings.len() == expected.len()
            && findings.is_sorted_by_key(|finding| -finding["usd_per_week"].as_f64().unwrap())
    );
    let drift = &advice["drift"][0];
    assert_eq!(
        (
            &drift["changed"],
            &drift["before"]["steps_per_prompt"],
            &drift["after"]["steps_per_prompt"]
        ),
        (&json!(["model", "tools", "instructions"]), &json!(4.0), &json!(1.0))
    );
}

#[test]
fn a_holdout_leaves_some_sessions_untouched_and_is_compared() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "holdout_percent = 50");
    let mut untouched = 0;
    for session in 0..30 {
        let mut talk = Talk { session: Some(format!("s{session}")), ..Talk::caching(SONNET) };
        talk.send(&bursar, &provider.mock);
        untouched += usize::from(
            talk.shell(&format!("make {session}"), &log("a", 900)).send(&bursar, &provider.mock)
                == talk.own(),
        );
    }
    let holdout = bursar.json(&["report"])["holdout"].take();
    assert!((8..22).contains(&untouched) && holdout["held_out_sessions"] == untouched, "{holdout}");
    assert!(
        holdout["cost_usd_per_prompt"]["interval_percent"][1].as_f64().unwrap() < -50.0,
        "{holdout}"
    );
    assert_eq!(holdout["steps_per_prompt"]["change_percent"], 0.0);
    assert_has(&bursar.run(&["report"]), "95% interval");
}

#[test]
fn metrics_spans_and_the_status_line_agree_with_the_report() {
    let (mock, collector) = (Mock::plain(), Mock::plain());
    let bursar = Bursar::before(
        &mock,
        &format!("[otlp]\nendpoint = \"{}\"\nheaders = {{ x-team = \"a\" }}", collector.url()),
    );
    bursar.run(&["budget", "set", "--each", "5"]);
    bursar.post(&format!("/p/a%22b%5C%0A/s/s1{MESSAGES}"), &hello(SONNET));
    assert_eq!(
        bursar.run(&["status", "--project", "a\"b\\\n"]),
        "a\"b\\\u{fffd} $0.0060 today · $4.99 left of $5.00 per day\n"
    );
    assert_has(
        &bursar.request("GET /metrics", &[], b"").text(),
        r#"bursar_cost_usd_total{project="a\"b\\\n",model="claude-sonnet-4-6"} 0.006"#,
    );

    let export = eventually("the span arrives", || collector.requests().pop());
    assert_eq!((export.line.as_str(), export.header("x-team")), ("POST /v1/traces", Some("a")));
    let attributes =
        export.json()["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"].take();
    for (key, value) in [("input_tokens", "1000"), ("cache_write.input_tokens", "0")] {
        let attribute = json!({"key": format!("gen_ai.usage.{key}"), "value": {"intValue": value}});
        assert!(attributes.as_array().unwrap().contains(&attribute), "{attributes}");
    }
}

fn finding(bursar: &Bursar, kind: &str) -> Value {
    let advice = bursar.json(&["advise"]);
    let found = advice["findings"].as_array().unwrap().iter().find(|one| one["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {advice}")).clone()
}

#[test]
fn the_history_that_a_poll_has_read_again_is_a_source_with_a_remedy() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::new(Dialect::Responses, "Build it.");
    talk.shell("make", "Still running.").send(&bursar, &mock);
    for cell in ["1", "2"] {
        talk.tools(&[("wait", json!({"cell_id": cell}), "Still running.")]).send(&bursar, &mock);
    }
    talk.tools(&[("write_stdin", json!({"session_id": 1, "chars": "y"}), "Done.")]);
    talk.send(&bursar, &mock);
    let report = bursar.json(&["report", "--by", "source"]);
    assert_adds_up(&report);
    // Two prompts of $0.002 each, less the polls themselves.
    assert!((0.0039..0.004).contains(&cost_of(&report, "polling")), "{report}");
    let polling = finding(&bursar, "polling");
    assert_has(polling["finding"].as_str().unwrap(), "2 calls");
    assert_has(polling["remedy"].as_str().unwrap(), "yield_time_ms");
}

#[test]
fn advice_prices_a_ceiling_for_a_login() {
    let mock = Mock::new(|_, answer| {
        let usage =
            json!({"input_tokens": 0, "cache_read_input_tokens": 260_000, "output_tokens": 0});
        answer.json(200, &message(OPUS, usage));
    });
    let bursar = Bursar::before(&mock, "mode = 'observe'\ncompaction.ceiling_tokens = 200000");
    let login = vec![("authorization", "Bearer sk-ant-oat01-x")];
    for mut talk in [Talk { headers: login, ..Talk::caching(OPUS) }, Talk::caching(OPUS)] {
        (0..20).for_each(|step| _ = talk.shell(&format!("ls {step}"), "a").send(&bursar, &mock));
    }
    // Twenty reads of 200,000 tokens, less a compaction that reads 260,000, says 8,000 and leaves 60,000.
    assert_usd(&finding(&bursar, "login_ceiling")["usd_per_week"], 0.8 - 0.052 - 0.16 - 0.3);
}
