//! What is particular to each agent's log.

use super::logs::*;
use super::{SHOP, assert_sources_add_up, calls_by, import};
use crate::support::*;

fn session_row(bursar: &Bursar, name: &str) -> Value {
    bursar.json(&["report", "--by", "session", "--session", name])["rows"][0].take()
}

#[test]
fn claude_codes_forks_and_side_questions_repeat_calls_that_count_once() {
    let bursar = Bursar::stopped("");
    bursar.write(SHOP, &text_of(&claude("s1", 0..4)));
    bursar.write(".claude/projects/-src-shop/s2.jsonl", &text_of(&claude("s2", 0..6)));
    let sidechain = json!({"isSidechain": true, "agentId": "aside"});
    let mut repeated = with(claude("s1", 3..4), json!({"requestId": "req_again"}));
    repeated[1]["message"]["usage"]["cache_read_input_tokens"] = json!(900_000);
    let aside = with([repeated, claude("s1", 7..8)].concat(), sidechain);
    bursar.write(".claude/projects/-src-shop/s1/subagents/agent-aside.jsonl", &text_of(&aside));

    assert_usd(&import(&bursar)["cost_usd"], claude_usd(0..6) + claude_usd(7..8));
    assert_eq!(calls_by(&bursar, "session"), json!({"s1": 5, "s2": 2}));
    assert_eq!(session_row(&bursar, "s1")["subagents"][0]["key"], "aside");
    assert!(bursar.fails(&["why", "asi"]).contains("its calls are in the session s1"));
    let replayed = bursar.json(&["replay"])["total"].take();
    assert_eq!(replayed["calls"], 7);
    assert_usd(&replayed["direct_usd"], claude_usd(0..6) + claude_usd(7..8));
}

#[test]
fn without_request_ids_an_answer_is_known_only_within_its_session() {
    let bursar = Bursar::stopped("");
    let plain = |session: &str| with(claude(session, 0..2), json!({"requestId": null}));
    bursar.write(SHOP, &text_of(&plain("s1")));
    bursar.write(".claude/projects/-src-shop/other.jsonl", &text_of(&plain("other")));
    bursar.write(
        ".claude/projects/-src-shop/fork.jsonl",
        &text_of(&with(plain("fork"), json!({"requestSessionId": "s1"}))),
    );
    import(&bursar);
    assert_eq!(calls_by(&bursar, "session"), json!({"s1": 2, "other": 2}));
}

#[test]
fn a_sub_agents_call_in_a_progress_line_counts_once() {
    let bursar = Bursar::stopped("");
    let nested = |n| json!({"type": "progress", "sessionId": "s1", "data": {"agentId": "x", "message": claude_turn(n)[1]}});
    bursar.write(SHOP, &text_of(&[claude("s1", 0..1), vec![nested(5), nested(6)]].concat()));
    let own_log = with(claude("s1", 5..6), json!({"isSidechain": true, "agentId": "x"}));
    bursar.write(".claude/projects/-src-shop/s1/subagents/agent-x.jsonl", &text_of(&own_log));
    assert_eq!(import(&bursar)["requests"], 3);
}

#[test]
fn long_writes_fast_mode_and_an_advisor_have_their_own_prices() {
    let own = "[prices.m]\ninput = 1\noutput = 10\ncache_write = 2\ncache_write_long = 3\nfactors = { fast = 6 }\n[prices.wise]\ninput = 100\noutput = 0";
    let usages = [
        (
            json!({"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 400}}),
            0.0024,
        ),
        (json!({"input_tokens": 1000, "output_tokens": 100, "speed": "fast"}), 0.012),
        (
            json!({"input_tokens": 1000, "iterations": [{"type": "advisor_message", "model": "wise", "input_tokens": 500}]}),
            0.051,
        ),
    ];
    for (usage, usd) in usages {
        let bursar = Bursar::stopped(own);
        bursar.write(SHOP, &text_of(&[json!({"type": "assistant", "message": {"id": "one", "model": "m", "usage": usage}})]));
        assert_usd(&import(&bursar)["cost_usd"], usd);
    }
}

#[test]
fn codex_forks_and_sub_agents_begin_with_calls_of_their_parents() {
    let bursar = Bursar::stopped("");
    let write = |name: &str, parts: &[Vec<Value>]| {
        bursar.write(&format!(".codex/sessions/rollout-{name}.jsonl"), &text_of(&parts.concat()))
    };
    let copied_at = |seconds| with(codex(0..3), json!({"timestamp": at(seconds)}));
    let named = |thread: &str| {
        vec![codex_line(
            400,
            "event_msg",
            json!({"type": "thread_settings_applied", "thread_id": thread}),
        )]
    };
    write("z", &[codex_meta("parent", 0, json!({})), codex(0..5)]);
    write(
        "slow",
        &[
            codex_meta("slow", 200, json!({"forked_from_id": "parent"})),
            copied_at(209),
            codex(20..22),
        ],
    );
    write(
        "orphan",
        &[
            codex_meta("orphan", 300, json!({"forked_from_id": "gone"})),
            copied_at(300),
            codex(30..31),
        ],
    );
    let spawned = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}});
    write(
        "child",
        &[
            codex_meta("child", 400, spawned),
            named("gone"),
            copied_at(409),
            named("child"),
            codex(0..2),
        ],
    );

    import(&bursar);
    assert_eq!(calls_by(&bursar, "session"), json!({"parent": 7, "slow": 2, "orphan": 1}));
    assert_eq!(session_row(&bursar, "parent")["subagents"][0]["key"], "child");
    assert_eq!(bursar.json(&["replay"])["total"]["calls"], 10);
}

