//! Logs as the agents write them. Call `n` has a prompt of `20_000 + 1000 n` tokens, and writes 50.

use crate::support::*;

pub const GPT: &str = "gpt-5.5";
pub const GEMINI: &str = "gemini-3.1-pro-preview";
/// 2026-09-21, 14:13:20 UTC.
pub const START: i64 = 1_790_000_000;

pub fn at(seconds: i64) -> String {
    jiff::Timestamp::from_second(START + seconds).unwrap().to_string()
}

pub fn prompt(n: i64) -> i64 {
    20_000 + 1000 * n
}

/// What call `n` reads from the cache.
pub fn cached(n: i64) -> i64 {
    if n == 0 { 0 } else { prompt(n - 1) }
}

pub fn text_of(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Sets those members on each line.
pub fn with(mut lines: Vec<Value>, members: Value) -> Vec<Value> {
    for line in &mut lines {
        line.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    }
    lines
}

/// The user's prompt or a read's result, and an answer in two lines that reads the next file.
pub fn claude_turn(n: i64) -> Vec<Value> {
    let input = match n {
        0 => json!("Mend the  checkout,\nplease."),
        _ => {
            json!([{"type": "tool_result", "tool_use_id": format!("t{}", n - 1), "content": source("f", 80)}])
        }
    };
    let usage = json!({"input_tokens": 0, "cache_read_input_tokens": cached(n), "cache_creation_input_tokens": prompt(n) - cached(n), "output_tokens": 50});
    let answer = |part: &str, block: Value| {
        let message =
            json!({"id": format!("msg_{n}"), "model": SONNET, "content": [block], "usage": usage});
        json!({"type": "assistant", "uuid": format!("{part}{n}"), "requestId": format!("req_{n}"), "timestamp": at(20 * n + 5), "message": message})
    };
    let read = json!({"type": "tool_use", "id": format!("t{n}"), "name": "Read", "input": {"file_path": format!("src/f{n}.rs")}});
    vec![
        json!({"type": "user", "uuid": format!("u{n}"), "timestamp": at(20 * n), "message": {"content": input}}),
        answer("a", json!({"type": "text", "text": "Reading."})),
        answer("b", read),
    ]
}

pub fn claude(session: &str, calls: std::ops::Range<i64>) -> Vec<Value> {
    with(
        calls.flat_map(claude_turn).collect(),
        json!({"sessionId": session, "cwd": "/src/shop", "gitBranch": "main"}),
    )
}

/// At Sonnet's prices.
pub fn claude_usd(calls: std::ops::Range<i64>) -> f64 {
    calls
        .map(|n| {
            (cached(n) as f64 * 0.3 + (prompt(n) - cached(n)) as f64 * 3.75 + 50.0 * 15.0) / 1e6
        })
        .sum()
}

pub fn codex_line(seconds: i64, kind: &str, payload: Value) -> Value {
    json!({"timestamp": at(seconds), "type": kind, "payload": payload})
}

pub fn codex_meta(thread: &str, seconds: i64, more: Value) -> Vec<Value> {
    let meta = json!({"id": thread, "cwd": "/src/blog", "git": {"branch": "drafts"}});
    vec![codex_line(seconds, "session_meta", with(vec![meta], more).remove(0))]
}

pub fn codex_usage(calls: std::ops::RangeInclusive<i64>) -> Value {
    let sum = |count: fn(i64) -> i64| calls.clone().map(count).sum::<i64>();
    json!({"input_tokens": sum(prompt), "cached_input_tokens": sum(cached), "output_tokens": sum(|_| 50)})
}

/// Each count is logged twice, as when the rate limits change.
pub fn codex(calls: std::ops::Range<i64>) -> Vec<Value> {
    let turn = |n: i64| {
        let say = |role: &str| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": format!("Step {n}.")}]});
        let count = json!({"type": "token_count", "info": {"last_token_usage": codex_usage(n..=n), "total_token_usage": codex_usage(0..=n)}});
        [
            codex_line(20 * n, "turn_context", json!({"model": GPT})),
            codex_line(20 * n, "response_item", say("user")),
            codex_line(20 * n + 5, "response_item", say("assistant")),
            codex_line(20 * n + 5, "event_msg", count.clone()),
            codex_line(20 * n + 6, "event_msg", count),
        ]
    };
    calls.flat_map(turn).collect()
}

pub fn gemini_answer(n: i64) -> Value {
    let result = json!([{"functionResponse": {"response": {"output": log("build", 50)}}}]);
    json!({
        "id": format!("m{n}"), "timestamp": at(20 * n + 5), "type": "gemini", "content": "", "model": GEMINI,
        "tokens": {"input": prompt(n), "cached": cached(n), "output": 30, "thoughts": 20, "tool": 0},
        "toolCalls": [{"id": format!("c{n}"), "name": "run_shell_command", "args": {"command": "cargo build"}, "result": result}],
    })
}

pub fn opencode_answer(n: i64) -> Value {
    json!({
        "role": "assistant", "modelID": SONNET, "providerID": "anthropic", "cost": 0,
        "time": {"created": (START + 20 * n) * 1000, "completed": (START + 20 * n + 5) * 1000},
        "tokens": {"input": 0, "output": 30, "reasoning": 20, "cache": {"read": cached(n), "write": prompt(n) - cached(n)}},
    })
}

/// With the columns that Bursar reads.
pub fn opencode_database(bursar: &Bursar) -> rusqlite::Connection {
    let database =
        rusqlite::Connection::open(bursar.write(".local/share/opencode/opencode.db", "")).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode = WAL;
            CREATE TABLE session (id, parent_id, directory, title, time_created);
            CREATE TABLE session_v2 (id, parent_id, directory, title, time_created, fork_session_id, fork_boundary);
            CREATE TABLE message (id, session_id, data);
            CREATE TABLE part (id, message_id, data);
            CREATE TABLE session_message (id, session_id, type, seq, data)",
        )
        .unwrap();
    database
}
