use jiff::tz::TimeZone;

use super::*;
use crate::time::HOUR;

#[test]
fn amounts_are_read_as_people_type_them() {
    let usd = |text: &str| text.parse::<Dollars>().map(|usd| usd.0.usd());
    let clear = [
        ("5", 5.0),
        ("$5", 5.0),
        ("5.50", 5.5),
        ("5,50", 5.5),
        (" 5 USD", 5.0),
        ("5$", 5.0),
        (".5", 0.5),
        ("0.005", 0.005),
        ("0,125", 0.125),
        ("1,234.50", 1234.5),
        ("1.234,50", 1234.5),
        ("1 000", 1000.0),
        ("1,000,000", 1e6),
        ("1'000.5", 1000.5),
    ];
    for (text, expected) in clear {
        assert_eq!(usd(text), Ok(expected), "{text}");
    }
    for text in ["1,000", "5.500", "$12,345"] {
        assert!(usd(text).unwrap_err().contains("ambiguous"), "{text}");
    }
    for text in
        ["", "$", ".", "-5", "five", "5€", "1e3", "nan", "1,2,3", "1.2.3", "5 5", "9999999999999"]
    {
        assert!(usd(text).is_err(), "{text}");
    }
    let tokens = |text: &str| text.parse::<TokenCount>().ok().map(|count| count.0);
    assert_eq!(
        ["500k", "1.5M", "1,000", "2.000.000", "1.5"].map(tokens),
        [Some(500_000), Some(1_500_000), Some(1000), Some(2_000_000), None]
    );
}

#[test]
fn windows_follow_clock_changes() {
    let hours = |per: Period, zone: &str, at: &str| {
        let zone = TimeZone::get(zone).unwrap();
        let now = at.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        let window = per.window(now, &zone);
        (crate::time::to_minute(window.start, &zone), (window.end.unwrap() - window.start) / HOUR)
    };
    assert_eq!(
        hours(Period::Day, "Europe/Berlin", "2027-03-28T12:00Z"),
        ("2027-03-28 00:00".into(), 23)
    );
    assert_eq!(
        hours(Period::Day, "America/New_York", "2027-11-08T04:30Z"),
        ("2027-11-07 00:00".into(), 25)
    );
    // Here the clocks skip midnight.
    assert_eq!(
        hours(Period::Day, "America/Santiago", "2027-09-05T15:00Z"),
        ("2027-09-05 01:00".into(), 23)
    );
    assert_eq!(
        hours(Period::Week, "Asia/Kathmandu", "2027-01-03T18:00Z"),
        ("2026-12-28 00:00".into(), 168)
    );
    assert_eq!(
        hours(Period::Month, "Asia/Tokyo", "2028-01-31T15:00Z"),
        ("2028-02-01 00:00".into(), 29 * 24)
    );
}

#[test]
fn no_message_keeps_a_word_that_makes_an_agent_retry() {
    let mut rng = fastrand::Rng::with_seed(31);
    for _ in 0..2000 {
        let text: String =
            (0..12).map(|_| ["5", "0", "2", "4", "9", "3", "Rate limit"][rng.usize(..7)]).collect();
        let safe = without_retry_words(&text);
        assert!(
            ["429", "500", "502", "503", "504", "524", "Rate limit"]
                .iter()
                .all(|word| !safe.contains(word)),
            "{safe}"
        );
        assert_eq!(safe.replace('\u{2060}', ""), text);
    }
}

#[test]
fn no_verdict_holds_more_than_is_free_or_shares_below_a_generous_limit() {
    let mut rng = fastrand::Rng::with_seed(16);
    let tokens = |tokens: u64| Amount { tokens, ..Amount::default() };
    for _ in 0..20_000 {
        let limit = Limit::Tokens(rng.u64(..300_000));
        let budget = Budget::new(Scope::All, limit, Period::Total, Origin::Command);
        let standing = Standing {
            budget: Budget { strict: rng.bool(), ..budget },
            project: String::new(),
            session: String::new(),
            account: "all".into(),
            window: Window { start: 0, end: None },
            extended: rng.i64(0..2) * 50_000,
            spent: rng.i64(0..200_000),
            reserved: rng.i64(0..2) * rng.i64(0..200_000),
            lease: None,
        };
        let worst_case = WorstCase {
            prompt: tokens(20_000),
            warm_prompt: rng.bool().then(|| tokens(2000)),
            per_output: tokens(1),
            max_output: rng.u64(1..128_000),
            generous_output: rng.u64(8192..40_000),
            output_limit: OutputLimit::Adjustable { least: 1024, is_added: false },
            ..WorstCase::default()
        };
        let turn = Turn {
            may_wait: true,
            has_just_come: false,
            expects_others: rng.bool(),
            others_waiting: rng.usize(..9),
        };
        let verdict = decide(std::slice::from_ref(&standing), &worst_case, turn, &Lines::default());
        let Verdict::Go { output_limit, hold } = verdict else {
            assert!(standing.left() < 20_000 + worst_case.max_output as i64, "{standing:?}");
            continue;
        };
        assert!(hold.tokens as i64 <= standing.left() && output_limit <= worst_case.max_output);
        let least_shared =
            if standing.budget.strict { u64::MAX } else { worst_case.generous_output };
        let takes_all = hold.tokens as i64 == standing.unspent();
        assert!(
            takes_all || output_limit >= least_shared.min(worst_case.max_output),
            "{standing:?}"
        );
    }
}
