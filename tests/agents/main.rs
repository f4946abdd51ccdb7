//! The real agents and SDKs under `bursar run`. Run these through `scripts/agents`, which isolates them.

mod budgets;
mod clouds;
mod compaction;
mod container;
mod model;
mod recall;
mod routing;
#[allow(dead_code, unused_imports)]
#[path = "../bursar/support/mod.rs"]
mod support;

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use support::*;

const PROMPT: &str = "Explain round_refund, and do the task.";
const SETTINGS: [(&str, &str); 5] = [
    (".claude/settings.json", r#"{"includeCoAuthoredBy": false}"#),
    (".codex/config.toml", "check_for_update_on_startup = false\n[analytics]\nenabled = false\n"),
    (
        ".gemini/settings.json",
        r#"{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}"#,
    ),
    (
        ".config/opencode/opencode.json",
        r#"{"$schema": "https://opencode.ai/config.json", "share": "disabled"}"#,
    ),
    (
        ".aider.conf.yml",
        "analytics-disable: true\ncheck-update: false\nshow-release-notes: false\nshow-model-warnings: false\n",
    ),
];
const QUIET: [&str; 9] = [
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "npm_config_offline",
    "LITELLM_LOCAL_MODEL_COST_MAP",
];

/// A home with the agents' own settings, and no proxy yet.
fn empty_home(mock: &Mock) -> Bursar {
    assert!(std::env::var_os("AGENTS").is_some(), "run these tests with scripts/agents");
    let upstreams = ["anthropic", "openai", "gemini"]
        .map(|name| format!("{name} = \"{}\"\n", mock.url()))
        .concat();
    let mut bursar = Bursar::stopped(&format!(
        "[retrieval]\nmodel = \"none\"\ndeadline_ms = 5000\n[upstreams]\n{upstreams}"
    ));
    bursar.environment.extend(QUIET.map(|name| (name, "true".into())));
    bursar.environment.extend(
        ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"]
            .map(|name| (name, "made-up-key".into())),
    );
    SETTINGS.iter().for_each(|(name, text)| _ = bursar.write(name, text));
    bursar
}

/// The same with an indexed repository.
fn home(mock: &Mock) -> Bursar {
    let bursar = empty_home(mock);
    bursar.write(
        "shop/refund.py",
        "def round_refund(amount):\n    return towards_the_customer(amount)\n",
    );
    bursar.write("shop/hello.py", "print('hello')\n");
    assert!(
        Command::new("git")
            .args(["init", "-q"])
            .current_dir(bursar.home().join("shop"))
            .status()
            .unwrap()
            .success()
    );
    bursar.run(&["index", "shop"]);
    bursar
}

fn sdk_python() -> String {
    format!("{}/sdks/bin/python", std::env::var("AGENTS").unwrap())
}

fn in_shop(bursar: &Bursar, words: &[&str]) -> Command {
    let mut command = bursar.command();
    command.args(["run", "--"]).args(words).current_dir(bursar.home().join("shop"));
    command
}

/// `usd` is the model's price for one call of the script.
fn works(words: &[&str], agent: &str, usd: f64) -> Mock {
    let mock = model::scripted();
    let bursar = home(&mock);
    let output = in_shop(&bursar, words).output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
    assert_has(&said(&output), "in shop; estimated net saving");
    assert_eq!(
        std::fs::read_to_string(bursar.home().join("shop/hello.py")).unwrap(),
        "print('goodbye')\n"
    );
    let paid = || {
        mock.requests()
            .into_iter()
            .filter(|request| {
                request.line.starts_with("POST") && !request.line.contains("count_tokens")
            })
            .collect::<Vec<_>>()
    };
    let (turns, sessions) = (paid(), bursar.json(&["report", "--by", "session"])["rows"].take());
    assert_eq!(
        json!([sessions[0]["project"], sessions[0]["agent"], sessions[0]["requests"], sessions[1]]),
        json!(["shop", agent, turns.len(), null])
    );
    assert_usd(&sessions[0]["cost_usd"], usd * turns.len() as f64);
    if agent != "aider" {
        let notes: Vec<String> = turns
            .iter()
            .map(|turn| {
                turn.text()
                    .split("[bursar: reference")
                    .nth(1)
                    .unwrap()
                    .split('"')
                    .next()
                    .unwrap()
                    .to_owned()
            })
            .collect();
        assert!(
            notes.iter().all(|note| *note == notes[0] && note.contains("towards_the_customer")),
            "{notes:?}"
        );
        assert_has(&turns[1].text(), "lines left out");
    }

    let mut killed = in_shop(&bursar, words)
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the next run calls", || (paid().len() > turns.len()).then_some(()));
    Command::new("bash").args(["-c", &format!("kill -9 -- -{}", killed.id())]).status().unwrap();
    killed.wait().unwrap();
    SETTINGS.iter().for_each(|(name, text)| {
        assert_eq!(std::fs::read_to_string(bursar.home().join(name)).unwrap(), *text)
    });

    let (before, log) =
        (paid().len(), || std::fs::read_to_string(bursar.home().join("proxy.log")).unwrap());
    bursar.run(&["budget", "set", "shop", "0"]);
    assert_has(
        &said(&in_shop(&bursar, words).output().unwrap()).split_whitespace().collect::<String>(),
        "bursarbudgetsetshop",
    );
    assert_eq!((paid().len(), log().matches("Bursar stopped this call").count()), (before, 1));
    eventually("the proxy ends", || std::net::TcpStream::connect("127.0.0.1:2877").err());
    mock
}

#[track_caller]
fn assert_searched(mock: &Mock) {
    assert!(
        mock.requests().iter().any(|request| request.text().contains("refund.py:1-2 round_refund"))
    );
}

#[test]
fn claude_code() {
    assert_searched(&works(
        &["claude", "-p", PROMPT, "--model", OPUS, "--allowedTools", "Bash"],
        "claude-code",
        0.008,
    ));
}

#[test]
fn codex() {
    works(
        &["codex", "exec", "-m", "gpt-6.1-sol", "-s", "danger-full-access", PROMPT],
        "codex",
        0.004,
    );
}

#[test]
fn gemini_cli() {
    assert_searched(&works(
        &["gemini", "-p", PROMPT, "-m", "gemini-3.1-pro-preview", "--yolo", "--skip-trust"],
        "gemini-cli",
        0.0044,
    ));
}

#[test]
fn opencode() {
    assert_searched(&works(
        &["opencode", "run", "-m", "anthropic/claude-sonnet-5-5", "--title", "t", PROMPT],
        "opencode",
        0.004,
    ));
}

#[test]
fn aider() {
    works(
        &[
            "aider",
            "--model",
            "claude-sonnet-4-5",
            "--message",
            PROMPT,
            "--yes-always",
            "--no-pretty",
            "--no-auto-commits",
            "--no-gitignore",
            "hello.py",
        ],
        "aider",
        0.006,
    );
}

#[test]
fn the_official_sdks() {
    let mock = model::scripted();
    let (bursar, python) = (home(&mock), sdk_python());
    let output =
        in_shop(&bursar, &[&python, concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/sdks.py")])
            .output()
            .unwrap();
    assert!(output.status.success(), "{}", said(&output));
    let total = bursar.total();
    assert_eq!(
        json!([
            total["requests"],
            total["incomplete_requests"],
            total["output_tokens"],
            total["estimated_requests"]
        ]),
        json!([12, 4, 1600, 0])
    );
    eventually("the proxy ends", || std::net::TcpStream::connect("127.0.0.1:2877").err());
}
