//! `bursar connect` and `disconnect`, and what `doctor` makes of them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::scripts::home;
use crate::support::*;

/// Each agent's file, with a key in it and a gateway.
const SETTINGS: [(&str, &str, &str); 5] = [
    (
        "claude",
        ".claude/settings.json",
        "{\n\t\"env\": {\n\t\t\"ANTHROPIC_BASE_URL\" : \"http://gate.test\",\n\t\t\"KEY\": \"CANARY\"\n\t}\n}\n",
    ),
    (
        "codex",
        ".codex/config.toml",
        "# CANARY é\nmodel_provider = 'corp'\n\n[model_providers.corp]\nname = 'c'\nbase_url = 'http://gate.test' # ours\n",
    ),
    ("gemini", ".gemini/.env", "GEMINI_API_KEY=CANARY\nGOOGLE_GEMINI_BASE_URL=http://gate.test\n"),
    (
        "opencode",
        ".config/opencode/opencode.jsonc",
        "// mine\n{\"provider\": {\"corp\": {\"options\": {\"baseURL\": \"http://gate.test\", \"apiKey\": \"CANARY\",}}}}\n",
    ),
    ("aider", ".env", "OPENAI_API_BASE=http://gate.test\nOPENAI_API_KEY=CANARY\n"),
];

/// The user's hidden files and folders.
fn dotfiles(bursar: &Bursar) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let is_hidden = |path: &PathBuf| {
        path.strip_prefix(bursar.home()).unwrap().to_string_lossy().starts_with('.')
    };
    let paths = files(bursar.home()).into_iter().filter(is_hidden);
    paths.map(|path| (path.clone(), std::fs::read(path).ok())).collect()
}

#[test]
fn any_file_comes_back_byte_for_byte_and_no_key_is_copied() {
    let mut rng = fastrand::Rng::with_seed(18);
    for (agent, file, text) in SETTINGS {
        for round in 0..6 {
            let (bursar, port) = home(&Mock::plain());
            let mark = if rng.bool() { "\u{feff}" } else { "" };
            let text = if rng.bool() { text.trim_end() } else { text };
            let text =
                format!("{mark}{}", text.replace('\n', if rng.bool() { "\r\n" } else { "\n" }));
            match round {
                0 => {}
                1 => _ = bursar.write(file, ""),
                _ => _ = bursar.write(file, &text),
            }
            let before = dotfiles(&bursar);
            let output = bursar.try_run(&["connect", agent, "--yes"]);
            assert_has(
                &said(&output),
                &format!("127.0.0.1:{port}/{}", if round > 1 { "gateway-" } else { "" }),
            );
            assert!(output.status.success() && output.stderr.is_empty(), "{}", said(&output));
            assert!(!said(&output).contains("CANARY"));
            assert_has(&bursar.run(&["connect", agent]), "connected already");
            for record in files(&bursar.home().join("connections")) {
                assert!(std::fs::read(&record).unwrap().len() < 2000);
                assert!(
                    !std::fs::read_to_string(record).unwrap().contains("67,65,78,65"),
                    "CANARY as bytes"
                );
            }
            bursar.run(&["disconnect", agent]);
            assert_eq!(dotfiles(&bursar), before, "{agent}: {text:?}");
        }
    }
}

#[test]
fn what_the_user_changes_meanwhile_stays() {
    for (agent, file, text) in SETTINGS {
        let (bursar, port) = home(&Mock::plain());
        let path = bursar.write(file, text);
        bursar.run(&["connect", agent, "--yes"]);
        bursar.write(file, &std::fs::read_to_string(&path).unwrap().replace("CANARY", "NEW_KEY"));
        bursar.run(&["disconnect", agent]);
        let now = std::fs::read_to_string(path).unwrap();
        assert!(
            now.contains("NEW_KEY")
                && now.contains("http://gate.test")
                && !now.contains(&port.to_string()),
            "{now}"
        );
    }
}

#[test]
fn nothing_changes_without_a_yes_and_a_link_stays_a_link() {
    let (bursar, _) = home(&Mock::plain());
    let real = bursar.write(".dotfiles/claude.json", "{}");
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
    let link = bursar.write(".claude/settings.json", "");
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    let asked = said(&bursar.try_run(&["connect", "claude"]));
    for part in
        ["+ ", "ANTHROPIC_BASE_URL", "No proxy is running", "Go on? [y/N]", "nothing was changed"]
    {
        assert_has(&asked, part);
    }
    assert_eq!(std::fs::read_to_string(&real).unwrap(), "{}");

    bursar.run(&["connect", "claude", "--yes"]);
    assert_has(&std::fs::read_to_string(&real).unwrap(), "/anthropic");
    assert_eq!(
        (link.is_symlink(), real.metadata().unwrap().permissions().mode() & 0o777),
        (true, 0o640)
    );
}

#[test]
fn a_file_that_could_not_be_connected_safely_is_left_alone() {
    let by_variable = r#"{"provider": {"anthropic": {"options": {"baseURL": "{env:GATEWAY}"}}}}"#;
    for (agent, file, text, cause) in [
        ("claude", ".claude/settings.json", r#"{"model": "opus",}"#, "not plain JSON"),
        ("opencode", ".config/opencode/opencode.json", by_variable, "follows a variable"),
    ] {
        let (bursar, _) = home(&Mock::plain());
        let path = bursar.write(file, text);
        assert_has(&bursar.fails(&["connect", agent, "--yes"]), cause);
        assert_eq!(std::fs::read_to_string(path).unwrap(), text);
    }
}

#[test]
fn doctor_finds_an_agent_that_points_at_a_dead_proxy() {
    let (mut bursar, port) = home(&Mock::plain());
    bursar.run(&["connect", "codex", "--yes"]);
    bursar.environment.push(("ANTHROPIC_BASE_URL", "http://127.0.0.1:1/p/shop/anthropic".into()));
    let doctor = bursar.try_run(&["doctor"]);
    assert!(!doctor.status.success());
    assert_has(
        &said(&doctor),
        &format!(
            "config.toml points codex at 127.0.0.1:{port}, where nothing listens; run `bursar service install`, or run `bursar disconnect codex`"
        ),
    );
    assert_has(&said(&doctor), "PROBLEM  agents: the environment points agents at 127.0.0.1:1,");

    bursar.environment.clear();
    let _proxy =
        Stopper(bursar.command().arg("serve").stdout(std::process::Stdio::null()).spawn().unwrap());
    eventually("the proxy is up", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
    assert_has(&said(&bursar.try_run(&["doctor"])), "ok       agents");
}
