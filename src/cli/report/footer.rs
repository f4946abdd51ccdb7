//! The lines under a report's table.

use crate::cli::output::{self, line, paragraph};
use crate::insight::{Comparison, Holdout};
use crate::ledger::{Filter, LeverOff, MissTotal, Totals};
use crate::money::Money;
use crate::planner::{Lever, Savings};
use crate::text::counted;

pub fn nothing_yet(filter: &Filter) {
    line(match filter.project.is_some() || filter.session.is_some() || filter.since > 0 {
        true => {
            "No calls match. `bursar report --by session` lists the sessions and their projects."
        }
        false => {
            "No calls yet. Run an agent with `bursar run -- claude`, or look at `bursar demo`."
        }
    });
}

/// With `~` if part of it is estimated, and `+` if part of it is unknown.
pub fn marked_cost(totals: &Totals) -> String {
    let mark = |applies: bool, sign: &'static str| {
        if applies && totals.known_cost().is_some() { sign } else { "" }
    };
    format!(
        "{}{}{}",
        mark(totals.estimated > 0, "~"),
        output::cost(totals.known_cost()),
        mark(totals.unpriced > 0, "+")
    )
}

pub fn caveats(total: &Totals) {
    let calls = |count: u64| counted(count, "call");
    let notes = [
        (
            total.unpriced > 0,
            format!(
                "+ Unpriced, and not in the cost: {}. See `bursar prices --help`.",
                calls(total.unpriced)
            ),
        ),
        (total.estimated > 0, format!("~ Usage is estimated for {}.", calls(total.estimated))),
        (total.failed > 0, format!("Failed or cut short: {}.", calls(total.failed))),
        (total.own > 0, format!("Bursar's own renewals and summaries: {}.", calls(total.own))),
        (
            total.equivalent > Money::ZERO,
            format!(
                "{} of the cost is API-equivalent: a subscription covered it.",
                total.equivalent
            ),
        ),
    ];
    for (at, (_, note)) in notes.iter().filter(|(applies, _)| *applies).enumerate() {
        if at == 0 { paragraph(note) } else { line(note) }
    }
}

pub fn by_lever(savings: &Savings) {
    for lever in Lever::SAVING.into_iter().filter(|lever| savings.of(*lever) != Money::ZERO) {
        line(&format!(
            "  {:>10}  {}",
            savings.of(lever).to_string(),
            lever.name().replace('_', "-")
        ));
    }
}

pub fn savings(total: &Totals) {
    if total.saved != Savings::default() {
        let (net, without) = (total.saved.net(), total.without_bursar());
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
pub fn retrieval(files: &[crate::ledger::SourceRow]) {
    let chunks = || files.iter().filter(|row| row.key != "map");
    if !files.is_empty() {
        let (cost, used) = (
            files.iter().map(|row| row.cost_usd).sum::<Money>(),
            chunks().map(|row| row.items_used).sum::<u64>(),
        );
        let attached = counted(chunks().map(|row| row.items).sum(), "chunk");
        paragraph(&format!(
            "Attached code cost {cost}. The agent went on to use the file of {used} of {attached}. No saving is claimed for it."
        ));
    }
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
    let show = |what: &str, comparison: &Comparison, number: fn(f64) -> String| {
        let interval = comparison
            .interval_percent
            .map_or("too few sessions for an interval".into(), |(low, high)| {
                format!("95% interval {low:+.0}% to {high:+.0}%")
            });
        line(&format!(
            "  {what} per prompt: {} against {}, {:+.0}% ({interval})",
            number(comparison.treated),
            number(comparison.held_out),
            comparison.change_percent
        ));
    };
    show("Cost", &holdout.cost_usd_per_prompt, |usd| Money::from_usd(usd).to_string());
    show("Steps", &holdout.steps_per_prompt, |steps| format!("{steps:.1}"));
}

pub fn levers_off(levers: &[LeverOff]) {
    for off in levers {
        paragraph(&format!(
            "Turned off for {} at {}: {}, as {}.",
            off.model,
            off.upstream,
            off.lever.name(),
            off.reason
        ));
    }
}
