//! Tool output is shortened at first sight, and can always be had back.

use crate::support::*;

fn setting() -> (Mock, Bursar, Talk) {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    (mock, bursar, Talk::caching(SONNET))
}

fn id_in(note: &str) -> &str {
    &note.split("bursar expand ").nth(1).expect("no way back")[..12]
}

#[test]
fn reads_and_diffs_stay_exact() {
    let (mock, bursar, mut talk) = setting();
    let text = log("a", 900);
    assert_eq!(talk.read("notes.log", &text).newest_result(&bursar, &mock), text);
    for command in [
        "wc x && cat x",
        "sed -n 1,900p y",
        "git diff HEAD~1",
        "cd src; nl -ba z | head -900",
        "git show HEAD:a.txt",
    ] {
        assert_eq!(talk.shell(command, &text).newest_result(&bursar, &mock), text, "{command}");
    }
    let code = source("a", 900);
    assert_eq!(talk.shell("./print-it", &code).newest_result(&bursar, &mock), code);
}

#[test]
fn a_fatal_line_and_its_traceback_survive_in_every_dialect() {
    let (mock, bursar, _) = setting();
    let failure = "Traceback (most recent call last):\n  File \"a.py\", line 3, in main\n    run()\nKeyError: 'x'\n";
    let text = [&log("a", 2500), "FATAL: out of disk\n", &log("b", 1000), failure, &log("c", 1500)]
        .concat();
    for dialect in Dialect::ALL {
        let sent = Talk::new(dialect, "go").shell("make all", &text).newest_result(&bursar, &mock);
        assert!(
            sent.len() < 6000 && sent.contains("FATAL: out of disk\n") && sent.contains(failure),
            "{sent}"
        );
        let (ours, kept): (Vec<&str>, Vec<&str>) =
            sent.lines().partition(|line| line.starts_with("[bursar: "));
        assert!(kept.iter().all(|kept| text.lines().any(|line| line == *kept)));
        assert_eq!(
            (kept.first().copied(), kept.last().copied()),
            (text.lines().next(), text.lines().last())
        );
        let left_out: usize =
            ours.iter().map(|note| note.split(' ').nth(1).unwrap().parse::<usize>().unwrap()).sum();
        assert_eq!(kept.len() + left_out, text.lines().count());
    }
    let mut body = Talk::caching(SONNET).shell("make", &text).body();
    body["messages"][2]["content"][0]["is_error"] = true.into();
    bursar.post(MESSAGES, &body);
    assert_eq!(mock.last().json()["messages"][2]["content"][0]["is_error"], true);
}

#[test]
fn words_arguments_and_signed_reasoning_are_never_edited() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[compaction]\nceiling_tokens = 1000\nsummaries = false");
    for dialect in Dialect::ALL {
        let mut talk = Talk::new(dialect, &log("pasted", 500));
        talk.chat(&log("answer", 500), &log("more", 500)).send(&bursar, &mock);
        for step in 0..8 {
            let write =
                ("Write", json!({"file_path": "a.log", "content": log("written", 300)}), "ok");
            talk.tools(&[
                write,
                ("Bash", json!({"command": format!("make {step}")}), &log(&step.to_string(), 500)),
                ("Read", json!({"file_path": format!("{step}.rs")}), &source("a", 200)),
            ])
            .think(&"c2lnbmVk".repeat(2000 + step));
            talk.send(&bursar, &mock);
        }
        let (sent, own) = (talk.send(&bursar, &mock), talk.own());
        assert!(
            sent.iter()
                .any(|piece| matches!(piece, Piece::Result(_, text) if text.contains("cleared"))),
            "{dialect:?}"
        );
        assert_eq!(sent.len(), own.len());
        assert!(
            sent.iter()
                .zip(&own)
                .all(|(sent, own)| sent == own || matches!(own, Piece::Result(..)))
        );
    }
}

#[test]
fn what_was_cut_can_be_had_by_file_by_command_or_by_asking_again() {
    let (mock, mut bursar, mut talk) = setting();
    let text = log("a", 900);
    let cut = talk.shell("make", &text).newest_result(&bursar, &mock);
    let id = id_in(&cut);
    let path = &bursar.home().join(format!("originals/{id}.txt"));
    bursar.restart();
    assert_eq!(
        (bursar.run(&["expand", id]), std::fs::read_to_string(path).unwrap()),
        (text.clone(), text.clone())
    );
    assert_eq!(
        talk.shell(&format!("bursar expand {id}"), &text).newest_result(&bursar, &mock),
        text
    );
    assert_eq!(talk.shell("make", &text).newest_result(&bursar, &mock), text);
    assert!(bursar.total()["saved_by_lever_usd"]["look_backs"].as_f64() < Some(0.0));

    bursar.set_clock(31 * 86_400);
    bursar.tick();
    assert_has(&bursar.fails(&["expand", id]), "has expired");
    assert_has(&std::fs::read_to_string(path).unwrap(), "has expired");
}

