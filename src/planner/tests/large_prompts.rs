//! What goes from a prompt of over 150,000 tokens, and from no smaller one.

use expect_test::expect;

use super::check::Step::*;
use super::check::{GPT, OPUS, check};
use super::conversation::log;

const NO_LIFETIMES: &str = "cache.lifetimes = false";

#[test]
fn on_a_warm_cache_one_rewrite_takes_thinking_and_edits_together() {
    check(
        &[Model(OPUS), WriteFiles(55)],
        expect![[r#"
            call 54
              thinking@1 to thinking@44: thinking cleared
              call@1 to f48.rs@48: cleared by the provider
              f54.rs@54: note with []
              f44.rs@44: Short marker
              why (clearing): cleared 48 old edits, 44 thinking blocks (204248 tokens), as carrying them has cost more than a rewrite: $0.11 now and $0.41 for look-backs, against $0.0429 on each of about 60 more calls
              cache miss: bursar_compacted
            call 55
              f44.rs@44: Short marker
        "#]],
    );
}

#[test]
fn a_smaller_prompt_keeps_its_thinking_even_on_a_cold_cache() {
    check(
        &[Model(OPUS), Settings(NO_LIFETIMES), WriteFiles(30), Sleep(10), Prompt("Go on."), Send],
        expect![[r#"
            call 31
              cache miss: expired
        "#]],
    );
}

#[test]
fn edits_go_too_if_the_prompt_would_stay_large() {
    check(
        &[
            Model(OPUS),
            Settings(NO_LIFETIMES),
            Prompt(&log(7000)),
            WriteFiles(24),
            Sleep(10),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            call 25
              thinking@2 to thinking@16: thinking cleared
              call@2 to f19.rs@20: cleared by the provider
              prompt@26: note with []
              f15.rs@16: Short marker
              why (clearing): cleared 19 old edits, 15 thinking blocks (75488 tokens), as the cache is cold anyway: -$0.38 now and $0.00 for look-backs, against $0.0159 on each of about 29 more calls
              cache miss: expired
        "#]],
    );
}

#[test]
fn thinking_and_edits_each_have_a_setting() {
    check(
        &[
            Model(OPUS),
            Settings(
                "cache.lifetimes = false\ncompaction = { clear_thinking = false, clear_edits = false }",
            ),
            Prompt(&log(7000)),
            WriteFiles(24),
            Sleep(10),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            call 25
              cache miss: expired
        "#]],
    );
}

#[test]
fn gpt_keeps_its_reasoning() {
    check(
        &[
            Model(GPT),
            Login,
            AgentMarkers(None),
            Settings("cache.markers = false"),
            WriteFiles(40),
            Sleep(60),
            Prompt("Go on."),
            Send,
        ],
        expect![[r#"
            call 41
              cache miss: expired
        "#]],
    );
}

#[test]
fn a_rewind_returns_the_thinking_of_the_last_ten_turns() {
    check(
        &[
            Model(OPUS),
            Settings("cache.lifetimes = false\ncompaction.clear_edits = false"),
            WriteFiles(40),
            Sleep(10),
            Prompt("Go on."),
            Send,
            Rewind(2 + 15 * 3),
            Send,
        ],
        expect![[r#"
            call 41
              thinking@1 to thinking@31: thinking cleared
              f31.rs@31: Short marker
              why (clearing): cleared 31 thinking blocks (68758 tokens), as the cache is cold anyway: -$0.34 now and $0.00 for look-backs, against $0.0144 on each of about 46 more calls
              cache miss: expired
            call 42
              thinking@16 to thinking@25: returned
              f15.rs@15: Short marker
              cache miss: bursar_compacted
        "#]],
    );
}
