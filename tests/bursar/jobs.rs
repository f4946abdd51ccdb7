//! `bursar run --budget` and `--json`.

use crate::scripts::{CALL, home};
use crate::support::*;

fn long_call() -> String {
    CALL.replace(r#""max_tokens":9"#, r#""max_tokens":1000"#)
}

/// Each long call costs $0.01503.
fn writes_all_it_may() -> Mock {
    Mock::new(|_, answer| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        answer.json(200, &message(SONNET, json!({"input_tokens": 10, "output_tokens": 1000})));
    })
}

fn job(bursar: &Bursar, flags: &[&str], script: &str) -> (Option<i32>, String, Value) {
    let words =
        [&["run", "--project=shop", "--json=receipt.json"], flags, &["--", "bash", "-c", script]];
    let output = bursar.try_run(&words.concat());
    let receipt = std::fs::read(bursar.home().join("receipt.json")).unwrap();
    (output.status.code(), said(&output), serde_json::from_slice(&receipt).unwrap())
}

#[test]
fn a_cap_holds_over_all_of_a_runs_sessions_and_no_other_run() {
    let mock = writes_all_it_may();
    let (bursar, _) = home(&mock);
    let in_new_session =
        long_call().replace("host:", r"x-claude-code-session-id: '$number'\r\nhost:");
    let script = format!("for number in 1 2 3 4 5 6; do {in_new_session}; done");
    for _ in 0..2 {
        let (status, text, receipt) = job(&bursar, &["--budget=0.05", "--tag=nightly"], &script);
        assert_eq!(status, Some(79), "{text}");
        assert_has(&text, "the budget of $0.05 for this run has no room");
        assert_usd(&receipt["total"]["cost_usd"], 0.04509);
        let fields =
            ["stopped_by_budget", "exit_status", "agent_exit_status", "budget_usd", "tags"];
        assert_eq!(
            json!(fields.map(|name| &receipt[name])),
            json!([true, 79, 0, 0.05, ["nightly"]])
        );
        assert_eq!(
            json!([receipt["refusals"][0]["refusals"], receipt["rows"][0]["key"]]),
            json!([3, SONNET])
        );
    }
    assert_eq!(mock.count(), 6);
}

#[test]
fn a_stopped_run_says_so_even_if_its_bill_cannot_be_printed() {
    let (bursar, _) = home(&Mock::plain());
    bursar.run(&["report"]);
    bursar.database().execute_batch("DROP TABLE shares").unwrap();
    let output = bursar.try_run(&["run", "--budget=0", "--", "bash", "-c", CALL]);
    assert_has(&said(&output), "cannot read the bill");
    assert_eq!(output.status.code(), Some(79));
}

#[test]
fn parallel_calls_wait_for_the_holds_on_a_cap() {
    let mock = writes_all_it_may();
    let (bursar, _) = home(&mock);
    let call = long_call();
    let (_, _, receipt) =
        job(&bursar, &["--budget=0.05"], &format!("for _ in $(seq 12); do ({call}) & done; wait"));
    assert_eq!(
        json!([receipt["total"]["requests"], receipt["stopped_by_budget"]]),
        json!([3, true])
    );
}

#[test]
fn the_agents_status_stays_unless_the_cap_has_stopped_it() {
    let (bursar, _) = home(&Mock::plain());
    let script = format!("{CALL}; exit 7");
    let (status, text, receipt) = job(&bursar, &["--budget=$5"], &script);
    assert_eq!((status, &receipt["stopped_by_budget"]), (Some(7), &json!(false)));
    assert_has(&text, "$4.99 left of $5.00 for this run");
    assert_eq!(job(&bursar, &["--budget=0"], &script).0, Some(79));
    assert_eq!(job(&bursar, &["--budget=5"], &script.replace(SONNET, "unheard-of")).0, Some(79));

    bursar.run(&["budget", "set", "shop", "0"]);
    let (status, _, receipt) = job(&bursar, &["--budget=5"], &script);
    assert_eq!((status, &receipt["refusals"][0]["refusals"]), (Some(7), &json!(1)));
}

#[test]
fn a_receipt_is_written_even_without_an_agent_and_checked_before_any_is_started() {
    let (bursar, _) = home(&Mock::plain());
    assert_eq!(
        bursar.try_run(&["run", "--json=r.json", "--", "no-such-agent"]).status.code(),
        Some(127)
    );
    let receipt: Value =
        serde_json::from_slice(&std::fs::read(bursar.home().join("r.json")).unwrap()).unwrap();
    assert_has(receipt["error"].as_str().unwrap(), "cannot run no-such-agent");
    assert_has(
        &bursar.fails(&["run", "--json=no/r.json", "--", "touch", "started"]),
        "a folder that exists",
    );
    assert!(!bursar.home().join("started").exists());
    assert_has(&bursar.fails(&["run", "--budget", "-1", "--", "true"]), "give ");
    bursar.configure("mode = 'ful'");
    bursar.fails(&["run", "--json=r.json", "--", "true"]);
    assert_has(&std::fs::read_to_string(bursar.home().join("r.json")).unwrap(), "config.toml");
}