#[test]
fn a_codex_rollout_that_is_archived_or_compressed_counts_once() {
    let bursar = Bursar::stopped("");
    let text = text_of(&[codex_meta("one", 0, json!({})), codex(0..3)].concat());
    let active = bursar.write(".codex/sessions/2026/09/21/rollout-a.jsonl", &text);
    bursar.write(".codex/archived_sessions/rollout-a.jsonl", &text_of(&codex(50..51)));
    assert_eq!(import(&bursar)["requests"], 3);

    std::fs::remove_file(active).unwrap();
    std::fs::remove_file(bursar.home().join(".codex/archived_sessions/rollout-a.jsonl")).unwrap();
    let longer = text + &text_of(&codex(3..4));
    std::fs::write(
        bursar.write(".codex/archived_sessions/rollout-a.jsonl.zst", ""),
        zstd::encode_all(longer.as_bytes(), 0).unwrap(),
    )
    .unwrap();
    bursar.write(".codex/session_index.jsonl", r#"{"id": "one", "thread_name": "Named later"}"#);
    assert_eq!(import(&bursar)["requests"], 4);
    assert_eq!(session_row(&bursar, "one")["title"], "Named later");
}

#[test]
fn codex_counts_a_remote_compaction_and_bare_totals_and_follows_the_tier() {
    let bursar = Bursar::stopped(&format!(
        "[prices.\"{GPT}\"]\ninput = 1\ncache_read = 1\noutput = 0\nfactors = {{ priority = 2 }}"
    ));
    bursar.write(".codex/config.toml", "service_tier = \"priority\"");
    let record = |n, id: &str| {
        vec![codex_line(
            20 * n + 5,
            "token_usage_record",
            json!({"thread_id": "one", "response_id": id, "usage": codex_usage(n..=n)}),
        )]
    };
    let first = codex(0..1);
    let mut bare = codex(1..2);
    for line in &mut bare[3..] {
        line["payload"]["info"]["last_token_usage"].take();
    }
    let standard = codex_line(
        30,
        "event_msg",
        json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": "default"}}),
    );
    let compacted = codex_line(50, "compacted", json!({"compaction_response_id": "squeeze"}));
    let lines = [
        codex_meta("one", 0, json!({})),
        first[..3].to_vec(),
        record(0, "first"),
        first[3..].to_vec(),
        vec![standard],
        bare,
        record(2, "squeeze"),
        vec![compacted],
    ];
    bursar.write(".codex/sessions/rollout-a.jsonl", &text_of(&lines.concat()));
    import(&bursar);
    assert_eq!(bursar.column("cost_usd"), [0.04, 0.021, 0.022]);
}

#[test]
fn gemini_clis_last_line_for_a_message_counts_and_its_sub_agents_join_their_session() {
    let bursar = Bursar::stopped("");
    let header = |id: &str, kind: &str| json!({"sessionId": id, "startTime": at(0), "kind": kind});
    let asked =
        json!({"id": "u", "timestamp": at(0), "type": "user", "content": [{"text": "Build it."}]});
    let early =
        with(vec![gemini_answer(0)], json!({"tokens": {"input": 7}, "toolCalls": []})).remove(0);
    let chat = [
        header("chat", "main"),
        asked,
        early,
        gemini_answer(1),
        json!({"$set": {"lastUpdated": at(9)}}),
        gemini_answer(0),
    ];
    bursar.write(".gemini/tmp/x/.project_root", "/src/game\n");
    bursar.write(".gemini/tmp/x/chats/session-1.jsonl", &text_of(&chat));
    bursar.write(
        ".gemini/tmp/x/chats/chat/helper.jsonl",
        &text_of(&[header("helper", "subagent"), gemini_answer(2)]),
    );
    let older = json!({"sessionId": "chat", "startTime": at(0), "messages": [gemini_answer(0)]});
    bursar.write(".gemini/tmp/x/chats/session-1.json", &format!("{older:#}"));

    import(&bursar);
    let row = session_row(&bursar, "chat");
    assert_eq!(
        ["project", "title", "agent"].map(|key| &row[key]),
        ["game", "Build it.", "gemini-cli"]
    );
    assert_eq!(
        ["requests", "input_tokens", "cache_read_tokens", "output_tokens"].map(|key| &row[key]),
        [3, 22_000, 41_000, 150]
    );
    assert_eq!(row["subagents"][0]["key"], "helper");
    assert_sources_add_up(&bursar, &[]);
}

#[test]
fn opencodes_forks_sub_agents_and_older_files_count_each_call_once() {
    let bursar = Bursar::stopped("");
    let database = opencode_database(&bursar);
    let sessions = [
        ("main", None, 0),
        ("child", Some("main"), 40),
        ("grandchild", Some("child"), 60),
        ("fork", None, 100),
    ];
    for (id, parent, seconds) in sessions {
        database
            .execute(
                "INSERT INTO session VALUES (?, ?, '/src/app', 'Tidy up', ?)",
                (id, parent, (START + seconds) * 1000),
            )
            .unwrap();
    }
    let add = |id: &str, session: &str, n| {
        database
            .execute(
                "INSERT INTO message VALUES (?, ?, ?)",
                (id, session, opencode_answer(n).to_string()),
            )
            .unwrap()
    };
    for (id, session, n) in [
        ("m0", "main", 0),
        ("m1", "main", 1),
        ("m2", "child", 2),
        ("m3", "grandchild", 3),
        ("copy", "fork", 0),
        ("m5", "fork", 5),
    ] {
        add(id, session, n);
    }
    let tool = json!({"type": "tool", "tool": "bash", "callID": "c", "state": {"input": {"command": "make"}, "output": log("make", 60)}});
    database.execute("INSERT INTO part VALUES ('p', 'm0', ?)", [tool.to_string()]).unwrap();
    for (id, n) in [("m1", 1), ("m4", 4)] {
        let file = format!(".local/share/opencode/storage/message/main/{id}.json");
        bursar.write(&file, &with(vec![opencode_answer(n)], json!({"id": id}))[0].to_string());
    }

    assert_usd(&import(&bursar)["cost_usd"], claude_usd(0..6));
    assert_eq!(calls_by(&bursar, "session"), json!({"main": 5, "fork": 1}));
    assert_eq!(session_row(&bursar, "main")["title"], "Tidy up");
    assert_eq!(bursar.json(&["report", "--source", "tool_results/bash"])["rows"][0]["key"], "make");
    add("m6", "fork", 6);
    let again = bursar.json(&["import"]);
    assert_eq!([&again["logs_read"], &again["new_calls"]], [1, 1]);
}

#[test]
fn opencode_2_skips_what_a_fork_copied_and_what_claude_code_logs() {
    let bursar = Bursar::stopped("");
    let database = opencode_database(&bursar);
    let boundary = json!({"type": "through", "messageID": "b"}).to_string();
    database
        .execute(
            "INSERT INTO session_v2 VALUES ('fork', NULL, '/src/app', '', 0, 'main', ?)",
            [boundary],
        )
        .unwrap();
    let rows = [
        ("a", "main", 0, "anthropic"),
        ("b", "main", 1, "anthropic"),
        ("c", "fork", 0, "anthropic"),
        ("d", "fork", 1, "anthropic"),
        ("e", "fork", 2, "anthropic"),
        ("f", "fork", 3, "claude-agent"),
    ];
    for (id, session, n, provider) in rows {
        let older = opencode_answer(n);
        let data = json!({"time": older["time"], "tokens": older["tokens"], "model": {"id": SONNET, "providerID": provider}, "content": []});
        database
            .execute(
                "INSERT INTO session_message VALUES (?, ?, 'assistant', ?, ?)",
                (id, session, n, data.to_string()),
            )
            .unwrap();
    }
    assert_usd(&import(&bursar)["cost_usd"], claude_usd(0..3));
}

#[test]
fn a_claude_code_log_is_read_on_after_lines_that_look_like_gemini_clis() {
    let bursar = Bursar::stopped("");
    let at_exit = vec![
        json!({"type": "cost-state", "sessionId": "s1", "startTime": 1_798_730_150_181_i64}),
        json!({"type": "snapshot", "messages": [{"id": "msg_0"}]}),
    ];
    bursar.write(SHOP, &text_of(&[claude("s1", 0..2), at_exit, claude("s1", 2..4)].concat()));
    assert_usd(&import(&bursar)["cost_usd"], claude_usd(0..4));
}
