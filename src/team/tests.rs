//! A proxy's side of its leases, against a database that gives as little as it may and loses messages.

use std::collections::HashSet;

use super::leases::{Leases, Wish};
use super::protocol::{Grant, TeamBudget, Terms};
use crate::budget::{Amount, Budget, Limit, Origin, Period, Scope};
use crate::time::MINUTE;

fn tokens(tokens: i64) -> Amount {
    Amount { tokens: tokens as u64, ..Amount::default() }
}

#[test]
fn what_the_database_lacks_never_exceeds_the_lease_that_it_counts() {
    let budget = Budget::new(Scope::All, Limit::Tokens(1 << 40), Period::Total, Origin::Team);
    let terms =
        Terms { revision: 1, budgets: vec![TeamBudget { id: 1, budget, allow_offline: false }] };
    let mut rng = fastrand::Rng::with_seed(19);
    let mut admitted = 0;
    for _ in 0..300 {
        let mut leases = Leases::default();
        leases.terms = Some(terms.clone());
        let mut now = 1000 * MINUTE;
        // Each call's amount, and those calls that have ended and that the database has.
        let mut amounts: Vec<i64> = Vec::new();
        let mut ended = HashSet::new();
        let mut stored = HashSet::new();
        let mut counted = 0;
        let mut answer: Option<(Vec<Grant>, Vec<i64>)> = None;
        for _ in 0..200 {
            now += rng.i64(0..MINUTE);
            let hold = rng.i64(1..100);
            match rng.u8(..5) {
                0 | 1 => {
                    if !leases.standings("shop", None, now)[0].lacks_lease_for(tokens(hold)) {
                        leases.hold(amounts.len() as i64, "shop".into(), tokens(hold));
                        amounts.push(hold);
                        admitted += 1;
                    }
                }
                2 => {
                    let call = rng.usize(..=amounts.len());
                    if call < amounts.len() && ended.insert(call as i64) {
                        amounts[call] = rng.i64(0..=amounts[call]);
                        leases.book(call as i64, tokens(amounts[call]));
                    }
                }
                3 => {
                    let sent = leases.booked_calls();
                    let wish = Wish::Lease { project: "shop".into(), hold: tokens(hold) };
                    let ask = leases.asks(&[wish], now).pop();
                    answer = None;
                    let has_arrived = rng.u8(..4) > 0;
                    if has_arrived {
                        stored.extend(sent.clone());
                        counted = ask.as_ref().map_or(0, |ask| {
                            ask.kept.min(counted) + rng.i64(0..2) * rng.i64(0..300)
                        });
                        let grant = ask.map(|ask| Grant {
                            key: ask.key,
                            size: counted,
                            slice: rng.i64(0..300),
                            ..Grant::default()
                        });
                        answer = Some((Vec::from_iter(grant), sent));
                    }
                }
                _ => {
                    if let Some((grants, sent)) = answer.take() {
                        leases.renew(&grants, None, &sent, now);
                    }
                }
            }
            let lacking = (0..).zip(&amounts).filter(|(call, _)| !stored.contains(call));
            assert!(lacking.map(|(_, amount)| amount).sum::<i64>() <= counted);
        }
    }
    assert!(admitted > 5000, "{admitted}");
}
