//! Where `bursar run` sends each agent's calls, for each place in which the agent can be told.
//!
//! `scripts/agents` checks with the real agents that they read those places as we do.

use regex::Regex;

use crate::scripts::{CALL, agent, home, line};
use crate::support::*;

const GATEWAY: &str = "http://right.test";
/// Prints all through which Bursar points an agent.
const SHOW: &str = r#"[ -z "$PROBE" ] || exit; echo "$*"; env; cat "$BURSAR_HOME"/runs/*/claude-settings.json 2> /dev/null; true"#;

/// Runs a command in `shop/src`. `setup` has files, which start with a slash, and variables.
fn run(command: &str, setup: &[(&str, &str)]) -> (Bursar, bool, String) {
    let (bursar, _) = home(&Mock::plain());
    bursar.write("shop/.git/HEAD", "");
    bursar.write("shop/src/main.py", "");
    let mut words = shlex::split(command).unwrap();
    let flags = words.iter().take_while(|word| word.starts_with("--")).count();
    words.insert(flags, "--".into());
    for name in ["claude", "codex", "gemini", "opencode", "aider", "npx", "other"] {
        if command.contains(name) {
            agent(&bursar, name, SHOW);
        }
    }
    let mut run = bursar.command();
    run.env("PATH", format!("{}/bin:/usr/bin:/bin", bursar.home().display()));
    for (name, text) in setup {
        let text = text.replace("RIGHT", GATEWAY).replace("WRONG", "http://wrong.test");
        let text = text.replace('~', &bursar.home().display().to_string());
        match name.strip_prefix('/') {
            Some(path) => _ = bursar.write(path, &text),
            None => _ = run.env(name, text),
        }
    }
    let output =
        run.arg("run").args(words).current_dir(bursar.home().join("shop/src")).output().unwrap();
    (bursar, output.status.success(), said(&output))
}

/// Where the URL leads that follows `setting` in what the agent was given.
#[track_caller]
fn target(setting: &str, command: &str, setup: &[(&str, &str)]) -> String {
    let (bursar, has_started, text) = run(command, setup);
    assert!(has_started && !text.contains("past Bursar"), "{command}: {text}");
    let url = Regex::new(&format!(
        r#"\b{}\W+http://127.0.0.1:\d+/p/shop/s/[\w-]+/([^\s"]+)"#,
        regex::escape(setting)
    ));
    let found =
        url.unwrap().captures(&text).unwrap_or_else(|| panic!("{command}: {text}"))[1].to_owned();
    std::fs::read_to_string(bursar.home().join("gateways").join(&found)).unwrap_or(found)
}

#[track_caller]
fn assert_stops(command: &str, setup: &[(&str, &str)], cause: &str) {
    let (_, has_started, text) = run(command, setup);
    assert!(!has_started && !text.contains("BURSAR_SESSION"), "{text}");
    assert_has(&text, cause);
}

#[test]
fn claude_code_goes_by_its_settings_and_then_the_environment() {
    const URL: &str = "ANTHROPIC_BASE_URL";
    let right = r#"{"env": {"ANTHROPIC_BASE_URL": "RIGHT"}}"#;
    let wrong = &right.replace("RIGHT", "WRONG");
    let files = [
        "/.claude.json",
        "/.claude/settings.json",
        "/shop/src/.claude/settings.json",
        "/shop/src/.claude/settings.local.json",
        "/shop/.claude/settings.local.json",
    ];
    for winner in 0..files.len() {
        let mut setup =
            vec![(URL, "WRONG"), (files[winner], right), ("/shop/.claude/settings.json", wrong)];
        setup.extend(files[..winner].iter().map(|file| (*file, wrong.as_str())));
        assert_eq!(target(URL, "claude", &setup), GATEWAY, "{}", files[winner]);
    }
    let user = ("/.claude/settings.json", wrong.as_str());
    assert_eq!(
        target(URL, "claude --settings ../s.json", &[user, ("/shop/s.json", right)]),
        GATEWAY
    );
    assert_eq!(
        target(URL, "npx -y @anthropic-ai/claude-code@latest --setting-sources=local", &[user]),
        "anthropic"
    );
    assert_eq!(
        target(
            URL,
            "claude",
            &[user, (URL, "RIGHT"), ("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1")]
        ),
        GATEWAY
    );
    assert_eq!(
        target(URL, &format!("timeout 60 env A=b {URL}={GATEWAY} nice claude"), &[]),
        GATEWAY
    );
    assert_eq!(
        target(URL, "claude", &[(URL, "WRONG"), (user.0, &right.replace("RIGHT", ""))]),
        "anthropic"
    );
    assert_stops("claude", &[(user.0, &right.replace("}}", "},}"))], "not plain JSON");
    assert_stops("claude", &[(URL, "RIGHT?key=1")], "it has a query");
    assert_stops("claude", &[("HTTP_PROXY", "http://u:a#b@proxy.test")], "no valid URL");
}

