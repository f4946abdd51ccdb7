//! Summaries near the context limit.

use expect_test::expect;

use super::check::Step::*;
use super::check::{BINDING_GPT, OPUS, check};
use super::conversation::{log, source};

const CEILING: &str = "compaction = { ceiling_tokens = 15000, clearing = false }";
const NO_MARKERS: &str = "cache.markers = false";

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
              why (summaries): replaced the first 4 turns by a model's summary, near the context limit: 15273 tokens became 6375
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
              why (summaries): replaced the first 5 turns by a digest, near the context limit: 15273 tokens became 4201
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
              why (summaries): replaced the first 5 turns by a digest, near the context limit: 15273 tokens became 4201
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

#[test]
fn a_pointer_gets_its_text_back_when_a_summary_takes_its_copy() {
    let text = source("a");
    let before = [Settings(CEILING), Read("a.rs", &text), Send, ReadFiles(4), Read("a.rs", &text)];
    let after = [Send, Summary("Read five files."), ReadFiles(1)];
    check(
        &Vec::from_iter([Model(OPUS)].into_iter().chain(before).chain(after)),
        expect![[r#"
        call 5
          asks for a signed summary of 4 turns
        call 6
          a.rs@6: points to a.rs@1
          why (repeats): pointed to the earlier copy of Read a.rs, in place of 2051 tokens
        call 7
          call@5: follows a signed summary
          f5.rs@7: note with [prompt@0, a.rs@6]
          why (summaries): replaced the first 4 turns by the provider's signed summary, near the context limit: 15146 tokens became 6359
          cache miss: bursar_compacted
    "#]],
    );
}

#[test]
fn the_examples_of_a_single_call_are_not_summarised() {
    let text = log(300);
    let examples = (0..8).map(|_| Prompt(&text));
    let steps = [Login, Settings(CEILING)].into_iter().chain(examples).chain([Send]);
    check(
        &Vec::from_iter(steps),
        expect![[r#"
        no change in 1 call
    "#]],
    );
}

#[test]
fn openai_compacts_when_that_pays_and_instructions_stay() {
    check(
        &[
            Model(BINDING_GPT),
            AgentMarkers(None),
            Settings(NO_MARKERS),
            Read("AGENTS.md", "Never push."),
            ReadFiles(100),
        ],
        expect![[r#"
            call 90
              asks for OpenAI's summary of 82 turns
        "#]],
    );
}

#[test]
fn a_compaction_waits_until_a_new_prompt_is_taken_up_and_keeps_the_file_that_it_names() {
    check(
        &[
            Model(BINDING_GPT),
            AgentMarkers(None),
            Settings(NO_MARKERS),
            ReadFiles(100),
            Summary("{}"),
            Prompt("Explain f3.rs."),
            Send,
            ReadFiles(1),
        ],
        expect![[r#"
            call 90
              asks for OpenAI's summary of 81 turns
            call 102
              call@82: follows a compaction with [f3.rs@3]
              why (summaries): replaced the first 81 turns by the provider's compaction, to save money: 228279 tokens became 48958
              cache miss: bursar_compacted
        "#]],
    );
}

#[test]
fn a_login_gets_no_compaction() {
    check(
        &[Model(BINDING_GPT), AgentMarkers(None), Settings(NO_MARKERS), Login, ReadFiles(100)],
        expect![[r#"
            no change in 100 calls
        "#]],
    );
}

#[test]
fn a_huge_prompt_is_summarised_early_unless_its_thinking_is_to_be_kept() {
    // The renewal's saving gives the stake for it.
    let steps = |settings| {
        [
            Model(OPUS),
            Settings(settings),
            ReadFiles(185),
            Pause(7),
            Prompt("Go on."),
            Send,
            ReadFiles(1),
        ]
    };
    check(
        &steps("compaction.clearing = false"),
        expect![[r#"
        after 270 s: renewed 416591 cached tokens for about $0.0833: up to 4 more should cost $0.24 in all, against a 42% chance of saving $2.00
        call 187
          asks for a signed summary of 178 turns
    "#]],
    );
    check(
        &steps("compaction = { clearing = false, clear_thinking = false }"),
        expect![[r#"
        after 270 s: renewed 416591 cached tokens for about $0.0833: up to 4 more should cost $0.24 in all, against a 42% chance of saving $2.00
    "#]],
    );
}
