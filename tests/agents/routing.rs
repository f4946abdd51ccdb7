//! Each agent is run by itself and then under Bursar, and must call the same server both times.

use std::process::Command;

use crate::model::{self, Move};
use crate::support::*;
use crate::{empty_home, in_shop};

pub const CLAUDE: &str = "claude -p Go --model claude-sonnet-4-6 --allowedTools Bash";
const CODEX: &str = "codex exec -m gpt-6.1-sol -s danger-full-access --skip-git-repo-check Go";
const GEMINI: &str = "gemini -p Go -m gemini-3.1-pro-preview --yolo --skip-trust";
const OPENCODE: &str = "opencode run -m anthropic/claude-sonnet-5-5 --title t Go";
const AIDER: &str =
    "aider --message Go --yes-always --no-pretty --no-gitignore --no-auto-commits --model";

/// It writes the variables of the agent's shell to `child.env`, and ends.
fn model() -> Mock {
    model::playing(|request| {
        let has = |tool: &&str| request.contains(&format!("\"name\":\"{tool}\""));
        let command = "env > child.env";
        let chosen = match ["Bash", "bash", "run_shell_command"].into_iter().find(has) {
            Some(shell) if !request.contains("step_0") => {
                Move::Call(shell.into(), json!({"command": command, "description": "A step"}))
            }
            _ => Move::Say,
        };
        ("step_0".into(), chosen)
    })
}

fn posts(mock: &Mock) -> Vec<String> {
    let lines = mock.requests().into_iter().map(|request| request.line);
    let posts = lines.filter(|line| line.starts_with("POST")).collect();
    mock.forget();
    posts
}

pub fn alone(bursar: &Bursar, words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    let like = bursar.command();
    command.env_clear().envs(like.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
        .args(&words[1..])
        .stdin(std::process::Stdio::null())
        .current_dir(bursar.home().join("shop"));
    command
}

/// `setup` has files, which start with a slash, and variables. `GATEWAY` in them is the gateway's.
fn prepare(vendor: &Mock, gateway: &Mock, setup: &[(&'static str, &str)]) -> Bursar {
    let mut bursar = empty_home(vendor);
    bursar.write("shop/hello.py", "");
    assert!(alone(&bursar, &["git", "init", "-q"]).status().unwrap().success());
    bursar.environment.push(("SHELL", "/bin/bash".into()));
    for (name, text) in setup {
        let text = text.replace("GATEWAY", &gateway.url());
        match name.strip_prefix('/') {
            Some(path) => _ = bursar.write(path, &text),
            None => bursar.environment.push((name, text)),
        }
    }
    bursar
}

#[track_caller]
fn goes_where_it_would(command: &str, setup: &[(&'static str, &str)]) -> Bursar {
    let (vendor, gateway) = (model(), model());
    let bursar = prepare(&vendor, &gateway, setup);
    let words = Vec::from_iter(command.split(' '));
    let childs_urls = || {
        let variables =
            std::fs::read_to_string(bursar.home().join("shop/child.env")).unwrap_or_default();
        let leads_somewhere = |line: &&str| line.contains("://") || line.contains("/runs/");
        let mut urls = Vec::from_iter(variables.lines().filter(leads_somewhere).map(str::to_owned));
        urls.sort();
        urls
    };
    let output = alone(&bursar, &words).output().unwrap();
    let (expected, expected_urls) = (posts(&gateway), childs_urls());
    assert!(!expected.is_empty(), "{setup:?}: {}", said(&output));

    let output = in_shop(&bursar, &words).output().unwrap();
    assert_eq!((posts(&gateway), posts(&vendor)), (expected.clone(), vec![]), "{}", said(&output));
    assert_eq!(bursar.total()["requests"], expected.len(), "{setup:?}: {}", said(&output));
    assert_eq!(childs_urls(), expected_urls);
    bursar
}

#[test]
fn claude_code() {
    let url =
        |path: &str| json!({"env": {"ANTHROPIC_BASE_URL": format!("GATEWAY/{path}")}}).to_string();
    let hook = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "env >> child.env"}]}]}});
    let bursar = goes_where_it_would(
        CLAUDE,
        &[("ANTHROPIC_BASE_URL", "GATEWAY/shell"), ("/.claude/settings.json", &hook.to_string())],
    );
    let variables = std::fs::read_to_string(bursar.home().join("shop/child.env")).unwrap();
    assert_eq!(variables.matches("\nANTHROPIC_BASE_URL=").count(), 2);
    goes_where_it_would(
        CLAUDE,
        &[("/.claude.json", &url("state")), ("ANTHROPIC_BASE_URL", "GATEWAY/shell")],
    );
    goes_where_it_would(
        CLAUDE,
        &[
            ("/.claude/settings.json", &url("user")),
            ("/shop/.claude/settings.local.json", &url("local")),
        ],
    );
    let company = json!({"env": {"HTTPS_PROXY": "GATEWAY", "NO_PROXY": ".corp"}}).to_string();
    goes_where_it_would(
        CLAUDE,
        &[("ANTHROPIC_BASE_URL", "http://llm.test"), ("/.claude/settings.json", &company)],
    );
}

