//! The way back: a harmless call, whose result Bursar replaces by the text that it left out.

use crate::compaction::{NO_PAUSE_LEVERS, long_talk};
use crate::support::*;

const NO_FILE: &str = "File does not exist.";

/// A conversation whose log has been cut, and the path in its marker.
fn with_cut_log(dialect: Dialect, text: &str, bursar: &Bursar, mock: &Mock) -> (Talk, String) {
    let mut talk = Talk::new(dialect, "Build it.");
    let cut = talk.shell("make", text).newest_result(bursar, mock);
    let path = recall_path(&cut).to_owned();
    (talk, path)
}

fn lines(text: &str, first: usize, last: usize) -> String {
    text.split_inclusive('\n').take(last).skip(first - 1).collect()
}

#[test]
fn all_a_range_or_a_pattern_comes_back_without_a_file_and_stays_the_same() {
    let mock = Mock::plain();
    for dialect in Dialect::ALL {
        let mut bursar = Bursar::before(&mock, "");
        let text = log("a", 900);
        let (mut talk, path) = with_cut_log(dialect, &text, &bursar, &mock);
        std::fs::remove_dir_all(bursar.home().join("originals")).unwrap();
        bursar.configure("mode = 'observe'");

        assert_eq!(talk.read(&path, NO_FILE).newest_result(&bursar, &mock), text);
        let range = format!("[bursar: lines 400-402 of 900]\n{}", lines(&text, 400, 402));
        let command = format!("echo {path}/lines/400-402");
        assert_eq!(talk.shell(&command, "denied").newest_result(&bursar, &mock), range);
        let arguments = json!({"file_path": format!("/shop/{path}"), "offset": 400, "limit": 3});
        assert_eq!(
            talk.tools(&[("Read", arguments, NO_FILE)]).newest_result(&bursar, &mock),
            range
        );
        assert_eq!(
            talk.read(&format!("{path}/grep/STEP 45[0] "), NO_FILE).newest_result(&bursar, &mock),
            format!("[bursar: the lines that match, of 900]\n451:{}", lines(&text, 451, 451))
        );

        let before = talk.send(&bursar, &mock);
        bursar.restart();
        assert_eq!(talk.chat("Done.", "Go on.").send(&bursar, &mock)[..before.len()], before);
        assert_has(&bursar.run(&["why"]), "the agent recalled the output of Bash make");
        assert!(bursar.total()["saved_by_lever_usd"]["look_backs"].as_f64() < Some(0.0));
        bursar.kill();
        for file in files(bursar.home()).into_iter().filter(|file| file.is_file()) {
            let stored = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
            assert!(!stored.contains("step 400 of") && !stored.contains("STEP 45"), "{file:?}");
        }
    }
}

#[test]
fn the_marker_names_a_tool_that_the_agent_has() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    for (tools, call) in [
        (&["Bash", "Read"][..], "use Read on `bursar-output/"),
        (&["Bash", "read_many_files", "read_file"], "use read_file on `bursar-output/"),
        (&["Bash"], "run `echo bursar-output/"),
    ] {
        let mut talk = Talk::new(Dialect::Anthropic, call);
        talk.tools = tools.iter().map(|tool| tool.to_string()).collect();
        assert_has(&talk.shell("make", &log("a", 300)).newest_result(&bursar, &mock), call);
    }
}

#[test]
fn a_read_that_failed_is_no_error_once_it_is_answered() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let text = log("a", 300);
    let (mut talk, path) = with_cut_log(Dialect::Anthropic, &text, &bursar, &mock);
    let mut body = talk.read(&path, NO_FILE).body();
    body["messages"][4]["content"][0]["is_error"] = true.into();
    bursar.post(MESSAGES, &body);
    assert_eq!(mock.last().json()["messages"][4]["content"][0]["is_error"], false);

    let (mut talk, path) = with_cut_log(Dialect::Gemini, &text, &bursar, &mock);
    let mut body = talk.read(&path, NO_FILE).body();
    let response = "/contents/4/parts/0/functionResponse/response";
    *body.pointer_mut(response).unwrap() = json!({"error": NO_FILE});
    bursar.post(Dialect::Gemini.path(), &body);
    assert_eq!(mock.last().json().pointer(response), Some(&json!({"output": text})));
}

#[test]
fn only_a_call_that_asks_for_it_gets_the_text_and_no_other_result_is_lost() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let text = log("a", 300);
    let (mut talk, path) = with_cut_log(Dialect::Anthropic, &text, &bursar, &mock);
    let echo = format!("echo {path}");
    assert_eq!(talk.read("notes.txt", &echo).newest_result(&bursar, &mock), echo);
    assert_eq!(talk.shell("./hint", &path).newest_result(&bursar, &mock), path);
    let write = ("Write", json!({"file_path": path, "content": echo}), "written");
    assert_eq!(talk.tools(&[write]).newest_result(&bursar, &mock), "written");
    assert_eq!(
        talk.shell(&format!("./deploy; {echo}"), "deployed").newest_result(&bursar, &mock),
        format!("deployed\n{text}")
    );

    let mut stranger = Talk::new(Dialect::Anthropic, "Another task.");
    let answer = stranger.read(&path, NO_FILE).newest_result(&bursar, &mock);
    assert!(
        answer.contains("no result in this conversation") && !answer.contains("step"),
        "{answer}"
    );
}

