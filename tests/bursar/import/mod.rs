//! `bursar import`

mod agents;
mod logs;
mod proxied;
mod reports;

use std::io::Write;

use logs::*;

use crate::support::*;

const SHOP: &str = ".claude/projects/-src-shop/s1.jsonl";

/// Imports, and returns the report's total.
fn import(bursar: &Bursar) -> Value {
    bursar.run(&["import"]);
    bursar.total()
}

/// Each row's key and number of calls.
fn calls_by(bursar: &Bursar, grouping: &str) -> Value {
    let rows = bursar.json(&["report", "--by", grouping])["rows"].take();
    let pair = |row: &Value| (row["key"].as_str().unwrap().to_owned(), row["requests"].clone());
    rows.as_array().unwrap().iter().map(pair).collect()
}

#[track_caller]
fn assert_sources_add_up(bursar: &Bursar, selection: &[&str]) {
    let report = bursar.json(&[&["report", "--by", "source"], selection].concat());
    for column in
        ["cost_usd", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
    {
        let parts =
            report["rows"].as_array().unwrap().iter().map(|row| row[column].as_f64().unwrap());
        assert_usd(&report["total"][column], parts.sum());
    }
}

#[test]
fn an_empty_report_offers_the_import_which_says_where_it_looked() {
    let bursar = Bursar::stopped("");
    assert_has(&bursar.run(&["report"]), "`bursar import`");
    assert_has(&bursar.run(&["import"]), ".codex/archived_sessions");
    assert_has(&bursar.fails(&["import", "missing"]), "missing does not exist");
    assert_has(&bursar.fails(&["import", "config.toml"]), "it holds no call");
}

#[test]
fn imported_calls_are_marked_and_count_against_no_budget_even_when_repriced() {
    let bursar = Bursar::stopped("");
    bursar.write(SHOP, &text_of(&claude("s1", 0..5)));
    bursar.run(&["budget", "set", "shop", "5", "--per", "total"]);
    let total = import(&bursar);
    assert_usd(&total["cost_usd"], claude_usd(0..5));
    assert_eq!(total["without_bursar_usd"], total["cost_usd"]);
    assert_eq!((&total["imported_requests"], &total["prompts"]), (&json!(5), &json!(1)));
    let call = &bursar.calls()[0];
    assert_eq!(
        [&call["imported"], &call["duration_ms"], &call["branch"]],
        [&json!(1), &Value::Null, &json!("main")]
    );

    bursar.configure(&format!("[prices.\"{SONNET}\"]\noutput = 1015"));
    bursar.run(&["prices", "reprice"]);
    assert_usd(&bursar.total()["cost_usd"], claude_usd(0..5) + 0.25);
    assert_sources_add_up(&bursar, &[]);
    let spent: i64 =
        bursar.database().query_row("SELECT count(*) FROM spending", [], |row| row.get(0)).unwrap();
    assert_eq!(spent, 0);
}

#[test]
fn only_changed_logs_are_read_again() {
    let bursar = Bursar::stopped("");
    bursar.write(SHOP, &text_of(&claude("s1", 0..3)));
    bursar.write(".codex/sessions/rollout-a.jsonl", &text_of(&codex(0..2)));
    assert_eq!(bursar.json(&["import"])["new_calls"], 5);
    assert_eq!(bursar.json(&["import"])["logs_read"], 0);
    bursar.write(SHOP, &text_of(&claude("s1", 0..4)));
    let summary = bursar.json(&["import"]);
    assert_eq!(["logs_read", "new_calls", "known_calls"].map(|key| &summary[key]), [1, 1, 3]);
}

#[test]
fn a_log_that_is_imported_as_it_grows_comes_to_the_same_bill() {
    let mut growing_answers = claude("s1", 0..8);
    for first_line in growing_answers.iter_mut().skip(1).step_by(3) {
        first_line["message"]["usage"]["output_tokens"] = json!(2);
    }
    let rollout = [codex_meta("one", 0, json!({})), codex(0..8)].concat();
    let logs =
        [(SHOP, text_of(&growing_answers)), (".codex/sessions/rollout-a.jsonl", text_of(&rollout))];
    let at_once = Bursar::stopped("");
    for (name, text) in &logs {
        at_once.write(name, text);
    }
    let expected = import(&at_once);
    assert_eq!(expected["output_tokens"], 800);

    let mut rng = fastrand::Rng::with_seed(17);
    let bursar = Bursar::stopped("");
    for (name, text) in &logs {
        let mut file = std::fs::File::create(bursar.write(name, "")).unwrap();
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            file.write_all(rest.split_off(..rng.usize(1..900).min(rest.len())).unwrap()).unwrap();
            assert_eq!(bursar.json(&["import"])["damaged_lines"], 0);
        }
    }
    assert_eq!(bursar.total(), expected);
    assert_sources_add_up(&bursar, &[]);
}

#[test]
fn a_damaged_line_is_skipped_and_counted() {
    let bursar = Bursar::stopped("");
    let (start, rest) = (text_of(&claude("s1", 0..2)), text_of(&claude("s1", 2..4)));
    bursar.write(SHOP, &format!("\0\0\0\n{start}{{\"type\": \"assis\n\n{rest}"));
    let output = bursar.try_run(&["import"]);
    assert_has(&String::from_utf8_lossy(&output.stdout), "Skipped 2 damaged lines in 1 log.");
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        "s1.jsonl: skipped 2 damaged lines, from line 1",
    );
    assert_eq!(bursar.total()["requests"], 4);
}

#[test]
fn a_log_gives_the_same_bill_however_it_was_saved() {
    let lines = claude("s1", 0..3);
    let text = text_of(&lines);
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{}", text.trim_end()).into_bytes(),
        text.replace("\"output_tokens\":50", "\"output_tokens\":\"50\"").into_bytes(),
        serde_json::to_vec_pretty(&lines).unwrap(),
        zstd::encode_all(text.as_bytes(), 0).unwrap(),
        utf16,
    ];
    for bytes in saved {
        let bursar = Bursar::stopped("");
        std::fs::write(bursar.write(SHOP, ""), bytes).unwrap();
        assert_usd(&import(&bursar)["cost_usd"], claude_usd(0..3));
    }
}

#[test]
fn two_imports_at_once_count_each_call_once() {
    let bursar = Bursar::stopped("");
    bursar.write(SHOP, &text_of(&claude("s1", 0..600)));
    std::thread::scope(|scope| {
        [0, 1].map(|_| scope.spawn(|| bursar.run(&["import"]))).map(|run| run.join().unwrap())
    });
    assert_eq!(bursar.total()["requests"], 600);
    assert_sources_add_up(&bursar, &[]);
}