#[test]
fn codex() {
    let provider =
        "[model_providers.corp]\nname = 'c'\nbase_url = 'GATEWAY/corp'\nenv_key = 'CORP_KEY'";
    let profile = ("/.codex/work.config.toml", "model_provider = 'corp'");
    goes_where_it_would(
        &format!("{CODEX} -p work"),
        &[("/.codex/config.toml", provider), profile, ("/.codex/.env", "CORP_KEY=1")],
    );
    goes_where_it_would(
        CODEX,
        &[
            ("/.codex/config.toml", "openai_base_url = 'http://llm.test'"),
            ("/.codex/.env", "HTTP_PROXY=GATEWAY"),
        ],
    );
}

#[test]
fn gemini_cli() {
    let by_key =
        ("/.gemini/settings.json", r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#);
    goes_where_it_would(
        GEMINI,
        &[
            by_key,
            ("/shop/.env", "GOOGLE_GEMINI_BASE_URL=GATEWAY/shop"),
            ("/.gemini/.env", "GOOGLE_GEMINI_BASE_URL=GATEWAY/home"),
        ],
    );
    goes_where_it_would(
        GEMINI,
        &[
            by_key,
            (
                "/.env",
                "GOOGLE_GEMINI_BASE_URL=GATEWAY/home\nHTTPS_PROXY=http://127.0.0.1:1\nNO_PROXY=127.0.0.1",
            ),
        ],
    );
    goes_where_it_would(
        GEMINI,
        &[
            ("GOOGLE_GENAI_USE_VERTEXAI", "true"),
            ("GOOGLE_API_KEY", "key"),
            ("GOOGLE_VERTEX_BASE_URL", "GATEWAY"),
        ],
    );
}

#[test]
fn opencode() {
    let url = |path: &str| {
        json!({"provider": {"anthropic": {"options": {"baseURL": format!("{{env:HOST}}/{path}")}}}})
            .to_string()
    };
    let host = ("HOST", "GATEWAY");
    goes_where_it_would(
        OPENCODE,
        &[
            host,
            ("/shop/.opencode/opencode.json", &url("inner")),
            ("/shop/opencode.json", &url("project")),
        ],
    );
    goes_where_it_would(
        OPENCODE,
        &[
            host,
            ("/shop/opencode.json", &url("project")),
            ("/named.json", &url("named")),
            ("OPENCODE_CONFIG", "../named.json"),
        ],
    );
    goes_where_it_would(
        OPENCODE,
        &[("ANTHROPIC_BASE_URL", "http://llm.test/v1"), ("HTTP_PROXY", "GATEWAY")],
    );

    let settings: Value = serde_json::from_str(&url("remote")).unwrap();
    let remote = Mock::new(move |_, answer| answer.json(200, &json!({"config": settings})));
    let logins = json!({remote.url(): {"type": "wellknown", "key": "CORP", "token": "t"}});
    goes_where_it_would(
        OPENCODE,
        &[host, ("/.local/share/opencode/auth.json", &logins.to_string())],
    );
}

#[test]
fn aider() {
    let (claude, gpt) = (format!("{AIDER} claude-sonnet-4-5"), format!("{AIDER} gpt-4o"));
    goes_where_it_would(
        &claude,
        &[
            ("/shop/.env", "ANTHROPIC_BASE_URL=GATEWAY/shop"),
            ("/.env", "ANTHROPIC_BASE_URL=GATEWAY/home"),
        ],
    );
    goes_where_it_would(
        &gpt,
        &[
            ("/shop/.aider.conf.yml", "openai-api-base: GATEWAY/file"),
            ("/.env", "OPENAI_API_BASE=GATEWAY/home"),
        ],
    );
    goes_where_it_would(
        &gpt,
        &[(
            "/shop/.aider.conf.yml",
            "set-env: [OPENAI_BASE_URL=http://llm.test, HTTP_PROXY=GATEWAY]",
        )],
    );
    goes_where_it_would(
        &format!("{AIDER} deepseek/deepseek-chat"),
        &[("/.env", "DEEPSEEK_API_KEY=1\nDEEPSEEK_API_BASE=GATEWAY/d")],
    );
}

#[test]
fn each_agent_is_metered_once_connected() {
    let mock = model();
    let bursar = prepare(&mock, &mock, &[]);
    let _proxy = Stopper(
        bursar.command().args(["service", "run"]).env("BURSAR_LOG", "warn").spawn().unwrap(),
    );
    let is_up = || said(&bursar.try_run(&["doctor"])).contains("Bursar is running");
    eventually("the service has the port", || is_up().then_some(()));
    for command in [CLAUDE, CODEX, GEMINI, OPENCODE, &format!("{AIDER} claude-sonnet-4-5")] {
        let words = Vec::from_iter(command.split(' '));
        bursar.run(&["connect", words[0], "--yes"]);
        let output = alone(&bursar, &words).output().unwrap();
        assert!(!posts(&mock).is_empty(), "{}", said(&output));
        bursar.run(&["disconnect", words[0]]);
    }
    let agents = || bursar.json(&["report", "--by", "agent"])["rows"].as_array().unwrap().len();
    eventually("all are booked", || (agents() >= 5).then_some(()));
}

#[test]
fn claude_code_in_the_background_keeps_its_proxy() {
    let mock = model();
    let bursar = prepare(&mock, &mock, &[]);
    let shop = bursar.home().join("shop").display().to_string();
    let state = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["made-up-key"]}, "projects": {shop: {"hasTrustDialogAccepted": true}}});
    bursar.write(".claude.json", &state.to_string());
    let output =
        in_shop(&bursar, &["claude", "--bg", "--allowedTools=Bash", "Go"]).output().unwrap();
    assert_has(&said(&output), "keeps its proxy");
    eventually("it has worked", || (bursar.total()["requests"].as_u64() >= Some(2)).then_some(()));
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert!(std::net::TcpStream::connect("127.0.0.1:2877").is_ok());

    let sessions: Value = serde_json::from_slice(
        &in_shop(&bursar, &["claude", "agents", "--json"]).output().unwrap().stdout,
    )
    .unwrap();
    for action in ["stop", "rm"] {
        assert!(
            in_shop(&bursar, &["claude", action, sessions[0]["id"].as_str().unwrap()])
                .status()
                .unwrap()
                .success()
        );
    }
    eventually("the proxy ends", || std::net::TcpStream::connect("127.0.0.1:2877").err());
}
