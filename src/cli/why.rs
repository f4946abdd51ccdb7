//! `bursar why`

use anyhow::{Result, bail};
use serde_json::json;

use super::books::Books;
use super::output::{self, line};
use super::selection::one_session;
use crate::home::Home;
use crate::ledger::CallDetail;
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
    let Some(session) =
        one_session(&books, args.session.as_deref().unwrap_or_default(), args.project.as_deref())?
    else {
        match args.session {
            Some(name) => {
                bail!("no session starts with {name:?}; `bursar report --by session` lists them")
            }
            None if args.json => {
                return output::json(&json!({"session": null, "project": null, "calls": []}));
            }
            None => super::report::footer::nothing_yet(&Default::default()),
        }
        return Ok(());
    };
    let calls = books.ledger.calls(session.id)?;
    if args.json {
        return output::json(
            &json!({"session": session.name, "project": session.project, "calls": calls}),
        );
    }
    line(&format!(
        "Session {} in {}: {}.",
        session.name,
        output::project(&session.project),
        counted(calls.len() as u64, "call")
    ));
    let is_notable = |call: &CallDetail| !call.decisions.is_empty() || call.miss.is_some();
    for (at, call) in calls.iter().enumerate().filter(|(_, call)| is_notable(call)) {
        let prompt = grouped(call.input_tokens + call.cache_read_tokens + call.cache_write_tokens);
        let by = if call.subagent.is_empty() {
            String::new()
        } else {
            format!(", sub-agent {}", call.subagent)
        };
        let observed = if call.observed { ", observed only" } else { "" };
        output::paragraph(&format!(
            "Call {} at {}{by}{observed}: {prompt} prompt tokens, {}",
            at + 1,
            time::to_minute(call.at_ms, &books.config.zone),
            output::cost(call.cost_usd)
        ));
        for decision in &call.decisions {
            line(&format!("  {}: {}", decision.lever.name().replace('_', "-"), decision.reason));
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
    if !calls.iter().any(is_notable) {
        line("Bursar changed nothing in it.");
    }
    super::report::footer::levers_off(&books.ledger.levers_off(time::now())?);
    Ok(())
}
