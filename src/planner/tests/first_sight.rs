//! Trimming, repeats and look-backs: the edits to output that has never gone up.

use expect_test::expect;

use super::check::Step::*;
use super::check::check;
use super::conversation::{log, source};

#[test]
fn a_long_log_is_cut() {
    check(
        &[Run("make", &log(300)), Send],
        expect![[r#"
            call 1
              make@1: cut
              why (trimming): cut the output of Bash make from 3244 to 596 tokens
        "#]],
    );
}

#[test]
fn a_short_log_stays_whole() {
    check(
        &[Run("make", &log(30)), Send],
        expect![[r#"
            no change in 1 call
        "#]],
    );
}

#[test]
fn file_reads_and_diffs_stay_exact() {
    check(
        &[
            Read("a.txt", &log(300)),
            Send,
            Run("git diff", &log(301)),
            Send,
            Run("cat b.txt", &log(302)),
            Send,
        ],
        expect![[r#"
            no change in 3 calls
        "#]],
    );
}

#[test]
fn json_loses_only_its_white_space() {
    let orders = serde_json::Value::from_iter((0..100).map(|id| serde_json::json!({"id": id})));
    check(
        &[Tool("mcp__shop__orders", &format!("{orders:#}")), Send],
        expect![[r#"
            call 1
              mcp__shop__orders@1: tidied
              why (trimming): tidied the output of mcp__shop__orders  from 1088 to 604 tokens
        "#]],
    );
}

#[test]
fn a_spared_tool_is_not_trimmed() {
    check(
        &[Settings("trim.spare_tools = ['bash']"), Run("make", &log(300)), Send],
        expect![[r#"
            call 1
              why (spared): left the output of Bash make whole, as a rule spares it
        "#]],
    );
}

#[test]
fn only_the_full_mode_edits_content() {
    check(
        &[
            Settings("mode = 'observe'"),
            Run("make a", &log(300)),
            Send,
            Settings("mode = 'lossless'"),
            Run("make b", &log(301)),
            Send,
            Settings("mode = 'full'"),
            Run("make c", &log(302)),
            Send,
        ],
        expect![[r#"
            call 3
              make c@3: cut
              why (trimming): cut the output of Bash make c from 2722 to 495 tokens
        "#]],
    );
}

#[test]
fn what_went_up_whole_stays_whole_when_the_request_is_repeated() {
    check(
        &[Settings("trim.enabled = false"), Run("make", &log(300)), Send, Settings(""), Send],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}

#[test]
fn history_that_the_provider_holds_is_not_edited() {
    check(
        &[RemoteHistory, Run("make", &log(300)), Send],
        expect![[r#"
            no change in 1 call
        "#]],
    );
}

#[test]
fn a_repeated_read_points_to_its_copy() {
    check(
        &[Read("a.rs", &source("a")), Send, Read("a.rs", &source("a")), Send],
        expect![[r#"
            call 2
              a.rs@2: points to a.rs@1
              why (repeats): pointed to the earlier copy of Read a.rs, in place of 2051 tokens
        "#]],
    );
}

#[test]
fn a_file_that_has_changed_is_no_repeat() {
    check(
        &[Read("a.rs", &source("a")), Send, Read("a.rs", &source("b")), Send],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}

#[test]
fn asking_again_after_a_pointer_returns_the_text() {
    let text = source("a");
    check(
        &[Read("a.rs", &text), Send, Read("a.rs", &text), Send, Read("a.rs", &text), Send],
        expect![[r#"
            call 2
              a.rs@2: points to a.rs@1
              why (repeats): pointed to the earlier copy of Read a.rs, in place of 2051 tokens
            call 3
              why (look_backs): the agent went back for Read a.rs; this call is charged against the saving
        "#]],
    );
}

#[test]
fn repeating_a_cut_command_returns_it_whole_and_is_charged() {
    check(
        &[Run("make", &log(300)), Send, Run("make", &log(300)), Send],
        expect![[r#"
            call 1
              make@1: cut
              why (trimming): cut the output of Bash make from 3244 to 596 tokens
            call 2
              why (look_backs): the agent went back for Bash make; this call is charged against the saving
        "#]],
    );
}

#[test]
fn a_command_with_a_new_outcome_after_an_edit_is_no_look_back() {
    check(
        &[Run("make", &log(300)), Send, Edit("a.rs"), Send, Run("make", &log(310)), Send],
        expect![[r#"
            call 1
              make@1: cut
              why (trimming): cut the output of Bash make from 3244 to 596 tokens
            call 3
              make@3: cut
              why (trimming): cut the output of Bash make from 2794 to 497 tokens
        "#]],
    );
}

#[test]
fn opening_a_saved_copy_is_a_look_back() {
    check(
        &[Run("bursar expand 0123456789ab", &log(300)), Send],
        expect![[r#"
            call 1
              why (look_backs): the agent went back for Bash bursar expand; this call is charged against the saving
        "#]],
    );
}
