//! `bursar why --call`

use crate::compaction::{NO_PAUSE_LEVERS, long_talk, step};
use crate::support::*;

fn call(bursar: &Bursar, number: &str, more: &[&str]) -> Value {
    bursar.json(&[&["why", "--call", number], more].concat())
}

/// All of one side of a comparison.
fn side(edit: &Value, name: &str) -> String {
    let passages = edit["comparison"]["passages"].as_array().unwrap().iter();
    passages.map(|passage| passage["same"].as_str().or(passage[name].as_str()).unwrap()).collect()
}

#[test]
fn a_cut_is_shown_just_as_it_was_sent_and_got() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut talk = Talk::new(Dialect::Anthropic, "Build it.");
    talk.send(&bursar, &mock);
    let output = log("build", 300);
    let got = talk.shell("make all", &output).newest_result(&bursar, &mock);
    talk.chat("Done.", "Go on.").send(&bursar, &mock);

    assert_has(
        &bursar.run(&["why", "--call", "1"]),
        "The model got the content that the agent sent.",
    );
    let edit = &call(&bursar, "2", &[])["edits"][0];
    assert_eq!([side(edit, "sent"), side(edit, "got")], [output, got]);
    let text = bursar.run(&["why", "--call", "2"]);
    assert_has(&text, "Edit 1: cut lines from Bash make all");
    assert_has(&text, "\n  - [build] step 150 of");
    assert_has(&text, "\n  + [bursar: ");

    let later = call(&bursar, "3", &[]);
    let earlier = &later["edits"][0];
    assert_eq!([&earlier["first_call"], &earlier["comparison"]], [&json!(2), &Value::Null]);
    assert_eq!(earlier["saved_usd"], later["call"]["net_saved_usd"]);
    assert_eq!(earlier["saved_in_all_usd"], bursar.total()["saved_by_lever_usd"]["trimming"]);
    let by_id = call(&bursar, later["call"]["id"].as_str().unwrap(), &["--edit", "1"]);
    assert_eq!(by_id["edits"][0]["comparison"], edit["comparison"]);
    assert_has(&bursar.fails(&["why", "--call", "4"]), "give a number from 1 to 3");

    bursar.run(&["purge"]);
    let text = bursar.run(&["why", "--call", "2"]);
    assert_has(&text, "The original has expired");
    assert_has(&text, "\n  + [bursar: ");
}

/// The edits that are new on the last call, in a conversation that has been through the provider.
fn newest_edits(bursar: &Bursar) -> Vec<Value> {
    let calls = bursar.json(&["why"])["calls"].take();
    let last = calls.as_array().unwrap().iter().rfind(|call| call["purpose"] == "agent").unwrap();
    let edits = call(bursar, last["id"].as_str().unwrap(), &[])["edits"].take();
    edits.as_array().unwrap().iter().filter(|edit| edit["is_new"] == true).cloned().collect()
}

#[test]
fn cleared_results_are_shown_whoever_cleared_them_and_their_savings_add_up() {
    for (model, description) in
        [(SONNET, "cleared Read f1.rs"), (OPUS, "had the provider clear Read f1.rs")]
    {
        let provider = Provider::new();
        let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
        let mut talk = long_talk(model, &bursar, &provider, 10);
        provider.sleep(&bursar, 600);
        talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);

        let edits = newest_edits(&bursar);
        let first_read = edits.iter().find(|edit| edit["description"] == description).unwrap();
        assert_eq!(side(first_read, "sent"), source("f1", 200));
        let saved = edits.iter().filter_map(|edit| edit["saved_usd"].as_f64()).sum();
        assert!(saved > 0.0);
        assert_usd(&bursar.total()["saved_by_lever_usd"]["clearing"], saved);
    }
}

#[test]
fn a_summary_is_shown_beside_the_turns_that_it_replaced() {
    for model in [SONNET, OPUS] {
        let provider = Provider::new();
        let settings =
            format!("{NO_PAUSE_LEVERS}[compaction]\nceiling_tokens = 12000\nclearing = false");
        let bursar = Bursar::before(&provider.mock, &settings);
        let mut talk = long_talk(model, &bursar, &provider, 0);
        let summary = (0..20).find_map(|_| {
            step(&mut talk, &bursar, &provider);
            newest_edits(&bursar)
                .into_iter()
                .find(|edit| edit["description"] == "replaced the early turns by a summary")
        });
        let summary = summary.unwrap_or_else(|| panic!("{model}: {}", bursar.run(&["why"])));
        assert_has(&side(&summary, "sent"), "let f1_value_7 = ");
        assert!(
            !side(&summary, "got").is_empty()
                && summary["tokens_before"].as_u64() > summary["tokens_after"].as_u64()
        );
    }
}

#[test]
fn output_inside_a_json_result_is_compared_line_by_line() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let result = json!({"exit_code": 0, "output": log("build", 300)}).to_string();
    Talk::new(Dialect::Responses, "Build it.").shell("make all", &result).send(&bursar, &mock);
    assert_has(&bursar.run(&["why", "--call", "1"]), "\n  - [build] step 150 of");
}

#[test]
fn a_rewind_leaves_the_edits_of_the_turns_that_it_takes_back() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let start = || {
        let mut talk =
            Talk { prefix: "/s/one".into(), ..Talk::new(Dialect::Anthropic, "Build it.") };
        talk.shell("make first", &log("first", 300));
        talk
    };
    start().send(&bursar, &mock);
    start().shell("make second", &log("second", 300)).send(&bursar, &mock);
    start().send(&bursar, &mock);
    let counts =
        ["1", "2", "3"].map(|number| call(&bursar, number, &[])["edits"].as_array().unwrap().len());
    assert_eq!(counts, [1, 2, 1]);
}

#[test]
fn an_observed_call_says_what_would_have_been_done() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "mode = \"observe\"");
    Talk::new(Dialect::Anthropic, "Build it.")
        .shell("make all", &log("build", 300))
        .send(&bursar, &mock);
    let text = bursar.run(&["why", "--call", "1"]);
    assert_has(&text, "trimming: would have cut the output of Bash make all");
    assert_has(&text, "The model got what the agent sent.");
}

#[test]
fn a_failed_call_keeps_its_status_and_the_type_of_its_error_and_not_the_message() {
    let errors = [
        (
            Dialect::Anthropic,
            529,
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "private"}}),
            "overloaded_error",
        ),
        (
            Dialect::Anthropic,
            400,
            json!({"type": "error", "error": {"type": "invalid_request_error", "message": "private"}}),
            "invalid_request_error",
        ),
        (
            Dialect::Responses,
            429,
            json!({"error": {"type": "tokens", "code": "rate_limit_exceeded", "message": "private"}}),
            "tokens, rate_limit_exceeded",
        ),
        (
            Dialect::Gemini,
            429,
            json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "private"}}),
            "RESOURCE_EXHAUSTED",
        ),
    ];
    for (dialect, status, body, error_type) in errors {
        let mock = Mock::new(move |_, out| out.json(status, &body));
        let bursar = Bursar::before(&mock, "");
        Talk::new(dialect, "Build it.").read("a.rs", &source("a", 400)).try_send(&bursar);
        assert_eq!(bursar.column("error_type"), [error_type]);
        assert_has(&bursar.run(&["why"]), &format!("answered with {status} ({error_type})"));
    }
}
