//! Fills a ledger with made-up sessions. The real planner and attribution price them.

mod script;

use anyhow::{Context, Result};

use crate::attribution::{Attribution, Bill, Label, Source};
use crate::budget::{Budget, Limit, Origin, Period, Scope};
use crate::digest::Digest;
use crate::home::Home;
use crate::ledger::{Call, Caller, Ending, Ledger, Purpose};
use crate::money::Money;
use crate::planner::Step;
use crate::pricing::{Costs, Price, Tokens};
use crate::replay::Replayer;
use crate::settings::Config;
use crate::time::{self, DAY, HOUR, MINUTE};
use crate::transcript::{Kind, Transcript};
use script::{Dice, Setup};

const DAYS: i64 = 14;
/// Each made-up project's name, agent and model.
const PROJECTS: [(&str, &str, &str); 4] = [
    ("demo-storefront", "claude-code", "claude-opus-5-6"),
    ("demo-billing-api", "claude-code", "claude-sonnet-4-6"),
    ("demo-mobile-app", "codex", "gpt-6.1-sol"),
    ("demo-docs", "opencode", "claude-sonnet-5-6"),
];

pub fn fill(home: &Home, config: &Config) -> Result<()> {
    let (ledger, now, mut dice) = (Ledger::open(home)?, time::now(), Dice::default());
    let owner = ledger.take_slot(home)?;
    let mut replayer = Replayer {
        prices: &config.prices,
        policy: &config.policy,
        model: None,
        client_cache: None,
        pauses: true,
        habits: Default::default(),
    };
    for day in (0..DAYS).rev() {
        for number in 0..2 + dice.below(3) as i64 {
            let (project, agent, model) =
                PROJECTS[[0, 0, 1, 1, 2, 3, 0][(day * 3 + number) as usize % 7]];
            let setup =
                Setup { model, long_instructions: project == PROJECTS[0].0 && day < DAYS / 2 };
            let recording = script::session(&mut dice, &setup);
            let price = config.prices.find(model).context("the demo's model has no price")?;
            let start = now
                - day * DAY
                - number * 2 * HOUR
                - 2 * MINUTE
                - recording.calls.last().map_or(0, |call| call.at);
            let session = format!("demo-{}", &Digest::of(start.to_le_bytes()).short()[..8]);
            let caller = Caller {
                project: project.into(),
                session,
                agent: agent.into(),
                ..Caller::default()
            };
            let mut calls = Vec::new();
            replayer.replay(&recording, |request, step, at| {
                let head = |at: i64| Call {
                    id: owner.call_id(start + at),
                    day: time::start_of_day(start + at, &config.zone),
                    caller: caller.clone(),
                    upstream: "demo".into(),
                    model: model.into(),
                    ending: Ending::Complete,
                    status: Some(200),
                    ..Call::default()
                };
                calls.extend(
                    (step.renewals > Money::ZERO).then(|| renewal(head(at - MINUTE), step, price)),
                );
                calls.push(turn(head(at), request, step, price));
            });
            ledger.book(&calls)?;
        }
    }
    let budgets = [
        (Scope::Project(PROJECTS[0].0.into()), 12.0, Period::Day),
        (Scope::Project(PROJECTS[1].0.into()), 40.0, Period::Week),
        (Scope::All, 200.0, Period::Month),
    ];
    budgets.into_iter().try_for_each(|(scope, usd, per)| {
        ledger.set_budget(&Budget {
            scope,
            limit: Limit::Usd(Money::from_usd(usd)),
            per,
            warn_only: false,
            origin: Origin::Command,
        })
    })
}

fn turn(head: Call, request: &Transcript, step: &Step, price: &Price) -> Call {
    let (tokens, costs) = (step.tokens, price.costs(step.tokens, 1.0));
    let bill = Bill { tokens, costs, reasoning: tokens.output / 3, output_bytes: [0, 1, 2] };
    Call {
        usage: tokens.into(),
        cost: Some(costs.total()),
        charge: costs.total(),
        duration_ms: 900 + 14 * tokens.output as i64,
        wait_ms: step.settlement.wait.map(|wait| wait.duration),
        starts_prompt: request.items.last().is_some_and(|item| item.kind == Kind::Prompt),
        miss: step.settlement.miss,
        savings: step.settlement.savings,
        decisions: step.plan.decisions.clone(),
        attribution: Attribution::of(
            request,
            &step.plan.view,
            &step.plan.blocks,
            request.turns() == 0,
            &bill,
        ),
        ..head
    }
}

fn renewal(head: Call, step: &Step, price: &Price) -> Call {
    let tokens = Tokens {
        cache_read: (step.renewals.usd() * 1e6 / price.cache_read.unwrap_or(1.0)) as u64,
        ..Tokens::default()
    };
    let bill = Bill {
        tokens,
        costs: Costs { cache_read: step.renewals, ..Costs::default() },
        reasoning: 0,
        output_bytes: [0; 3],
    };
    Call {
        purpose: Purpose::Renewal,
        usage: tokens.into(),
        cost: Some(step.renewals),
        charge: step.renewals,
        attribution: Attribution::whole(Label::new(Source::Bursar, "renewals", ""), &bill),
        ..head
    }
}
