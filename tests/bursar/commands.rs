//! The command line and the settings file.

use crate::support::*;

#[test]
fn a_wrong_setting_is_reported_with_its_file_line_and_nearest_name() {
    let cases = [
        (
            "port = 1\n\n[trim]\nkeep_byts = 5",
            "line 4: unknown setting `keep_byts`; did you mean `keep_bytes`?",
        ),
        ("mode = \"losless\"", "line 1: unknown value `losless`; did you mean `lossless`?"),
        ("[cahce]\nrenewals = false", "line 1: unknown setting `cahce`; did you mean `cache`?"),
        (
            "\ntime_zone = \"Asia/Tokio\"",
            "line 2: unknown time zone \"Asia/Tokio\"; give a name such as \"Asia/Tokyo\"",
        ),
        ("[upstreams]\nown = \"llm.example.com\"", "line 2: give a URL that starts with"),
        ("[[budgets]]\nproject = \"a\"\nusd = \"1,000\"", "line 3: \"1,000\" is ambiguous"),
        ("[[budgets]]\nusd = 5", "line 1: a budget needs either `project`"),
        ("[cache]\nrenewal_cap_usd = -1", "line 2: give an amount from 0"),
        ("[prices.mine]\ninput = 1", "the price of \"mine\" needs both"),
    ];
    for (settings, expected) in cases {
        let error = Bursar::stopped(settings).fails(&["serve", "--port", "0"]);
        assert_has(&error, "config.toml");
        assert_has(&error, expected);
    }
}

#[test]
fn flags_beat_the_environment_which_beats_the_file_and_a_bad_edit_changes_nothing() {
    let mock = Mock::plain();
    let mut bursar = Bursar::before(
        &mock,
        "\u{feff}mode = \"full\"\r\n[upstreams]\r\nanthropic = \"http://127.0.0.1:1\"\r\n",
    );
    let is_edited = |bursar: &Bursar| {
        let mut talk = Talk::new(Dialect::Anthropic, &fastrand::u64(..).to_string());
        talk.shell("make", &log("a", 900)).send(bursar, &mock) != talk.own()
    };
    bursar.configure("mode = 7");
    assert!(is_edited(&bursar));
    assert_has(&bursar.log(), "keeping the earlier settings");
    std::fs::remove_file(bursar.home().join("config.toml")).unwrap();
    bursar.environment.push(("BURSAR_MODE", "observe".into()));
    bursar.restart();
    assert!(!is_edited(&bursar));
    assert_has(&bursar.fails(&["serve", "--port", &bursar.port.to_string()]), "is in use");
}

#[test]
fn a_report_is_a_table_json_or_csv_and_names_stay_text() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    assert_has(&bursar.run(&["report"]), "No calls yet");
    bursar.post(&format!("/p/%3Dcmd,%22x%1B%5B2J';--{MESSAGES}"), &hello(SONNET));
    bursar.set_clock(3 * 86_400);
    bursar.post(&format!("/p/shop{MESSAGES}"), &hello(OPUS));

    let report = bursar.json(&["report"]);
    let fixed = [
        "requests",
        "input_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "output_tokens",
        "cost_usd",
    ];
    assert_eq!(json!(fixed.map(|name| &report["total"][name])), json!([2, 2000, 0, 0, 400, 0.014]));
    assert_eq!(
        [&report["rows"][0]["key"], &report["rows"][1]["key"]],
        ["shop", "=cmd,\"x\x1b[2J';--"]
    );
    assert!(!bursar.run(&["report"]).contains('\x1b') && !bursar.log().contains('\x1b'));
    assert_has(
        &bursar.run(&["report", "--csv"]),
        "\n\"'=cmd,\"\"x\u{fffd}[2J';--\",1,1000,0,0,200,0.006,",
    );
    for since in ["today", "90s", "2d", "1 hour"] {
        assert_eq!(
            bursar.json(&["report", "--by", "model", "--since", since])["rows"]
                .as_array()
                .unwrap()
                .len(),
            1,
            "{since}"
        );
    }
    assert_has(&bursar.fails(&["report", "--since", "soon"]), "is not a time");
}

#[test]
fn a_ledger_from_a_newer_version_or_a_damaged_one_is_refused_and_left_alone() {
    let bursar = Bursar::stopped("");
    bursar.run(&["report"]);
    bursar.database().pragma_update(None, "user_version", 99).unwrap();
    assert_has(&bursar.fails(&["report"]), "from a newer Bursar");
    let path = bursar.write("ledger.db", &"not a database ".repeat(100));
    assert_has(&bursar.fails(&["serve", "--port", "0"]), "Move it away");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "not a database ".repeat(100));
}