#[test]
fn claude_codes_switches_choose_a_cloud() {
    let on = |switch: &str, more: &str| {
        format!(r#"{{"env": {{"CLAUDE_CODE_USE_{switch}": 1, "AWS_REGION": "eu-west-1"{more}}}}}"#)
    };
    for (switch, more, setting, expected) in [
        ("BEDROCK", "", "ANTHROPIC_BEDROCK_BASE_URL", "_region/eu-west-1/bedrock"),
        ("MANTLE", "", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "_region/eu-west-1/mantle/anthropic"),
        ("VERTEX", "", "ANTHROPIC_VERTEX_BASE_URL", "vertex/v1"),
        (
            "VERTEX",
            r#", "ANTHROPIC_VERTEX_BASE_URL": "RIGHT""#,
            "ANTHROPIC_VERTEX_BASE_URL",
            GATEWAY,
        ),
        (
            "FOUNDRY",
            r#", "ANTHROPIC_FOUNDRY_RESOURCE": "shop""#,
            "ANTHROPIC_FOUNDRY_BASE_URL",
            "https://shop.services.ai.azure.com/anthropic",
        ),
    ] {
        assert_eq!(
            target(setting, "claude", &[("/.claude/settings.json", &on(switch, more))]),
            expected
        );
    }
    assert_stops(
        "claude",
        &[("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_BEARER_TOKEN_BEDROCK", "t")],
        "set AWS_REGION",
    );
}

#[test]
fn codex_goes_by_its_flags_its_profile_and_its_file() {
    const URL: &str = "openai_base_url";
    let main = (
        "/.codex/config.toml",
        "openai_base_url = 'WRONG'\n[model_providers.corp]\nname = 'c'\nbase_url = 'RIGHT'",
    );
    let key = ("CODEX_API_KEY", "key");
    assert_eq!(
        target(
            URL,
            "codex exec -pwork",
            &[main, ("/.codex/work.config.toml", "openai_base_url = 'RIGHT'")]
        ),
        GATEWAY
    );
    assert_eq!(
        target(
            "corp.base_url",
            "codex --profile=work",
            &[main, ("/.codex/work.config.toml", "model_provider = 'corp'")]
        ),
        GATEWAY
    );
    assert_eq!(target("corp.base_url", "codex -cmodel_provider=corp", &[main]), GATEWAY);
    assert_eq!(target(URL, "codex exec --ignore-user-config", &[main, key]), "openai/v1");
    assert_eq!(
        target(
            URL,
            "codex",
            &[("OPENAI_BASE_URL", "WRONG"), ("/shop/.codex/config.toml", main.1), key]
        ),
        "openai/v1"
    );
    assert_eq!(
        target(
            "bedrock.base_url",
            "codex -c model_provider=amazon-bedrock",
            &[("/.codex/.env", "AWS_REGION=us-west-2")]
        ),
        "_region/us-west-2/mantle/openai/v1"
    );
    assert_stops(
        "codex",
        &[(main.0, "chatgpt_base_url = 'RIGHT'")],
        "name their URL as openai_base_url",
    );
    assert_stops(
        "codex",
        &[("/.codex/.env", "HTTP_PROXY=RIGHT\nNO_PROXY=.corp")],
        "lacks 127.0.0.1",
    );
    assert_stops("codex", &[(main.0, "a = 1\nb = 'key")], "line 2 is not valid TOML");
}

#[test]
fn gemini_cli_goes_by_the_environment_and_then_the_nearest_trusted_dotenv() {
    const URL: &str = "GOOGLE_GEMINI_BASE_URL";
    let (right, wrong) = ("GOOGLE_GEMINI_BASE_URL=RIGHT", "GOOGLE_GEMINI_BASE_URL=WRONG");
    let trust = |level| ("/.gemini/trustedFolders.json", level);
    let trusted = trust(r#"{"~/shop": "TRUST_FOLDER", "~": "DO_NOT_TRUST"}"#);
    assert_eq!(
        target(URL, "gemini", &[trusted, ("/shop/.gemini/.env", right), ("/shop/.env", wrong)]),
        GATEWAY
    );
    assert_eq!(target(URL, "gemini", &[trusted, (URL, "RIGHT"), ("/shop/.env", wrong)]), GATEWAY);
    assert_eq!(target(URL, "gemini --skip-trust", &[("/.gemini/.env", right)]), GATEWAY);
    assert_eq!(
        target(URL, "gemini --skip-trust", &[("/.gemini/.env", wrong), ("/shop/.env", "A=1")]),
        "gemini"
    );
    assert_eq!(
        target(URL, "gemini", &[trust(r#"{"~": "DO_NOT_TRUST"}"#), ("/shop/.env", wrong)]),
        "gemini"
    );
    assert_eq!(
        target(
            "GOOGLE_VERTEX_BASE_URL",
            "gemini",
            &[("GOOGLE_GENAI_USE_VERTEXAI", "true"), (URL, "WRONG")]
        ),
        "vertex"
    );
    assert_stops("gemini", &[("/shop/.env", right)], "whether you trust this folder");
}

#[test]
fn opencode_goes_by_all_its_layers() {
    const URL: &str = r#"anthropic":{"options":{"baseURL"#;
    let right = r#"{"provider": {"anthropic": {"options": {"baseURL": "{env:GATEWAY}"}}}}"#;
    let wrong = &right.replace("{env:GATEWAY}", "WRONG");
    let places = [
        "/.config/opencode/config.json",
        "/.config/opencode/opencode.jsonc",
        "/named.json",
        "/shop/opencode.json",
        "/shop/src/opencode.jsonc",
        "/shop/.opencode/opencode.json",
        "OPENCODE_CONFIG_CONTENT",
    ];
    for winner in 0..places.len() {
        let mut setup = vec![
            ("GATEWAY", "RIGHT"),
            ("OPENCODE_CONFIG", "~/named.json"),
            ("ANTHROPIC_BASE_URL", "WRONG"),
            (places[winner], right),
        ];
        setup.extend(places[..winner].iter().map(|place| (*place, wrong.as_str())));
        assert_eq!(target(URL, "opencode", &setup), GATEWAY, "{}", places[winner]);
    }
    assert_eq!(target(URL, "opencode", &[("/opencode.json", wrong)]), "anthropic/v1");
    assert_stops(
        "opencode",
        &[("/.local/share/opencode/auth.json", r#"{"https://corp.test": {"type": "wellknown"}}"#)],
        "settings from a server",
    );
}

#[test]
fn aider_goes_by_its_flags_its_dotenv_files_and_then_the_environment() {
    let flag = "set-env=ANTHROPIC_API_BASE";
    assert_eq!(
        target(
            flag,
            "aider",
            &[
                ("/shop/.env", "ANTHROPIC_API_BASE=RIGHT"),
                ("/.env", "ANTHROPIC_API_BASE=WRONG"),
                ("ANTHROPIC_API_BASE", "WRONG")
            ]
        ),
        GATEWAY
    );
    assert_eq!(
        target(
            "ANTHROPIC_API_BASE",
            "aider --env-file ../my.env",
            &[("/shop/my.env", "ANTHROPIC_BASE_URL=RIGHT/v1/messages")]
        ),
        GATEWAY
    );
    assert_eq!(
        target(
            "openai-api-base",
            "aider",
            &[("/.aider.conf.yml", "openai-api-base: RIGHT"), ("/.env", "OPENAI_API_BASE=WRONG")]
        ),
        GATEWAY
    );
    assert_eq!(
        target(
            "OPENAI_BASE_URL",
            "aider --openai-api-base http://wrong.test",
            &[("OPENAI_BASE_URL", "RIGHT")]
        ),
        GATEWAY
    );

    let settings =
        ("/shop/.aider.conf.yml", "set-env:\n  - ANTHROPIC_API_BASE=RIGHT\n  - MY_KEY=secret");
    assert_eq!(target(flag, "aider", &[settings]), GATEWAY);
    let (_, _, text) = run("aider", &[settings]);
    assert!(
        text.contains("\nMY_KEY=secret") && !text.lines().next().unwrap().contains("secret"),
        "{text}"
    );
}

#[test]
fn another_program_keeps_each_variables_own_target() {
    assert_eq!(
        target("ANTHROPIC_BASE_URL", "other", &[("ANTHROPIC_API_BASE", "WRONG")]),
        "anthropic"
    );
    assert_eq!(target("ANTHROPIC_API_BASE", "other", &[("ANTHROPIC_BASE_URL", "RIGHT")]), GATEWAY);
    let profiles = ("/.aws/config", "[default]\nregion = x\n[profile local]\nendpoint_url = WRONG");
    assert_eq!(target("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "other", &[profiles]), "bedrock");
    let dotenv = ("/shop/.env", "OPENAI_BASE_URL=RIGHT");
    assert_stops("other", &[dotenv], "Export OPENAI_BASE_URL first");
    assert_eq!(target("OPENAI_BASE_URL", "other", &[dotenv, ("OPENAI_BASE_URL", "")]), "openai/v1");
}

#[test]
fn a_bypass_is_announced_and_under_a_hard_budget_needs_the_users_word() {
    let login = r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#;
    for (command, setup) in [
        (
            "claude",
            ("/.claude/remote-settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "RIGHT"}}"#),
        ),
        ("claude", ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "1")),
        ("codex --oss", ("A", "")),
        ("bash -c 'true && codex exec'", ("A", "")),
        ("other run -- codex", ("A", "")),
        ("gemini", ("/.gemini/settings.json", login)),
        ("opencode run -m groq/llama", ("A", "")),
        ("opencode", ("/.local/share/opencode/auth.json", r#"{"openai": {"type": "oauth"}}"#)),
        ("aider", ("/.aider.conf.yml", "model: groq/llama")),
        ("other", ("/.aws/config", "[default]\nendpoint_url = RIGHT")),
        ("other", ("GOOGLE_GENAI_USE_VERTEXAI", "true")),
    ] {
        let soft =
            ("/config.toml", "port = 0\n[[budgets]]\nscope = 'all'\nusd = 1\nwarn_only = true");
        let (_, has_started, text) = run(command, &[setup, soft]);
        assert!(has_started && text.contains("past Bursar"), "{command}: {text}");
        let hard = ("/shop/.bursar.toml", "[[budgets]]\nusd = 1");
        assert_stops(command, &[setup, hard], "$1.00 per day for project shop cannot hold");
        assert_stops(&format!("--budget=1 {command}"), &[setup], "--allow-bypass");
        assert!(run(&format!("--allow-bypass {command}"), &[setup, hard]).1);
    }
}

#[test]
fn the_programs_that_an_agent_starts_get_the_users_own_variables() {
    let show = r#"'echo "[${ANTHROPIC_BASE_URL-}${GOOGLE_GEMINI_BASE_URL-}${OPENCODE_CONFIG_CONTENT-}${ANTHROPIC_API_BASE-}]"; env | grep -c "^[A-Z].*/runs/"'"#;
    for (name, variable, own, child) in [
        ("claude", "ANTHROPIC_BASE_URL", "http://it's.test", r#""$CLAUDE_CODE_SHELL_PREFIX""#),
        ("claude", "A", "", r#". "$CLAUDE_ENV_FILE"; sh -c"#),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", GATEWAY, "GEMINI_CLI=1 bash -c"),
        ("opencode", "OPENCODE_CONFIG_CONTENT", "{'share': '$(x)'}", r#""$SHELL" -c"#),
        ("opencode", "A", "", "OPENCODE_PID=1 bash -c"),
        ("aider", "A", "", r#""$SHELL" -c"#),
    ] {
        let (mut bursar, _) = home(&Mock::plain());
        bursar.environment.extend([("SHELL", "/bin/sh".into()), (variable, own.into())]);
        // The agent is itself a bash script here, as behind a version manager, and must keep its URL.
        let script = format!(
            "[ -z \"$PROBE\" ] || exit; env | grep -q /s/run- || exit 9; {child} {show}; true"
        );
        assert_eq!(
            bursar.run(&["run", "--", &agent(&bursar, name, &script)]),
            format!("[{own}]\n0\n"),
            "{name}"
        );
    }
}

#[test]
fn claude_code_gets_no_prefix_that_it_would_split() {
    let home = ("BURSAR_HOME", "~/work - old");
    let (_, _, text) = run("claude", &[home, ("/work - old/config.toml", "port = 0")]);
    assert!(text.contains("CLAUDE_ENV_FILE=") && !text.contains("SHELL_PREFIX"), "{text}");
}

#[test]
fn a_background_session_keeps_its_proxy_and_its_cap_until_it_is_removed() {
    let mock = Mock::plain();
    let (bursar, port) = home(&mock);
    let script = r#"[ -z "$PROBE" ] || exit; [ -z "$ANTHROPIC_BASE_URL" ] || exit 9
        [ "$1" != stop ] || exec rm -r .claude/jobs/a; mkdir -p .claude/jobs/a; echo "$1" | tee .claude/jobs/a/state.json"#;
    let claude = agent(&bursar, "claude", script);
    let flag = bursar.run(&["run", "--budget=0.006", "--", &claude, "--bg", "Go"]);
    std::thread::sleep(std::time::Duration::from_millis(400));
    let settings = std::fs::read(flag.trim().trim_start_matches("--settings=")).unwrap();
    let settings: Value = serde_json::from_slice(&settings).unwrap();
    let path = settings["env"]["ANTHROPIC_BASE_URL"]
        .as_str()
        .unwrap()
        .split_once(&port.to_string())
        .unwrap()
        .1;
    let body = json!({"model": SONNET, "max_tokens": 9, "messages": []}).to_string();
    let status = || {
        send(port, &format!("POST {path}/v1/messages"), &[], body.as_bytes())
            .unwrap()
            .reply()
            .unwrap()
            .status
    };
    assert_eq!(status(), 200);
    eventually("the call is booked", || (bursar.calls().len() == 1).then_some(()));
    assert_eq!(status(), 400);

    bursar.run(&["run", "--", &claude, "stop"]);
    eventually("the proxy ends", || std::net::TcpStream::connect(("127.0.0.1", port)).err());
}

#[test]
fn a_run_within_a_run_is_booked_once_and_a_runs_own_proxy_ends_with_it() {
    let mock = Mock::plain();
    let (bursar, _) = home(&mock);
    let inner = format!(
        "HTTPS_PROXY=http://127.0.0.1:1 {} run -- bash -c \"$0\"; read -r",
        env!("CARGO_BIN_EXE_bursar")
    );
    let mut outer = bursar.command();
    outer.args([
        "run",
        "--",
        "bash",
        "-c",
        &inner,
        &format!("{CALL} > /dev/null; echo ${{url%%/*}}"),
    ]);
    let piped = std::process::Stdio::piped;
    let mut outer = outer.stdin(piped()).stdout(piped()).stderr(piped()).spawn().unwrap();
    let own_port: u16 = line(&mut outer).trim().parse().unwrap();
    eventually("the inner proxy ends", || {
        std::net::TcpStream::connect(("127.0.0.1", own_port)).err()
    });
    outer.wait().unwrap();
    assert_eq!((mock.count(), bursar.calls().len()), (1, 1));
}
