use std::collections::BTreeMap;

use super::attachments::AttachmentRates;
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
fn a_listed_model_is_priced_under_the_spellings_of_clouds_and_routers() {
    let table = table("['eu.anthropic.claude-sonnet-4-6']\ninput = 7");
    let cases = [
        (Some(3.0), "anthropic.claude-sonnet-4-6 global.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        (
            Some(3.0),
            "claude-sonnet-4-5@20250929 publishers/anthropic/models/claude-sonnet-4-6@default",
        ),
        (
            Some(3.0),
            "Claude-Sonnet-4.6 claude-4.6-sonnet claude-sonnet-4-6[1m] claude-sonnet-4-6-latest",
        ),
        (Some(3.0), "anthropic/claude-sonnet-4.5:thinking vertex_ai/claude-sonnet-4-6"),
        (Some(3.3), "us.anthropic.claude-sonnet-4-6 bedrock/jp.anthropic.claude-sonnet-4-6-v1"),
        (Some(3.6), "us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        (Some(7.0), "eu.anthropic.claude-sonnet-4-6"),
        (Some(2.0), "openai.gpt-6.2-sol azure/gpt-6.2-sol models/gemini-3.1-pro-preview-001"),
        (None, "deepseek-r1:14b anthropic.claude-sonnet-4-9 us.acme.claude-sonnet-4-6"),
    ];
    for (rate, models) in cases {
        for model in models.split(' ') {
            assert_eq!(table.find(model).and_then(|price| price.input), rate, "{model}");
        }
    }
}

#[test]
fn a_price_of_the_users_own_is_also_for_the_snapshots_that_cost_the_same() {
    let table = table("['gpt-4o']\ninput = 9\n['gpt-4o-2024-08-06']\ninput = 7");
    let snapshots = ["gpt-4o-2024-11-20", "gpt-4o-2024-08-06", "gpt-4o-2024-05-13"];
    assert_eq!(snapshots.map(|id| table.find(id)?.input), [9.0, 7.0, 5.0].map(Some));
}

#[test]
fn a_price_of_the_users_own_holds_from_its_date() {
    let table = table(
        "[[claude-sonnet-4-6]]\nfrom = 2027-03-01\ninput = 1
        [[claude-sonnet-4-6]]\nfrom = '2027-02-01'\ninput = 2
        [new]\nfrom = 2027-02-01\ninput = 5\noutput = 5
        [alias]\nsame_as = 'claude-sonnet-4-6'",
    );
    let rates = |model: &str| {
        ["2027-01-31T23:59Z", "2027-02-01T00:00Z", "2027-03-01T00:00Z"].map(|at| {
            let at = at.parse::<jiff::Timestamp>().unwrap().as_millisecond();
            table.find_at(model, at)?.input
        })
    };
    assert_eq!(rates("claude-sonnet-4-6"), [3.0, 2.0, 1.0].map(Some));
    assert_eq!(rates("alias"), [3.0, 2.0, 1.0].map(Some));
    assert_eq!(rates("new"), [None, Some(5.0), Some(5.0)]);
}

#[test]
fn an_earlier_price_is_checked_as_the_latest_is() {
    let own = toml::from_str("m = { input = 1, output = 1, earlier = { input = -5, output = 1 } }");
    let error = PriceTable::new(None, &own.unwrap()).err().unwrap();
    assert!(error.to_string().contains("out of range"), "{error}");
}

#[test]
fn an_attachment_counts_by_its_pages_or_pixels() {
    use base64::Engine;
    use std::io::Write;

    let tokens = |rates: AttachmentRates, file: &[u8]| {
        rates.tokens(&base64::engine::general_purpose::URL_SAFE.encode(file))
    };
    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&b"<< /Type /Page >>".repeat(30)).unwrap();
    let head = b"%PDF-1.7 <</Type/Pages>> <</Type/Page>> <</Type/ObjStm>>\nstream\r\n";
    let pdf = [head, &packed.finish().unwrap()[..], b"\nendstream"].concat();
    assert_eq!(tokens(AttachmentRates::CLAUDE, &pdf), 31 * 2000);
    let sealed = [&head[..8], &[0xff; 80_000]].concat();
    assert_eq!(tokens(AttachmentRates::CLAUDE, &sealed), 10 * 2000);

    let size = [3840_u32, 2160].map(u32::to_be_bytes).concat();
    let png = [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &size[..], &[0; 16]].concat();
    let providers = [AttachmentRates::CLAUDE, AttachmentRates::OPENAI, AttachmentRates::GEMINI];
    assert_eq!(providers.map(|rates| tokens(rates, &png)), [4784, 10_764, 1120]);

    let mut rng = fastrand::Rng::with_seed(16);
    for _ in 0..2000 {
        let mut damaged = pdf[..rng.usize(8..pdf.len())].to_vec();
        let at = rng.usize(5..damaged.len());
        damaged[at] = rng.u8(..);
        assert!(tokens(AttachmentRates::CLAUDE, &damaged) >= 2000, "{damaged:?}");
    }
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