/// Twenty reads with a long pause before the last, as each agent would log them.
fn logs() -> [String; 2] {
    let (mut claude, mut codex) =
        (Vec::new(), vec![json!({"type": "turn_context", "payload": {"model": "gpt-6.1-sol"}})]);
    let at =
        |step: usize| format!("2026-12-01T{}:00:{:02}Z", if step < 19 { 10 } else { 15 }, step + 1);
    claude.push(json!({"type": "user", "timestamp": at(0), "message": {"content": "Fix it."}}));
    codex.push(json!({"type": "response_item", "timestamp": at(0), "payload": {"type": "message", "role": "user", "content": "Fix it."}}));
    for step in 0..21 {
        let (id, text, prompt) =
            (format!("c{step}"), source(&format!("f{step}"), 200), 10_000 + 2500 * step);
        let read = if step % 20 == 0 { 0 } else { prompt - 2500 };
        let answer = |block: Value| json!({"type": "assistant", "message": {"id": id, "model": SONNET, "content": [block], "usage": {"cache_read_input_tokens": read, "cache_creation_input_tokens": prompt - read, "output_tokens": 50}}});
        claude.extend([
            answer(json!({"type": "text", "text": "Reading."})),
            answer(json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": id}})),
            json!({"type": "user", "timestamp": at(step), "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": text}]}}),
        ]);
        codex.extend([
            json!({"type": "response_item", "payload": {"type": "function_call", "call_id": id, "name": "exec_command", "arguments": json!({"cmd": format!("cat {id}")}).to_string()}}),
            json!({"type": "event_msg", "payload": {"type": "token_count", "info": {"last_token_usage": {"input_tokens": prompt, "cached_input_tokens": read, "cache_write_input_tokens": prompt - read, "output_tokens": 50}}}}),
            json!({"type": "response_item", "timestamp": at(step), "payload": {"type": "function_call_output", "call_id": id, "output": text}}),
        ]);
    }
    [claude, codex].map(|lines| lines.iter().map(|line| format!("{line}\n")).collect())
}

#[test]
fn replay_finds_the_agents_own_logs_and_prices_them_by_each_providers_rules() {
    let bursar = Bursar::stopped("");
    assert_has(&bursar.fails(&["replay"]), "found no conversation");
    let [claude, codex] = logs();
    bursar.write(".claude/projects/shop/one.jsonl", &(claude + "{\"cut off"));
    bursar.write(".codex/sessions/2026/12/01/rollout-two.jsonl", &codex);

    let rows = bursar.json(&["replay"])["rows"].take();
    // All 60,000 tokens are written twice, and read in between.
    let direct = |write: f64, read: f64, output: f64| {
        ((57_500.0 + 60_000.0) * write + 617_500.0 * read + 21.0 * 50.0 * output) / 1e6
    };
    for (row, (name, expected)) in rows
        .as_array()
        .unwrap()
        .iter()
        .zip([("one", direct(3.75, 0.3, 15.0)), ("rollout-two", direct(2.5, 0.1, 10.0))])
    {
        assert_eq!((&row["key"], &row["calls"]), (&json!(name), &json!(21)));
        assert_usd(&row["direct_usd"], expected);
        assert!(row["saved_by_lever_usd"]["clearing"].as_f64() > Some(0.05), "{row}");
    }
    let exported = format!(
        "[{}]",
        codex.trim().replace('\n', ",").replace("\"output_tokens\":50", "\"output_tokens\":\"50\"")
    );
    bursar.write(
        "exported.json",
        &exported.replace("\"input_tokens\":60000", "\"input_tokens\":\"60000\""),
    );
    assert_eq!(
        bursar.json(&["replay", "exported.json"])["rows"][0]["direct_usd"],
        rows[1]["direct_usd"]
    );
    assert_eq!(bursar.json(&["replay", "--mode", "observe"])["total"]["net_saved_usd"], 0.0);
    assert_has(
        &String::from_utf8_lossy(&bursar.try_run(&["replay"]).stderr),
        "skipped 1 line of broken JSON, from line 65",
    );
    assert_has(&bursar.fails(&["replay", "config.toml"]), "holds no answered conversation");
    assert!(!bursar.home().join("ledger.db").exists());
}

#[test]
fn replay_counts_no_renewals_for_a_subscription() {
    let bursar = Bursar::stopped("[cache]\nlifetimes = false");
    let (mut messages, mut calls) = (Vec::new(), Vec::new());
    for turn in 0..40 {
        messages.push(json!({"role": "user", "content": format!("Step {turn}.")}));
        messages.push(json!({"role": "assistant", "content": "Done."}));
        let usage = json!({"input": 50_000 + 20 * turn, "output": 10});
        calls.push(json!({"at": 400 * turn, "usage": usage}));
    }
    let trace = json!({"model": SONNET, "system": "Help.", "messages": messages, "calls": calls});
    bursar.write("pauses.json", &trace.to_string());

    let with_key = bursar.json(&["replay", "pauses.json"])["total"].take();
    let with_login = bursar.json(&["replay", "pauses.json", "--login"])["total"].take();
    assert!(with_key["saved_by_lever_usd"]["renewals"].as_f64() > Some(1.0), "{with_key}");
    assert_eq!(with_login["saved_by_lever_usd"]["renewals"], 0.0);
    assert_has(&bursar.run(&["replay", "pauses.json"]), "This assumes an API key");
}
