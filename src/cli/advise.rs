//! `bursar advise`

use anyhow::Result;

use super::books::Books;
use super::output::{self, line, paragraph};
use super::selection::Selection;
use crate::home::Home;
use crate::text::counted;
use crate::{insight, time};

const DEFAULT_SINCE: &str = "28d";

/// Rank what you could change to pay less, from your last four weeks
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(mut args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let zone = &books.config.zone;
    args.selection.since.get_or_insert(DEFAULT_SINCE.into());
    let filter = args.selection.filter(&books)?;
    let advice = insight::advise(&books.ledger, &filter, time::now(), &books.config)?;
    if args.json {
        return output::json(&advice);
    }
    let since = time::to_date(advice.since_ms, zone);
    if advice.findings.is_empty() {
        line(&format!(
            "Nothing to advise from the calls since {since}. Come back after a few more sessions."
        ));
    } else {
        line(&format!("What each of these costs you a week, going by the calls since {since}:"));
    }
    for finding in &advice.findings {
        paragraph(&format!("{:>9}  {}", finding.usd_per_week.to_string(), finding.finding));
        line(&format!("{:>9}  {}", "", finding.remedy));
    }
    if !advice.drift.is_empty() {
        paragraph("Changes to the set-up. The tasks differed too, so take the figures as hints:");
    }
    for change in &advice.drift {
        paragraph(&format!(
            "{}, {} with {}: the {} changed",
            time::to_minute(change.at_ms, zone),
            output::project(&change.project),
            change.agent,
            change.changed.join(" and ")
        ));
        for (when, side) in [("before", &change.before), ("after", &change.after)] {
            let cost = output::cost(side.cost_usd_per_prompt);
            let model = side.model.as_deref().unwrap_or_default();
            line(&format!(
                "  {when:<6}  {cost} and {:.1} steps a prompt, over {} on {model}",
                side.steps_per_prompt,
                counted(side.prompts, "prompt")
            ));
        }
    }
    Ok(())
}
