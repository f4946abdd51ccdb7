//! Fills a ledger with made-up sessions. The real planner and attribution price them.

mod script;

use anyhow::{Context, Result};

use crate::agents::{Title, TitleOrigin};
use crate::attribution::{Attribution, Bill, Label, Source};
use crate::budget::{Budget, Limit, Origin, Period, Scope};
use crate::digest::Digest;
use crate::home::Home;
use crate::ledger::{Call, Caller, Ending, Ledger, ProxySlot, Purpose};
use crate::money::Money;
use crate::planner::Step;
use crate::pricing::{Costs, OutputBytes, Price, Tokens};
use crate::replay::{Recording, Replayer};
use crate::settings::Config;
use crate::time::{self, DAY, HOUR, MINUTE, Millis};
use crate::transcript::{Kind, Transcript};
use script::{Dice, Setup};

const DAYS: i64 = 14;
/// A made-up call takes this long, and more for each token of its output.
const FIRST_TOKEN_MS: Millis = 900;
const OUTPUT_TOKEN_MS: Millis = 14;

#[derive(PartialEq)]
struct Project {
    name: &'static str,
    agent: &'static str,
    model: &'static str,
}

const STOREFRONT: Project =
    Project { name: "demo-storefront", agent: "claude-code", model: "claude-opus-5-6" };
const BILLING: Project =
    Project { name: "demo-billing-api", agent: "claude-code", model: "claude-sonnet-4-6" };
const MOBILE: Project = Project { name: "demo-mobile-app", agent: "codex", model: "gpt-6.1-sol" };
const DOCS: Project = Project { name: "demo-docs", agent: "opencode", model: "claude-sonnet-5-6" };
/// Sessions take their projects from this list in turn.
const ROTATION: [Project; 7] = [STOREFRONT, STOREFRONT, BILLING, BILLING, MOBILE, DOCS, STOREFRONT];
/// What a session is about: its title and its branch.
const TOPICS: [(&str, &str); 5] = [
    ("Fix the rounding in the cart's total", "fix-rounding"),
    ("Add a filter by date to the orders", "order-filters"),
    ("Why is the search test flaky?", "main"),
    ("Move the accounts to the new schema", "accounts-schema"),
    ("Review the checkout's error messages", "main"),
];

struct Session {
    project: &'static Project,
    recording: Recording,
    start: Millis,
}

pub fn fill(home: &Home, config: &Config) -> Result<()> {
    let ledger = Ledger::open(home)?;
    let now = time::now();
    let slot = ledger.take_slot(home)?;
    let mut dice = Dice::default();
    let mut replayer = Replayer {
        prices: &config.prices,
        policy: &config.policy,
        model: None,
        client_cache: None,
        pauses: true,
        subscription: false,
        priced_at: now,
        learned: Default::default(),
    };
    for days_ago in (0..DAYS).rev() {
        let sessions = 2 + dice.below(3) as i64;
        for number in 0..sessions {
            let session = make_session(&mut dice, now, days_ago, number);
            ledger.book(&calls_of(&session, &mut replayer, &slot, config)?)?;
        }
    }
    set_budgets(&ledger)
}

/// `number` counts back from that day's last session.
fn make_session(dice: &mut Dice, now: Millis, days_ago: i64, number: i64) -> Session {
    let project = &ROTATION[(days_ago * 3 + number) as usize % ROTATION.len()];
    let long_instructions = *project == STOREFRONT && days_ago < DAYS / 2;
    let recording = script::session(dice, &Setup { model: project.model, long_instructions });
    let end = now - days_ago * DAY - number * 2 * HOUR - 2 * MINUTE;
    let length = recording.calls.last().map_or(0, |call| call.at);
    Session { project, recording, start: end - length }
}

fn calls_of(
    session: &Session,
    replayer: &mut Replayer,
    slot: &ProxySlot,
    config: &Config,
) -> Result<Vec<Call>> {
    let project = session.project;
    let price = config.prices.find(project.model).context("the demo's model has no price")?;
    let id = Digest::of(session.start.to_le_bytes());
    let (title, branch) = TOPICS[id.0 as usize % TOPICS.len()];
    let caller = Caller {
        project: project.name.into(),
        session: format!("demo-{}", &id.short()[..8]),
        branch: branch.into(),
        agent: project.agent.into(),
        ..Caller::default()
    };
    let head = |at: Millis| Call {
        id: slot.call_id(at),
        day: time::start_of_day(at, &config.zone),
        caller: caller.clone(),
        title: Title::new(TitleOrigin::Agent, title),
        upstream: "demo".into(),
        model: project.model.into(),
        ending: Ending::Complete,
        status: Some(200),
        ..Call::default()
    };
    let mut calls = Vec::new();
    replayer.replay(&session.recording, |request, step, since_start| {
        let at = session.start + since_start;
        if step.renewals > Money::ZERO {
            calls.push(renewal(head(at - MINUTE), step, &price));
        }
        calls.push(turn(head(at), request, step, &price));
    });
    Ok(calls)
}

fn set_budgets(ledger: &Ledger) -> Result<()> {
    let set = |scope, usd, per| {
        let limit = Limit::Usd(Money::from_usd(usd));
        ledger.set_budget(&Budget::new(scope, limit, per, Origin::Command)).map(drop)
    };
    set(Scope::Project(STOREFRONT.name.into()), 12.0, Period::Day)?;
    set(Scope::Project(BILLING.name.into()), 40.0, Period::Week)?;
    set(Scope::All, 200.0, Period::Month)
}

fn turn(head: Call, request: &Transcript, step: &Step, price: &Price) -> Call {
    let tokens = step.tokens;
    let costs = price.costs(tokens, 1.0);
    let output_bytes = OutputBytes { thinking: 0, answer: 1, arguments: 2 };
    let bill = Bill { tokens, costs, reasoning: tokens.output / 3, output_bytes };
    Call {
        usage: tokens.into(),
        cost: Some(costs.total()),
        charge: costs.total(),
        duration_ms: FIRST_TOKEN_MS + OUTPUT_TOKEN_MS * tokens.output as Millis,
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
        output_bytes: OutputBytes::default(),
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
