//! `bursar why`

mod edits;

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use serde_json::json;

use super::books::Books;
use super::output::{self, line, paragraph};
use super::report::footer;
use super::selection::one_session;
use crate::home::Home;
use crate::insight::CallEdits;
use crate::ledger::{CallDetail, Filter, Session};
use crate::originals::Originals;
use crate::planner::Lever;
use crate::text::{counted, grouped};
use crate::time;

/// No session has this many calls, and every call's id is larger.
const LEAST_CALL_ID: u64 = 1 << 32;

/// List what Bursar decided in a session, or show what it changed in one call
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar why\n  bursar why 3f9a --call 12\n  bursar why 3f9a --call 40 --edit 2"
)]
pub struct Args {
    /// The start of its name; by default the latest
    session: Option<String>,
    /// Look only in this project
    #[arg(long, value_name = "P")]
    project: Option<String>,
    /// Show what the agent sent and what the model got, for the call with this number or id
    #[arg(long, value_name = "N")]
    call: Option<u64>,
    /// Open this edit of the call, in place of its new ones
    #[arg(long, value_name = "N", requires = "call")]
    edit: Option<usize>,
    /// Print JSON, with every call
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let Some(session) = find_session(&args, &books)? else { return no_session(&args, &books) };
    let calls = books.ledger.calls(session.id)?;
    match args.call {
        Some(number) => show_call(&args, &books, home, &session, &calls, number),
        None => show_session(&args, &books, &session, &calls),
    }
}

fn find_session(args: &Args, books: &Books) -> Result<Option<Session>> {
    let Some(id) = args.call.filter(|number| *number >= LEAST_CALL_ID) else {
        return one_session(
            books,
            args.session.as_deref().unwrap_or_default(),
            args.project.as_deref(),
        );
    };
    let session = books.ledger.session_of_call(id.cast_signed())?;
    ensure!(session.is_some(), "no call has the id {id}; `bursar why --json` lists a session's");
    Ok(session)
}

fn no_session(args: &Args, books: &Books) -> Result<()> {
    if let Some(name) = &args.session {
        if let Some(session) = books.ledger.session_with_subagent(name)? {
            bail!("{name:?} is a sub-agent; its calls are in the session {session}");
        }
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

fn show_session(args: &Args, books: &Books, session: &Session, calls: &[CallDetail]) -> Result<()> {
    let refusals = books.ledger.refusals(&Filter::of_session(&session.project, &session.name))?;
    if args.json {
        return output::json(&json!({
            "session": session.name,
            "project": session.project,
            "title": session.title,
            "calls": calls,
            "refusals": refusals,
        }));
    }
    print_heading(session, calls);
    for (index, call) in calls.iter().enumerate() {
        if is_notable(call) {
            print_call(index + 1, call, &books.config.zone);
        }
    }
    let edits =
        |call: &CallDetail| call.decisions.iter().any(|made| Lever::EDITING.contains(&made.lever));
    if let Some(index) = calls.iter().position(|call| !call.observed && edits(call)) {
        let name = shlex::try_quote(&session.name).unwrap_or_default();
        paragraph(&format!(
            "To see a call's edits line by line: bursar why {name} --call {}",
            index + 1
        ));
    } else if calls.iter().all(|call| call.decisions.is_empty()) && refusals.is_empty() {
        line("Bursar changed nothing in it.");
    }
    footer::refusals(&refusals, &books.config.zone);
    let levers_off = books.ledger.levers_off_in(Some(&session.project), time::now())?;
    footer::levers_off(&levers_off, &books.config.zone);
    Ok(())
}

/// `number` counts from 1, or is the call's id.
fn show_call(
    args: &Args,
    books: &Books,
    home: &Home,
    session: &Session,
    calls: &[CallDetail],
    number: u64,
) -> Result<()> {
    let by_number = (number as usize).checked_sub(1).filter(|index| *index < calls.len());
    let index = by_number.or_else(|| calls.iter().position(|call| call.id == number.to_string()));
    let index = index.with_context(|| {
        format!(
            "session {} has no call {number}; give a number from 1 to {}",
            session.name,
            calls.len()
        )
    })?;
    let call = &calls[index];
    let mut edits = CallEdits::of(&books.ledger, calls, index)?;
    if let Some(wanted) = args.edit {
        ensure!(
            edits.shown.iter().any(|edit| edit.number == wanted),
            "call {} has no edit {wanted}; leave out --edit to list them",
            index + 1
        );
    }
    edits.compare(&Originals::new(home), usize::MAX, |edit| {
        args.edit.map_or(edit.is_new, |wanted| edit.number == wanted)
    });
    if args.json {
        return output::json(
            &json!({"session": session.name, "project": session.project, "number": index + 1, "call": call, "edits": edits.shown}),
        );
    }
    print_heading(session, calls);
    print_call(index + 1, call, &books.config.zone);
    if edits.shown.is_empty() {
        paragraph(call.why_no_edits());
    }
    edits::print(&edits.shown);
    Ok(())
}

fn print_heading(session: &Session, calls: &[CallDetail]) {
    let project = output::project(&session.project);
    let imported = calls.iter().filter(|call| call.imported).count() as u64;
    let of_which = if imported > 0 {
        format!(", {} of them imported", grouped(imported))
    } else {
        String::new()
    };
    line(&format!(
        "Session {} in {project}: {}{of_which}.",
        session.name,
        counted(calls.len() as u64, "call")
    ));
    if let Some(title) = &session.title {
        line(&format!("Title: {title}"));
    }
}

fn is_notable(call: &CallDetail) -> bool {
    !call.decisions.is_empty() || call.miss.is_some() || call.ending == "error"
}

fn print_call(number: usize, call: &CallDetail, zone: &TimeZone) {
    let mut text = format!("Call {number} at {}", time::to_minute(call.at_ms, zone));
    if !call.subagent.is_empty() {
        text += &format!(", sub-agent {}", call.subagent);
    }
    if call.observed {
        text += ", observed only";
    }
    if let Some(status @ 400..) = call.status {
        text += &format!(", answered with {status}");
    }
    if let Some(error) = &call.error_type {
        text += &format!(" ({error})");
    }
    let prompt = grouped(call.input_tokens + call.cache_read_tokens + call.cache_write_tokens);
    paragraph(&format!("{text}: {prompt} prompt tokens, {}", output::cost(call.cost_usd)));
    for decision in &call.decisions {
        let would = if call.only_would_have(decision.lever) { "would have " } else { "" };
        line(&format!("  {}: {would}{}", output::lever(decision.lever), decision.reason));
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