#[test]
fn a_script_gets_back_the_output_inside_a_result_object() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let text = log("é", 300);
    let script =
        |command: &str| json!(format!("text(await tools.exec_command({{cmd: {command:?}}}))"));
    let printed =
        |output: &str| json!({"chunk_id": "a1", "exit_code": 0, "output": output}).to_string();
    let mut talk = Talk::new(Dialect::Anthropic, "Build it.");
    talk.tools = vec!["exec".into()];
    let cut =
        talk.tools(&[("exec", script("make"), &printed(&text))]).newest_result(&bursar, &mock);
    let path = recall_path(&cut);
    let recall = ("exec", script(&format!("echo {path}/lines/150")), &*printed(path));
    assert_eq!(
        talk.tools(&[recall]).newest_result(&bursar, &mock),
        format!("[bursar: lines 150-150 of 300]\n{}", lines(&text, 150, 150))
    );
}

#[test]
fn a_long_text_comes_back_in_parts() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[trim]\nhuge_bytes = 10000");
    let text = log("a", 300);
    let (mut talk, path) = with_cut_log(Dialect::Anthropic, &text, &bursar, &mock);
    let first = talk.read(&path, NO_FILE).newest_result(&bursar, &mock);
    let (start, notice) = first.split_once("[bursar: ").unwrap();
    let next = notice.rsplit(' ').next().unwrap().trim_end_matches("]\n");
    let second = talk.read(next, NO_FILE).newest_result(&bursar, &mock);
    assert_eq!([start, second.split_once('\n').unwrap().1].concat(), text);
}

#[test]
fn cleared_and_summarised_results_come_back_too() {
    let summaries =
        format!("{NO_PAUSE_LEVERS}[compaction]\nclearing = false\nceiling_tokens = 20000");
    for (model, settings) in
        [(SONNET, NO_PAUSE_LEVERS), (OPUS, NO_PAUSE_LEVERS), (SONNET, &summaries)]
    {
        let provider = Provider::new();
        let bursar = Bursar::before(&provider.mock, settings);
        let mut talk = long_talk(model, &bursar, &provider, 14);
        provider.sleep(&bursar, 600);
        talk.chat("Done.", "Now the docs.").send(&bursar, &provider.mock);
        let sent = provider.mock.last_turn().text();
        assert!(!sent.to_lowercase().contains("repeat"), "{sent}");

        let mut path = recall_path(&sent).to_owned();
        if path.ends_with("removed") {
            let list = talk
                .read(&format!("{path}/grep/f1.rs"), NO_FILE)
                .newest_result(&bursar, &provider.mock);
            path = recall_path(&list).to_owned();
        }
        assert_eq!(
            talk.read(&path, NO_FILE).newest_result(&bursar, &provider.mock),
            source("f1", 200)
        );
    }
}

#[test]
fn what_comes_back_passes_the_secrets_guard() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "secrets = 'off'");
    let env = bursar.write("shop/.env", "SHOP_KEY=sesame-150-opens\n");
    let token = |line: usize| format!("ghp_{}{line:03}", "aB3".repeat(12));
    let text: String =
        (0..300).map(|line| format!("issued {} for sesame-{line}-opens\n", token(line))).collect();
    let mut talk = Talk::new(Dialect::Anthropic, "Issue them.");
    talk.system += &format!("\nWorking directory: {}\n", env.parent().unwrap().display());
    let cut = talk.shell("./issue", &text).newest_result(&bursar, &mock);
    let path = recall_path(&cut);

    bursar.configure("secrets = 'replace'");
    assert_eq!(
        talk.read(&format!("{path}/lines/151"), NO_FILE).newest_result(&bursar, &mock),
        "[bursar: lines 151-151 of 300]\nissued [bursar:secret-withheld] for [bursar:secret-withheld]\n"
    );
    bursar.configure("secrets = 'warn'");
    talk.read(&format!("{path}/lines/152"), NO_FILE).send(&bursar, &mock);
    assert!(!mock.last().text().contains(&token(150)) && mock.last().text().contains(&token(151)));
    assert_has(
        &bursar.run(&["why"]),
        "a GitHub token in the output of Bash issue went to the provider",
    );
}

#[test]
fn the_guard_reads_the_output_inside_a_result_object() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "secrets = 'replace'");
    let script = json!(r#"text(await tools.exec_command({cmd: "cat .env"}))"#);
    let printed = |output: &str| json!({"exit_code": 0, "output": output}).to_string();
    let output = format!("# é\nghp_{}\nDB_PASSWORD=\"hunter two\"\n", "aB3".repeat(12));
    let mut talk = Talk::new(Dialect::Anthropic, "Look.");
    assert_eq!(
        talk.tools(&[("exec", script, &printed(&output))]).newest_result(&bursar, &mock),
        printed("# é\n[bursar:secret-withheld]\nDB_PASSWORD=\"[bursar:secret-withheld]\"\n")
    );
}
