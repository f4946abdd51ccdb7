//! Each agent gets cut text back: headless, in its default permissions, and without Bursar's home.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use regex::Regex;

use crate::model::{Move, playing};
use crate::support::*;
use crate::{SETTINGS, empty_home};

const PROMPT: &str = "Which steps are done?";
const SEARCH: &str = "grep -n step build.log";
/// Bursar's home becomes an empty folder, but for the settings that `bursar run` gives the agent.
const HIDE_HOME: &str = r#"#!/bin/bash
exec unshare --mount bash -ec '
mkdir "$HOME/runs"
mount --bind "$BURSAR_HOME/runs" "$HOME/runs"
mount -t tmpfs -o mode=700 none "$BURSAR_HOME"
mkdir "$BURSAR_HOME/runs"
mount --move "$HOME/runs" "$BURSAR_HOME/runs"
exec "$AGENTS/bin/$0" "$@"' "$(basename "$0")" "$@"
"#;

fn step(number: usize) -> String {
    format!("step {number} of the pipeline {}is done", "and all that it waits for ".repeat(4))
}

fn run(request: &str, command: &str) -> Move {
    if request.contains(r#""name":"exec""#) {
        let script = format!("text(await tools.exec_command({}))", json!({"cmd": command}));
        return Move::Call("exec".into(), script.into());
    }
    let shell = if request.contains(r#""name":"Bash""#) { "Bash" } else { "bash" };
    Move::Call(shell.into(), json!({"command": command, "description": "A step"}))
}

/// Searches the log, does what the marker says, and ends.
fn next_move(request: &str) -> (String, Move) {
    let turn = (0..2).take_while(|turn| request.contains(&format!("turn_{turn}"))).count();
    let marker = Regex::new(r"(?:use (\w+) on `|run `echo )(bursar-output/\w+)").unwrap();
    let chosen = match (turn, marker.captures(request)) {
        // Headless, Gemini CLI has no shell unless it is allowed one.
        (0, _) if request.contains(r#""name":"grep_search""#) => {
            Move::Call("grep_search".into(), json!({"pattern": "step"}))
        }
        (0, _) => run(request, SEARCH),
        (1, Some(marker)) => {
            let path = format!("{}/grep/step 50 ", &marker[2]);
            match marker.get(1).map(|tool| tool.as_str()) {
                Some("read") => Move::Call("read".into(), json!({"filePath": path})),
                Some(tool) => Move::Call(tool.into(), json!({"file_path": path})),
                None => run(request, &format!("echo '{path}'")),
            }
        }
        _ => Move::Say,
    };
    (format!("turn_{turn}"), chosen)
}

fn gets_cut_text_back(agent: &str, arguments: &[&str]) {
    let mock = playing(next_move);
    let bursar = empty_home(&mock);
    let user = Bursar::stopped("");
    SETTINGS.iter().for_each(|(name, text)| _ = user.write(name, text));
    let log: String = (0..95).map(|number| step(number) + "\n").collect();
    let shop = user.write("shop/build.log", &log).with_file_name("");
    assert!(
        Command::new("git").args(["init", "-q"]).current_dir(&shop).status().unwrap().success()
    );
    let program = user.write(&format!("bin/{agent}"), HIDE_HOME);
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();

    let mut command = bursar.command();
    command.args(["run", "--"]).arg(program).args(arguments).current_dir(shop);
    command.env("HOME", user.home()).env("AGENTS", std::env::var_os("AGENTS").unwrap());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", said(&output));

    let requests = mock.requests();
    let after = |turn: &str| {
        let mut bodies = requests.iter().map(|request| request.text());
        bodies.find(|body| body.contains(turn)).unwrap_or_else(|| panic!("{}", said(&output)))
    };
    assert_has(&after("turn_0"), "similar lines left out");
    assert!(!after("turn_0").contains(&step(50)));
    assert_has(&after("turn_1"), &step(50));
    eventually("the proxy ends", || std::net::TcpStream::connect("127.0.0.1:2877").err());
}

#[test]
fn claude_code() {
    gets_cut_text_back("claude", &["-p", PROMPT, "--model", OPUS]);
}

#[test]
fn codex() {
    gets_cut_text_back("codex", &["exec", "-m", "gpt-6.1-sol", PROMPT]);
}

#[test]
fn gemini_cli() {
    gets_cut_text_back("gemini", &["-p", PROMPT, "-m", "gemini-3.1-pro-preview", "--skip-trust"]);
}

#[test]
fn opencode() {
    gets_cut_text_back(
        "opencode",
        &["run", "-m", "anthropic/claude-sonnet-5-5", "--title", "t", PROMPT],
    );
}
