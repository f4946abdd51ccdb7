//! Summaries near the context limit.

use expect_test::expect;

use super::check::Step::*;
use super::check::{OPUS, check};
use super::conversation::log;

const CEILING: &str = "compaction = { ceiling_tokens = 15000, clearing = false }";

#[test]
fn one_summary_is_asked_for_as_the_limit_nears() {
    check(
        &[Settings(CEILING), ReadFiles(7)],
        expect![[r#"
            call 5
              asks for a model's summary of 4 turns
        "#]],
    );
}

#[test]
fn the_next_request_adopts_the_summary() {
    check(
        &[Settings(CEILING), ReadFiles(5), Summary("Read four files."), ReadFiles(1)],
        expect![[r#"
            call 5
              asks for a model's summary of 4 turns
            call 6
              call@5: follows summary 1
              why (summaries): replaced the first 4 turns by a model's summary, near the context limit: 15273 tokens became 6350
              cache miss: bursar_compacted
        "#]],
    );
}

#[test]
fn a_summary_that_is_no_smaller_gives_way_to_a_digest() {
    check(
        &[Settings(CEILING), ReadFiles(5), Summary(&log(3000)), ReadFiles(2)],
        expect![[r#"
            call 5
              asks for a model's summary of 4 turns
            call 6
              call@6: follows summary 1
              why (summaries): replaced the first 5 turns by a digest, near the context limit: 15273 tokens became 4176
              cache miss: bursar_compacted
        "#]],
    );
}

#[test]
fn a_login_gets_a_digest_once_the_limit_is_passed() {
    check(
        &[Login, Settings(CEILING), ReadFiles(7)],
        expect![[r#"
            call 6
              call@6: follows summary 1
              why (summaries): replaced the first 5 turns by a digest, near the context limit: 15273 tokens became 4176
              cache miss: bursar_compacted
        "#]],
    );
}

#[test]
fn a_binding_model_gets_a_signed_summary_and_the_users_words_again() {
    check(
        &[Model(OPUS), Settings(CEILING), ReadFiles(5), Summary("{}"), ReadFiles(1)],
        expect![[r#"
            call 5
              asks for a signed summary of 4 turns
            call 6
              call@5: follows a signed summary
              f6.rs@6: note with [prompt@0]
              why (summaries): replaced the first 4 turns by the provider's signed summary, near the context limit: 15273 tokens became 6306
              cache miss: bursar_compacted
        "#]],
    );
}

#[test]
fn no_digest_is_written_where_it_would_void_thinking() {
    check(
        &[Model(OPUS), Login, Settings(CEILING), ReadFiles(7), Prompt("Go on."), Send],
        expect![[r#"
            no change in 8 calls
        "#]],
    );
}
