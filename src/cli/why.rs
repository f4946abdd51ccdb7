//! `bursar why`

use anyhow::{Result, bail};
use jiff::tz::TimeZone;
use serde_json::json;

use super::books::Books;
use super::output::{self, line};
use super::report::footer;
use super::selection::one_session;
use crate::home::Home;
use crate::ledger::{CallDetail, Filter};
use crate::text::{counted, grouped};
use crate::time;

/// List what Bursar decided in a session, with the arithmetic
#[derive(clap::Args)]
pub struct Args {
    /// The start of its name; by default the latest
    session: Option<String>,
    /// Look only in this project
    #[arg(long, value_name = "P")]
    project: Option<String>,
    /// Print JSON, with every call
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let start = args.session.as_deref().unwrap_or_default();
    let Some(session) = one_session(&books, start, args.project.as_deref())? else {
        return no_session(&args);
    };
    let calls = books.ledger.calls(session.id)?;
    let refusals = books.ledger.refusals(&Filter {
        project: Some(session.project.clone()),
        session: Some(session.name.clone()),
        since: 0,
    })?;
    if args.json {
        return output::json(&json!({
            "session": session.name,
            "project": session.project,
            "calls": calls,
            "refusals": refusals,
        }));
    }
    line(&format!(
        "Session {} in {}: {}.",
        session.name,
        output::project(&session.project),
        counted(calls.len() as u64, "call")
    ));
    for (index, call) in calls.iter().enumerate() {
        if is_notable(call) {
            print_call(index + 1, call, &books.config.zone);
        }
    }
    if !calls.iter().any(is_notable) && refusals.is_empty() {
        line("Bursar changed nothing in it.");
    }
    footer::refusals(&refusals, &books.config.zone);
    let levers_off = books.ledger.levers_off_in(Some(&session.project), time::now())?;
    footer::levers_off(&levers_off, &books.config.zone);
    Ok(())
}

fn no_session(args: &Args) -> Result<()> {
    if let Some(name) = &args.session {
        bail!("no session starts with {name:?}; `bursar report --by session` lists them");
    }
    if args.json {
        return output::json(
            &json!({"session": null, "project": null, "calls": [], "refusals": []}),
        );
    }
    footer::nothing_yet(&Filter::default());
    Ok(())
}

fn is_notable(call: &CallDetail) -> bool {
    !call.decisions.is_empty() || call.miss.is_some()
}

fn print_call(number: usize, call: &CallDetail, zone: &TimeZone) {
    let at = time::to_minute(call.at_ms, zone);
    let by = if call.subagent.is_empty() {
        String::new()
    } else {
        format!(", sub-agent {}", call.subagent)
    };
    let observed = if call.observed { ", observed only" } else { "" };
    let refused = match call.status {
        Some(status @ 400..) => format!(", answered with {status}"),
        _ => String::new(),
    };
    let prompt = grouped(call.input_tokens + call.cache_read_tokens + call.cache_write_tokens);
    let cost = output::cost(call.cost_usd);
    output::paragraph(&format!(
        "Call {number} at {at}{by}{observed}{refused}: {prompt} prompt tokens, {cost}"
    ));
    for decision in &call.decisions {
        line(&format!("  {}: {}", output::lever(decision.lever), decision.reason));
    }
    if let Some(miss) = &call.miss {
        line(&format!(
            "  cache miss: {} tokens, {}; {}",
            grouped(miss.tokens),
            output::cost(miss.cost_usd),
            miss.description
        ));
    }
}
