use std::collections::BTreeMap;

use super::*;
use crate::money::Money;

fn table(own: &str) -> PriceTable {
    PriceTable::new(None, &toml::from_str::<BTreeMap<_, _>>(own).unwrap()).unwrap()
}

fn input_cost(model: &str, at: &str) -> Money {
    let usage = Tokens { input: 100_000, ..Tokens::default() }.into();
    table("")
        .costs(model, &usage, at.parse::<jiff::Timestamp>().unwrap().as_millisecond())
        .unwrap()
        .total()
}

#[test]
fn a_name_matches_whole_or_with_a_date_and_never_by_its_start() {
    let table = table("");
    let rate = |model: &str| table.find(model).and_then(|price| price.input);
    assert_eq!(
        [
            "claude-opus-5",
            "claude-opus-5-6",
            "claude-opus-5-6-20261221",
            "anthropic/claude-sonnet-4.6"
        ]
        .map(rate),
        [5.0, 4.0, 4.0, 3.0].map(Some)
    );
    assert_eq!(
        ["claude-opus-5-9", "gpt-5.5-mini", "claude-opus", "claude-opus-5-1234", ""].map(rate),
        [None; 5]
    );
}

#[test]
fn an_override_keeps_the_cache_rates_in_proportion() {
    let table = table("[claude-sonnet-4-6]\ninput = 1.5\n[alias]\nsame_as = \"claude-sonnet-4-6\"");
    let price = table.find("alias").unwrap();
    assert_eq!(
        [price.input, price.cache_read, price.cache_write_long, price.output],
        [1.5, 0.15, 3.0, 15.0].map(Some)
    );
}

#[test]
fn an_announced_change_applies_from_its_day() {
    let costs = ["2026-12-31T23:59:00Z", "2027-01-01T00:00:00Z"]
        .map(|at| input_cost("gemini-3.8-flash", at));
    assert_eq!(costs, [0.075, 0.15].map(Money::from_usd));
}

#[test]
fn a_name_that_another_model_took_over_is_priced_as_that_one() {
    let costs = ["2026-11-30T12:00:00Z", "2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z"]
        .map(|at| input_cost("gemini-2.5-pro", at));
    assert_eq!(costs, [0.125, 0.075, 0.15].map(Money::from_usd));
}

#[test]
fn a_change_for_one_tier_leaves_the_others() {
    let factor = |tier: Option<&str>, at: &str| {
        let usage = Usage { tier: tier.map(str::to_owned), ..Usage::default() };
        let at = at.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        table("").find("gpt-6.2-sol").unwrap().factor(&usage, at)
    };
    let [before, after] = ["2027-02-28T12:00:00Z", "2027-03-01T00:00:00Z"];
    assert_eq!([factor(Some("ultrafast"), before), factor(Some("ultrafast"), after)], [3.0, 6.0]);
    assert_eq!(factor(None, after), 1.0);
}

#[test]
fn what_the_provider_charged_overrules_the_table() {
    let usage = Usage {
        charged: Some(Money(12_345)),
        ..Tokens { input: 70, output: 9, ..Tokens::default() }.into()
    };
    for model in ["claude-sonnet-4-6", "unlisted"] {
        assert_eq!(table("").costs(model, &usage, 0).unwrap().total(), Money(12_345));
    }
}

#[test]
fn rough_tokens_go_by_runs_of_like_characters() {
    let cases = [
        ("", 0),
        (" ", 0),
        ("a word ", 2),
        ("  a", 2),
        ("fifteenletterss", 3),
        ("x = 1234;\n", 6),
        ("日本", 2),
    ];
    for (text, tokens) in cases {
        assert_eq!(estimate::rough_tokens(text.as_bytes()), tokens, "{text:?}");
    }
}