#[test]
fn a_marker_suggests_repeating_only_a_call_that_changes_nothing() {
    let (mock, bursar, mut talk) = setting();
    let cut = talk.shell("./send-invoices", &log("a", 900)).newest_result(&bursar, &mock);
    assert!(cut.contains("left out") && !cut.to_lowercase().contains("repeat"), "{cut}");

    let command = "./send-invoices; cat sent.txt";
    talk.shell(command, &source("a", 200)).send(&bursar, &mock);
    let pointer = talk.shell(command, &source("a", 200)).newest_result(&bursar, &mock);
    assert!(
        pointer.contains("identical") && !pointer.to_lowercase().contains("repeat"),
        "{pointer}"
    );

    // This agent can neither read a file nor run a command.
    let mut talk = Talk::caching(SONNET);
    talk.tools = vec!["run_tests".into(), "grep".into()];
    let text = log("b", 900);
    assert_eq!(talk.tools(&[("run_tests", json!({}), &text)]).newest_result(&bursar, &mock), text);
    let matches: String = text.lines().map(|line| format!("a.log:{line}\n")).collect();
    let cut =
        talk.tools(&[("grep", json!({"pattern": "step"}), &matches)]).newest_result(&bursar, &mock);
    assert!(cut.contains("Repeating this call") && !cut.contains("bursar-output"), "{cut}");
}

#[test]
fn no_cut_falls_inside_a_character() {
    let (mock, bursar, mut talk) = setting();
    talk.prefix = format!("/p/{}", "%F0%9F%A6%80".repeat(200));
    for shift in 0..4 {
        let text: String = (0..400)
            .map(|line| format!("{}{line}{}\r\n", "x".repeat(shift), "🦀日é".repeat(9)))
            .collect();
        let sent = talk
            .shell(&format!("./{}{shift}", "🦀".repeat(300)), &text)
            .newest_result(&bursar, &mock);
        assert!(sent.len() < text.len() / 2 && !sent.contains('\u{fffd}'));
        assert!(sent.split_inclusive('\n').all(
            |line| line.starts_with("[bursar") || text.contains(line) && line.ends_with("\r\n")
        ));
    }
    for command in [&["report"][..], &["report", "--source", "tool_results/Bash"], &["why"]] {
        let shown = bursar.run(command);
        assert!(shown.contains('🦀') && !shown.contains('\u{fffd}'), "{shown}");
    }
}

#[test]
fn noise_repeats_and_json_shrink_without_loss() {
    let (mock, bursar, mut talk) = setting();
    let plain: String = (0..90).map(|line| format!("built part {line}\n")).collect();
    let coloured = plain.replace("built", "\x1b[1;32mbuilt\x1b[0m");
    let sent = talk.shell("make a", &coloured).newest_result(&bursar, &mock);
    assert!(sent.starts_with(&format!("{plain}[bursar: colour codes removed. ")), "{sent}");
    assert_eq!(bursar.run(&["expand", id_in(&sent)]), coloured);
    assert_has(
        &talk.shell("make b", &"waiting for the lock\n".repeat(99)).newest_result(&bursar, &mock),
        "repeats 98 more times",
    );
    let json = format!(
        "[\n{}    1.10\n]",
        "    {\n        \"z\": \"two  spaces\",\n        \"a\": 12345678901234567890123\n    },\n"
            .repeat(20)
    );
    let minified =
        format!("[{}1.10]", r#"{"z":"two  spaces","a":12345678901234567890123},"#.repeat(20));
    assert_eq!(
        talk.shell("kubectl get pods -o json", &json).newest_result(&bursar, &mock),
        minified
    );
}

#[test]
fn a_repeated_read_becomes_a_pointer_once() {
    let (mock, bursar, mut talk) = setting();
    let text = source("a", 200);
    talk.read("a.rs", &text).send(&bursar, &mock);
    assert_has(
        &talk.read("a.rs", &text).newest_result(&bursar, &mock),
        "identical to the result of the same call",
    );
    assert_eq!(talk.read("a.rs", &text).newest_result(&bursar, &mock), text);
    assert_eq!(
        talk.read("a.rs", &source("b", 200)).newest_result(&bursar, &mock),
        source("b", 200)
    );
}

#[test]
fn limits_are_settings_and_a_repository_may_tune_them_and_nothing_else() {
    let (mock, bursar, mut talk) = setting();
    let root = bursar.write("shop/.git/HEAD", "").parent().unwrap().with_file_name("");
    talk.system += &format!("\nWorking directory: {}\n", root.display());
    let mut is_cut = |name: &str| {
        talk.shell(&format!("make {name}"), &log(name, 300)).newest_result(&bursar, &mock)
            != log(name, 300)
    };
    assert!(is_cut("a"));
    bursar.write("shop/.bursar.toml", "[trim]\nover_bytes = 100000");
    assert!(!is_cut("b"));
    bursar.write("shop/.bursar.toml", "[upstreams]\nanthropic = \"http://127.0.0.1:1\"");
    assert!(!is_cut("c"));
    assert_has(&bursar.log(), ".bursar.toml, line 1: unknown setting `upstreams`");
}
