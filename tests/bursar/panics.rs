//! A panic in any stage costs one request at most. Debug builds panic where a file says.

use crate::support::*;

/// Runs `work` while that stage panics.
fn while_failing<T>(bursar: &Bursar, stage: &str, work: impl FnOnce() -> T) -> T {
    bursar.write("panic", stage);
    let result = work();
    eventually("the stage panics", || bursar.log().contains("panicked").then_some(()));
    bursar.write("panic", "");
    bursar.tick();
    std::fs::write(bursar.home().join("log"), "").unwrap();
    result
}

#[test]
fn a_panic_outside_the_reader_and_the_relay_costs_no_request_no_edit_and_no_row() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let (mut talk, mut sent) = trimmed_talk(&bursar, &mock);
    let stages = ["plan", "settle", "attribute", "book", "follow up", "upkeep"];
    for stage in stages {
        talk.shell(&format!("make {stage}"), &log(stage, 300));
        let next = while_failing(&bursar, stage, || talk.send(&bursar, &mock));
        assert!(next.starts_with(&sent), "{stage}");
        sent = next;
    }
    assert!(talk.chat("Done.", "More.").send(&bursar, &mock).starts_with(&sent));
    assert_eq!(bursar.column("cost_usd"), vec![json!(0.006); stages.len() + 2]);
    while_failing(&bursar, "upkeep", || ());
}

#[test]
fn a_panic_in_the_reader_or_the_relay_fails_that_request_visibly() {
    let mock = Mock::new(|_, answer| answer.events(&events("hi")));
    let bursar = Bursar::before(&mock, "");
    let call = || bursar.post(MESSAGES, &hello(SONNET));
    assert_eq!((while_failing(&bursar, "read", call).status, mock.count()), (500, 0));
    assert!(!while_failing(&bursar, "relay", call).complete);
    assert!(call().complete);
    assert_eq!(bursar.column("ending"), ["crashed", "complete"]);
}
