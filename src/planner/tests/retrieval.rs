//! Code from the index.

use expect_test::expect;

use super::check::Step::*;
use super::check::check;
use super::conversation::source;

const TOTAL: &str = "fn total(cart: &Cart) -> Money {}";

#[test]
fn code_is_attached_to_a_new_prompt() {
    check(
        &[Found("cart.rs", TOTAL), Send],
        expect![[r#"
            call 1
              prompt@0: note with [cart.rs]
              why (retrieval): attached 27 tokens from the index: cart.rs
        "#]],
    );
}

#[test]
fn code_that_is_in_view_is_not_attached() {
    check(
        &[Read("cart.rs", TOTAL), Send, Prompt("Go on."), Found("cart.rs", TOTAL), Send],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}

#[test]
fn a_chunk_beyond_the_allowance_is_passed_over() {
    check(
        &[Found("big.rs", &source("big")), Found("cart.rs", TOTAL), Send],
        expect![[r#"
            call 1
              prompt@0: note with [cart.rs]
              why (retrieval): attached 27 tokens from the index: cart.rs
        "#]],
    );
}

#[test]
fn a_prompt_that_has_gone_up_gets_no_code_later() {
    check(
        &[Send, Found("cart.rs", TOTAL), Send],
        expect![[r#"
            no change in 2 calls
        "#]],
    );
}
