//! `bursar run`, `env`, `doctor` and `config`, with shell scripts in the agents' places.

use std::process::Stdio;

use crate::scripts::{CALL, agent, home, line};
use crate::support::*;

#[test]
fn a_run_starts_a_proxy_passes_the_status_on_prints_its_bill_and_leaves_nothing() {
    let mock = Mock::plain();
    let (bursar, port) = home(&mock);
    bursar.run(&["budget", "set", "my shop", "5"]);
    let output = bursar.try_run(&[
        "run",
        "--project",
        "my shop",
        "--",
        "bash",
        "-c",
        &format!("{CALL}; exit 7"),
    ]);
    assert_eq!(
        (output.status.code(), String::from_utf8(output.stdout).unwrap().trim()),
        (Some(7), "HTTP/1.1 200 Status")
    );
    for part in
        ["$0.0060 for 1 call in my shop", "largest item: user_text", "$4.99 left of $5.00 per day"]
    {
        assert_has(&String::from_utf8_lossy(&output.stderr), part);
    }
    eventually("the proxy ends", || std::net::TcpStream::connect(("127.0.0.1", port)).err());
    assert_eq!(bursar.try_run(&["run", "--", "no-such-agent"]).status.code(), Some(127));
}

#[test]
fn each_run_has_its_own_mode_whichever_run_started_the_proxy() {
    let mock = Mock::plain();
    let (bursar, _) = home(&mock);
    let mut talk = Talk::new(crate::support::Dialect::Anthropic, "Build it.");
    let mut first = bursar.command();
    first.args(["run", "--", "bash", "-c", "echo ready; read -r"]).env("BURSAR_MODE", "observe");
    let mut first =
        first.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(line(&mut first), "ready\n");

    let mut is_cut = |flags: &[&str], variable: Option<&str>| {
        let name = format!("part-{}", mock.count());
        bursar.write(
            "body",
            &talk.shell(&format!("make {name}"), &log(&name, 200)).body().to_string(),
        );
        let call = CALL.replacen("\n", "; body=$(cat body)\n", 1);
        let mut run = bursar.command();
        run.arg("run").args(flags).args(["--", "bash", "-c", &call]);
        assert!(
            run.envs(variable.map(|mode| ("BURSAR_MODE", mode))).output().unwrap().status.success()
        );
        !mock.last().text().contains(&format!("[{name}] step 100 "))
    };
    assert!(is_cut(&[], None));
    assert!(!is_cut(&["--mode", "lossless"], None));
    assert!(!is_cut(&[], Some("observe")));
    assert!(is_cut(&["--mode", "full"], Some("observe")));
    bursar.write(".bursar.toml", "mode = 'lossless'");
    assert!(!is_cut(&[], None));
    assert_has(&String::from_utf8_lossy(&bursar.try_run(&["doctor"]).stdout), "in lossless mode");
    drop(first.stdin.take());
    first.wait().unwrap();
}

