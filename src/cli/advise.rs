//! `bursar advise`

use anyhow::Result;

use super::books::Books;
use super::output::{self, line, paragraph};
use super::selection::Selection;
use crate::home::Home;
use crate::text::counted;
use crate::{insight, time};

/// Rank what you could change to pay less, from your latest four weeks of calls
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let zone = &books.config.zone;
    let now = time::now();
    let mut filter = args.selection.filter(&books)?;
    if args.selection.since.is_none() {
        filter = insight::usual_advice_span(&books.ledger, &filter, now)?;
    }
    let advice = insight::advise(&books.ledger, &filter, now, &books.config)?;
    if args.json {
        return output::json(&advice);
    }
    let span = format!(
        "from {} to {}",
        time::to_date(advice.since_ms, zone),
        time::to_date(advice.until_ms - 1, zone)
    );
    if advice.findings.is_empty() {
        line(&format!(
            "Nothing to advise, going by the calls {span}. `bursar import` reads your past sessions, and --since looks further back."
        ));
    } else {
        line(&format!("What each of these costs you a week, going by the calls {span}:"));
    }
    let mut projects: Vec<&str> = Vec::new();
    for finding in &advice.findings {
        if !projects.contains(&finding.project.as_str()) {
            projects.push(&finding.project);
        }
    }
    for project in projects {
        paragraph(&format!("In {}:", output::project(project)));
        for finding in advice.findings.iter().filter(|finding| finding.project == project) {
            paragraph(&format!("{:>9}  {}", finding.usd_per_week.to_string(), finding.finding));
            line(&format!("{:>9}  {}", "", finding.remedy));
        }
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
