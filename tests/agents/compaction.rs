//! Codex beside OpenAI's compaction, and the settings that Bursar hands or recommends to agents.

use regex::Regex;

use crate::model::{Move, playing_sized};
use crate::support::*;
use crate::{empty_home, in_shop};

const PROMPT: &str = "Always pass --frozen.";
const STEPS: usize = 16;

/// Prints some 2,000 tokens at each step. It goes by its last call, since the first may be compacted.
fn next_move(request: &str) -> (String, Move) {
    let calls = Regex::new(r"step_(\d+)").unwrap();
    let step = calls.captures_iter(request).map(|call| call[1].parse::<usize>().unwrap() + 1).max();
    let step = step.unwrap_or(0);
    let command = json!({"cmd": format!("cat part{step}.txt")});
    let script = format!("text((await tools.exec_command({command})).output)");
    let is_done = step >= STEPS || request.contains("Stop now.");
    let chosen = if is_done { Move::Say } else { Move::Call("exec".into(), script.into()) };
    (format!("step_{step}"), chosen)
}

fn shop(mock: &Mock, settings: &str) -> Bursar {
    let bursar = empty_home(mock);
    let upstreams = std::fs::read_to_string(bursar.home().join("config.toml")).unwrap();
    bursar.configure(&format!("{settings}\n{upstreams}"));
    for step in 0..STEPS {
        bursar.write(&format!("shop/part{step}.txt"), &source(&format!("part{step}"), 170));
    }
    bursar
}

fn codex(bursar: &Bursar, words: &[&str]) {
    let flags = [
        "codex",
        "exec",
        "--skip-git-repo-check",
        "-m",
        "gpt-6.2-astra",
        "-s",
        "danger-full-access",
    ];
    let output = in_shop(bursar, &[&flags, words].concat()).output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
    eventually("the proxy ends", || std::net::TcpStream::connect("127.0.0.1:2877").err());
}

fn compaction_items(request: &Request) -> usize {
    request.text().matches(r#""type":"compaction""#).count()
}

#[test]
fn codex_resumes_forks_and_compacts_a_conversation_that_bursar_has_compacted() {
    let mock = playing_sized(next_move);
    let bursar = shop(&mock, "compaction.ceiling_tokens = 45000");
    codex(&bursar, &[PROMPT]);
    let last = mock.last_turn();
    assert_eq!(compaction_items(&last), 1);
    assert!(last.text().contains(PROMPT) && !last.text().contains("part0_value"));

    let history = last.json()["input"].take();
    let starts_alike = |request: Request| {
        let sent = request.json()["input"].take();
        let ours = history.as_array().unwrap().iter().position(|item| item["type"] == "compaction");
        assert_eq!(sent[ours.unwrap()], history[ours.unwrap()]);
        assert!(!request.text().contains("part0_value"));
    };
    codex(&bursar, &["resume", "--last", "And then?"]);
    starts_alike(mock.last_turn());
    let session = mock.last_turn().header("session-id").unwrap().to_owned();
    codex(&bursar, &["fork", &session, "Try another way."]);
    starts_alike(mock.last_turn());

    mock.forget();
    codex(
        &bursar,
        &["-c", "model_auto_compact_token_limit=10000", "resume", &session, "Stop now."],
    );
    starts_alike(mock.requests().into_iter().find(Request::asks_for_summary).unwrap());
    let after = mock.last_turn();
    assert_eq!(compaction_items(&after), 1);
    assert!(after.text().contains(PROMPT) && !after.text().contains("step_15"));
}

#[test]
fn codex_takes_the_setting_that_advice_names_against_polling() {
    let mock = playing_sized(next_move);
    let bursar = shop(&mock, "");
    bursar
        .write(".codex/config.toml", "[features.code_mode]\ndefault_exec_yield_time_ms = 300000\n");
    codex(&bursar, &["Stop now."]);
    assert_has(&mock.last().text(), "Defaults to 300000 ms");
}