#[test]
fn one_run_ending_or_being_killed_never_cuts_off_another() {
    let mock = Mock::plain();
    let (bursar, _) = home(&mock);
    let start = || {
        let script = format!("trap 'exit 9' TERM; echo ready; read -r; {CALL}");
        let mut child = bursar
            .command()
            .args(["run", "--", "bash", "-c", &script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        assert_eq!(line(&mut child), "ready\n");
        child
    };
    let (mut first, mut second) = (start(), start());
    let input = (first.stdin.take(), second.stdin.take());
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", first.id())])
        .status()
        .unwrap();
    assert_eq!(first.wait().unwrap().code(), Some(9));
    second.kill().and_then(|()| second.wait()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(400));
    drop(input);
    assert_has(&line(&mut second), "200");
    eventually("the killed run's files go", || {
        (!bursar.home().join("runs").exists()).then_some(())
    });
}

#[test]
fn only_the_child_is_set_up_and_its_gateway_and_tool_search_stay() {
    let (mock, gateway) = (Mock::plain(), Mock::plain());
    let (mut bursar, _) = home(&mock);
    bursar.environment.push(("no_proxy", ".corp.example".into()));
    let claude = agent(
        &bursar,
        "claude",
        &format!(
            "[ -z \"$PROBE\" ] || exit; echo \"$ENABLE_TOOL_SEARCH $NO_PROXY\"; [ $# = 0 ] || cat \"${{1#--settings=}}\"; {CALL}"
        ),
    );
    assert!(
        bursar.run(&["run", "--", &claude]).starts_with("true .corp.example,127.0.0.1,localhost\n")
    );

    let own = json!({"env": {"ANTHROPIC_BASE_URL": format!("{}/llm", gateway.url())}}).to_string();
    let file = bursar.write(".claude/settings.json", &own);
    assert_has(
        &bursar.run(&["run", "--", &claude, "--settings", r#"{"model":"opus"}"#]),
        r#"{"model":"opus","env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:"#,
    );
    assert_eq!((mock.count(), gateway.last().line.as_str()), (1, "POST /llm/v1/messages"));
    assert_eq!((std::fs::read_to_string(file).unwrap(), bursar.calls().len()), (own, 2));
    assert_has(
        &String::from_utf8_lossy(&bursar.try_run(&["doctor"]).stdout),
        "sets ANTHROPIC_BASE_URL, which beats the environment",
    );
}

#[test]
fn codex_and_opencode_keep_their_own_providers_and_logins() {
    let (bursar, _) = home(&Mock::plain());
    let [codex, opencode] = ["codex", "opencode"].map(|name| {
        agent(&bursar, name, "[ -n \"$PROBE\" ] || echo \"$* $OPENCODE_CONFIG_CONTENT\"")
    });
    bursar.write(".codex/auth.json", r#"{"auth_mode":"chatgpt","tokens":{}}"#);
    assert_has(&bursar.run(&["run", "--", &codex, "exec"]), "/chatgpt\" exec");
    bursar.write(
        ".codex/config.toml",
        "model_provider = \"corp\"\n[model_providers.corp]\nbase_url = \"http://127.0.0.1:1/v1\"",
    );
    assert_has(
        &bursar.run(&["run", "--", &codex, "exec", "-c", "a=1", "hi"]),
        "exec -c a=1 -c model_providers.corp.base_url=\"http://127.0.0.1:",
    );
    bursar.write(".config/opencode/opencode.jsonc", "// mine\n{\"provider\": {\"corp\": {\"options\": {\"baseURL\": \"http://127.0.0.1:1/v1\",}}}}");
    let settings: Value = serde_json::from_str(&bursar.run(&["run", "--", &opencode])).unwrap();
    assert_has(settings["provider"]["corp"]["options"]["baseURL"].as_str().unwrap(), "/gateway-");
    assert_has(
        settings["provider"]["google"]["options"]["baseURL"].as_str().unwrap(),
        "/gemini/v1beta",
    );
}

#[test]
fn a_conversation_resumed_in_another_run_keeps_its_edits() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk { prefix: "/p/shop/s/run-1".into(), ..Talk::caching(SONNET) };
    let before = talk.shell("make", &log("a", 900)).send(&bursar, &mock);
    talk.prefix = "/p/shop/s/run-2".into();
    talk.messages[0]["content"][0]["text"] = "Fix the build. Today is another day.".into();
    assert_eq!(talk.chat("Done.", "More.").send(&bursar, &mock)[1..3], before[1..]);
    assert_eq!(bursar.column("session"), ["run-1", "run-2"]);
}

#[test]
fn env_config_and_doctor_tell_how_things_stand() {
    let (mut bursar, port) = home(&Mock::plain());
    let url = format!("http://127.0.0.1:{port}/p/it%27s/openai/v1");
    assert_has(
        &bursar.run(&["env", "--project", "it's"]),
        &format!("export OPENAI_BASE_URL='{url}'\n"),
    );
    bursar.environment.extend([("OPENAI_BASE_URL", url), ("BURSAR_MODE", "observe".into())]);
    assert_has(
        &bursar.run(&["env", "--format", "json"]),
        &format!("\"OPENAI_API_BASE\": \"http://127.0.0.1:{port}/_mode/observe/openai/v1\""),
    );

    let settings = bursar.json(&["config"])["settings"].take();
    for (name, value, origin) in [
        ("port", json!(port), "config.toml"),
        ("mode", json!("observe"), "BURSAR_MODE"),
        ("cache.renewals", json!(true), "default"),
    ] {
        assert!(
            settings
                .as_array()
                .unwrap()
                .contains(&json!({"name": name, "value": value, "origin": origin})),
            "{settings}"
        );
    }
    let _taken = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    bursar.set_clock(3650 * 86_400);
    let doctor = bursar.try_run(&["doctor"]);
    for part in
        ["ok       ledger", "is taken by another program", "days old; run `bursar prices update`"]
    {
        assert_has(&String::from_utf8_lossy(&doctor.stdout), part);
    }
    assert!(!doctor.status.success() && bursar.run(&["completions", "bash"]).contains("budget"));
}

#[test]
fn secrets_are_named_by_default_and_on_request_reach_neither_provider_nor_store() {
    let mock = Mock::plain();
    let mut bursar = Bursar::before(&mock, "");
    let token = format!("ghp_{}", "aB3".repeat(12));
    assert_eq!(
        Talk::caching(SONNET).read("deploy.sh", &token).newest_result(&bursar, &mock),
        token
    );
    assert_has(
        &bursar.run(&["why"]),
        "a GitHub token in the output of Read deploy.sh went to the provider",
    );

    bursar.configure("secrets = \"replace\"");
    let env = bursar.write("shop/.env", "DB_PASSWORD=correct-horse-9\n");
    let mut talk = Talk::new(
        Dialect::Chat,
        &format!("Working directory: {}", env.parent().unwrap().display()),
    );
    talk.read(".env", "1\tDB_PASSWORD=correct-horse-9\n").send(&bursar, &mock);
    let before = talk
        .shell("make", &format!("{}using correct-horse-9 and {token}\n", log("a", 900)))
        .send(&bursar, &mock);
    assert_eq!(
        before[3],
        Piece::Result("call_1_0".into(), "1\tDB_PASSWORD=[bursar:secret-withheld]\n".into())
    );
    bursar.configure("secrets = \"off\"");
    std::fs::remove_file(env).unwrap();
    bursar.restart();
    assert_eq!(talk.chat("Done.", "More.").send(&bursar, &mock)[..before.len()], before);

    let stored = std::fs::read_dir(bursar.home().join("originals"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain(["ledger.db", "ledger.db-wal", "log"].map(|name| bursar.home().join(name)));
    for bytes in stored.map(|path| std::fs::read(path).unwrap()).chain([mock.last().body]) {
        assert!(
            ["correct-horse", &token]
                .iter()
                .all(|secret| !String::from_utf8_lossy(&bytes).contains(secret))
        );
    }
}

#[test]
fn a_login_is_handed_the_ceiling_unless_the_user_has_set_its_own() {
    let (bursar, port) = home(&Mock::plain());
    bursar.configure(&format!("port = {port}\ncompaction.ceiling_tokens = 180000"));
    let shown = |name: &str, words: &[&str], variables: &[(&str, &str)]| {
        let program = agent(&bursar, name, r#"echo "window=$CLAUDE_CODE_AUTO_COMPACT_WINDOW $*""#);
        let mut run = bursar.command();
        run.args(["run", "--", &program]).args(words).envs(variables.iter().copied());
        String::from_utf8(run.output().unwrap().stdout).unwrap()
    };
    assert_has(&shown("claude", &[], &[]), "window=180000 ");
    assert_has(&shown("claude", &[], &[("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "5")]), "window=5 ");
    assert_has(&shown("claude", &["--settings", "{autoCompactWindow: 1}"], &[]), "window= ");
    assert_has(&shown("claude", &[], &[("ANTHROPIC_API_KEY", "key")]), "window= ");
    assert_has(&shown("claude", &[], &[("BURSAR_MODE", "lossless")]), "window= ");

    let limit = "model_auto_compact_token_limit";
    assert_has(&shown("codex", &[], &[]), &format!("-c {limit}=180000"));
    assert!(!shown("codex", &["-c", &format!("{limit}=9")], &[]).contains("180000"));
    assert!(!shown("codex", &[&format!("--config={limit}=9")], &[]).contains("180000"));
    assert!(!shown("codex", &[], &[("CODEX_API_KEY", "key")]).contains(limit));
}

#[test]
fn a_run_says_so_if_it_could_not_have_the_flex_tier() {
    let mock = Mock::plain();
    let (bursar, _) = home(&mock);
    let output = bursar.try_run(&["run", "--tier", "flex", "--", "bash", "-c", CALL]);
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        "calls to claude-sonnet-4-6 went without the flex tier, as the model has none",
    );
}

#[test]
fn a_run_books_an_agent_under_its_own_session_with_the_runs_tags_and_its_own_receipt() {
    let mock = Mock::plain();
    let (bursar, _) = home(&mock);
    bursar.write(".git/HEAD", "ref: refs/heads/fix/cart\n");
    let as_claude =
        CALL.replace("host: localhost", r"x-claude-code-session-id: own-id\r\nhost: localhost");
    let run = |flags: &[&str], script: &str| {
        let output = bursar.try_run(
            &[&["run"], flags, &["--", "bash", "-c", &format!("{script}; echo $BURSAR_SESSION")]]
                .concat(),
        );
        assert_has(&String::from_utf8_lossy(&output.stderr), "$0.0060 for 1 call");
        String::from_utf8(output.stdout).unwrap().lines().last().unwrap().to_owned()
    };
    let first = run(&["--tag", "nightly", "--tag", "=cart"], &as_claude);
    run(&["--tag", "nightly"], &as_claude);
    let third = run(&[], CALL);
    assert_eq!(bursar.column("session"), ["own-id", "own-id", &third]);
    assert_eq!(bursar.column("branch"), ["fix/cart"; 3]);

    let by_tag = bursar.json(&["report", "--by", "tag"]);
    let rows = by_tag["rows"].as_array().unwrap().iter();
    let counts: Value =
        rows.map(|row| (row["key"].as_str().unwrap(), row["requests"].clone())).collect();
    assert_eq!(
        [&counts, &by_tag["total"]["requests"]],
        [&json!({"nightly": 2, "=cart": 1, "": 1}), &json!(3)]
    );
    assert_has(
        &bursar.run(&["report", "--by", "session", "--csv"]),
        ",hi,fix/cart,\"'=cart, nightly\"",
    );
    assert_eq!(bursar.json(&["report", "--session", &first])["total"]["requests"], 1);
    assert_eq!(bursar.json(&["why", &first])["session"], "own-id");
    assert_has(&bursar.fails(&["run", "--tag", " ", "--", "true"]), "a tag needs a name");
}
