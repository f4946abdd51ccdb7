//! The lines under a report's table.

use jiff::tz::TimeZone;

use crate::cli::budget::summary;
use crate::cli::output::{self, line, paragraph};
use crate::insight::{Comparison, Holdout};
use crate::ledger::{Filter, LeverOff, MissTotal, RecordKey, RefusalTotal, SourceRow, Totals};
use crate::money::Money;
use crate::planner::{Lever, Savings};
use crate::text::counted;
use crate::time;

pub fn nothing_yet(filter: &Filter) {
    if filter.narrows() {
        line(
            "No calls match. `bursar report --by session` lists the sessions and their projects, and `bursar import` adds those in your agents' logs.",
        );
    } else {
        line(
            "No calls yet. Read your agents' past sessions with `bursar import`, run one with `bursar run -- claude`, or look at `bursar demo`.",
        );
    }
}

/// With `~` if part of it is estimated, and `+` if part of it is unknown.
pub fn marked_cost(totals: &Totals) -> String {
    let Some(cost) = totals.known_cost() else { return output::cost(None) };
    let estimated = if totals.estimated > 0 { "~" } else { "" };
    let unknown = if totals.unpriced > 0 { "+" } else { "" };
    format!("{estimated}{cost}{unknown}")
}

pub fn caveats(total: &Totals) {
    let calls = |count: u64| counted(count, "call");
    let mut notes = Vec::new();
    if total.unpriced > 0 {
        notes.push(format!(
            "+ Unpriced, and not in the cost: {}. See `bursar prices --help`.",
            calls(total.unpriced)
        ));
    }
    if total.estimated > 0 {
        notes.push(format!("~ Usage is estimated for {}.", calls(total.estimated)));
    }
    if total.failed > 0 {
        notes.push(format!("Failed or cut short: {}.", calls(total.failed)));
    }
    if total.imported > 0 {
        notes.push(format!(
            "Imported from agents' logs, at API prices and with no saving: {}.",
            calls(total.imported)
        ));
    }
    if total.own > 0 {
        notes.push(format!("Bursar's own renewals and summaries: {}.", calls(total.own)));
    }
    if total.equivalent > Money::ZERO {
        notes.push(format!(
            "{} of the cost is API-equivalent: a subscription covered it.",
            total.equivalent
        ));
    }
    let Some((first, others)) = notes.split_first() else { return };
    paragraph(first);
    for note in others {
        line(note);
    }
}

pub fn refusals(refusals: &[RefusalTotal], zone: &TimeZone) {
    for refused in refusals {
        paragraph(&summary::refusals(refused, zone));
    }
}

pub fn by_lever(savings: &Savings) {
    for lever in Lever::SAVING {
        let saved = savings.of(lever);
        if saved != Money::ZERO {
            line(&format!("  {:>10}  {}", saved.to_string(), output::lever(lever)));
        }
    }
}

pub fn savings(total: &Totals) {
    if total.saved != Savings::default() {
        let net = total.saved.net();
        let without = total.without_bursar();
        paragraph(&format!(
            "Estimated bill without Bursar: {without}. Estimated net saving: {net} ({}).",
            output::percent(net, without)
        ));
        by_lever(&total.saved);
    }
    if total.would_save != Savings::default() {
        paragraph(&format!(
            "On calls that it only observed, Bursar would have saved an estimated {}.",
            total.would_save.net()
        ));
        by_lever(&total.would_save);
    }
}

/// `files` are the rows under `retrieved_code`.
pub fn retrieval(files: &[SourceRow]) {
    if files.is_empty() {
        return;
    }
    let cost: Money = files.iter().map(|row| row.cost_usd).sum();
    let hints = || files.iter().filter(|row| row.key != "map");
    let used: u64 = hints().map(|row| row.items_used).sum();
    let given = counted(hints().map(|row| row.items).sum(), "hint");
    paragraph(&format!(
        "Hints cost {cost}. The agent went to the file of {used} of {given}. No saving is claimed for them."
    ));
}

pub fn misses(misses: &[MissTotal]) {
    if !misses.is_empty() {
        paragraph("Cache misses, with what they added to the bill:");
    }
    for miss in misses {
        line(&format!(
            "  {:>10}  {}: {}",
            output::cost(miss.cost_usd),
            counted(miss.misses, "miss"),
            miss.description
        ));
    }
}

pub fn holdout(holdout: &Holdout) {
    paragraph(&format!(
        "Holdout: {} with Bursar, against {} left untouched.",
        counted(holdout.treated_sessions as u64, "session"),
        holdout.held_out_sessions
    ));
    per_prompt("Cost", &holdout.cost_usd_per_prompt, |usd| Money::from_usd(usd).to_string());
    per_prompt("Steps", &holdout.steps_per_prompt, |steps| format!("{steps:.1}"));
}

fn per_prompt(what: &str, comparison: &Comparison, show: fn(f64) -> String) {
    let interval = match comparison.interval_percent {
        Some((low, high)) => format!("95% interval {low:+.0}% to {high:+.0}%"),
        None => "too few sessions for an interval".into(),
    };
    line(&format!(
        "  {what} per prompt: {} against {}, {:+.0}% ({interval})",
        show(comparison.treated),
        show(comparison.held_out),
        comparison.change_percent
    ));
}

pub fn levers_off(levers: &[LeverOff], zone: &TimeZone) {
    for LeverOff { key, lever, reason, until, net_usd, .. } in levers {
        let RecordKey { upstream, model, project, caller } = key;
        let lever = output::lever(*lever);
        paragraph(&format!("Turned off for {model} at {upstream}: {lever}, as {reason}."));
        let callers = if caller.is_empty() {
            "all callers".to_owned()
        } else {
            format!("{caller} in {}", output::project(project))
        };
        let net = net_usd.map(|net| format!(" Its net saving there had been {net}."));
        let until = time::to_minute(*until, zone);
        line(&format!("  That holds for {callers}, until {until}.{}", net.unwrap_or_default()));
    }
}
