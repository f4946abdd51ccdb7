//! `bursar replay`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::output::{self, Table, paragraph};
use super::report::footer;
use crate::home::Home;
use crate::planner::{Lever, Mode};
use crate::replay::{ClientCache, Outcome, Recording, Replayer, files};
use crate::settings::{Config, Overrides};
use crate::text::{clip, counted, grouped};

const MAX_ROWS: usize = 15;

/// Price recorded conversations with Bursar and without. Nothing is sent or stored
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar replay\n  bursar replay --model claude-sonnet-4-6 ~/.claude/projects/shop"
)]
pub struct Args {
    /// Logs, or folders of them; by default those of Claude Code and Codex
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Use this model's prices and cache rules, in place of the recorded model's
    #[arg(long)]
    model: Option<String>,
    /// What Bursar may change
    #[arg(long, default_value = "full")]
    mode: Mode,
    /// The markers that the agent sets by itself; by default as recorded
    #[arg(long)]
    client_cache: Option<ClientCache>,
    /// Leave out the recorded pauses
    #[arg(long)]
    no_pauses: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let config = Config::load(home, &Overrides { mode: Some(args.mode), ..Overrides::default() })?;
    if let Some(model) = &args.model {
        ensure!(
            config.prices.find(model).is_some(),
            "{model:?} has no price; `bursar prices` lists the models that do"
        );
    }
    let mut replayer = Replayer {
        prices: &config.prices,
        policy: &config.policy,
        model: args.model,
        client_cache: args.client_cache,
        pauses: !args.no_pauses,
        habits: Default::default(),
    };
    let (mut rows, mut total, mut unpriced) = (Vec::new(), Outcome::default(), BTreeSet::new());
    for (path, is_named) in logs(&args.paths)? {
        for recording in recordings(&path, is_named)? {
            let model = replayer.model(&recording).to_owned();
            match replayer.replay(&recording, |_, _, _| {}) {
                Some(outcome) => {
                    total.add(&outcome);
                    rows.push((recording.name, model, outcome));
                }
                None => _ = unpriced.insert(model),
            }
        }
    }
    if !unpriced.is_empty() {
        output::note(&format!(
            "left out the conversations with these unpriced models: {unpriced:?}; price them with --model"
        ));
    }
    ensure!(
        !rows.is_empty(),
        "found no conversation to price; give the path of a Claude Code or Codex log"
    );
    if args.json {
        let rows: Vec<Value> = rows
            .iter()
            .map(|(name, model, outcome)| describe(outcome, json!({"key": name, "model": model})))
            .collect();
        return output::json(
            &json!({"total": describe(&total, json!({"conversations": rows.len()})), "rows": rows, "unpriced_models": unpriced}),
        );
    }

    let mut table =
        Table::new(2, &["conversation", "model", "calls", "without", "with Bursar", "net saved"]);
    let mut add = |name: String, model: &str, outcome: &Outcome| {
        let (direct, net) = (outcome.direct_usd, outcome.savings.net());
        table.row([
            name,
            model.to_owned(),
            grouped(outcome.calls),
            direct.to_string(),
            (direct - net).to_string(),
            output::percent(net, direct),
        ]);
    };
    rows.sort_by_key(|(.., outcome)| -outcome.direct_usd);
    rows.iter()
        .take(MAX_ROWS)
        .for_each(|(name, model, outcome)| add(clip(name, 40), model, outcome));
    add(format!("All {}", counted(rows.len() as u64, "conversation")), "", &total);
    table.print();
    paragraph(&format!("Estimated net saving at API prices: {}.", total.savings.net()));
    footer::by_lever(&total.savings);
    paragraph(&format!(
        "On {} of {} the agent would have gone back for removed text, which is charged above.",
        grouped(total.look_backs),
        counted(total.calls, "call")
    ));
    output::line(
        "The model's turns are as recorded, so a change in its behaviour cannot show here.",
    );
    Ok(())
}

fn describe(outcome: &Outcome, mut head: Value) -> Value {
    let (direct, savings) = (outcome.direct_usd, &outcome.savings);
    let percent = |saved: crate::money::Money| {
        (direct.0 > 0).then(|| (saved.usd() / direct.usd() * 1e4).round() / 100.0)
    };
    let figures = json!({
        "calls": outcome.calls, "look_backs": outcome.look_backs, "direct_usd": direct, "billed_usd": direct - savings.on_the_bill(),
        "net_saved_usd": savings.net(), "bill_saved_pct": percent(savings.on_the_bill()), "net_saved_pct": percent(savings.net()),
        "saved_by_lever_usd": BTreeMap::from(Lever::SAVING.map(|lever| (lever.name(), savings.of(lever)))),
    });
    figures
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(name, figure)| head[name] = figure.clone());
    head
}

/// Each log, and whether the user named that very file.
fn logs(paths: &[PathBuf]) -> Result<Vec<(PathBuf, bool)>> {
    let mut logs = Vec::new();
    for path in &if paths.is_empty() { files::default_folders() } else { paths.to_vec() } {
        ensure!(paths.is_empty() || path.exists(), "{} does not exist", path.display());
        match path.is_dir() || paths.is_empty() {
            true => logs.extend(files::find(path).into_iter().map(|log| (log, false))),
            false => logs.push((path.clone(), true)),
        }
    }
    Ok(logs)
}

fn recordings(path: &std::path::Path, is_named: bool) -> Result<Vec<Recording>> {
    let shown = path.display();
    match files::read(path) {
        Ok((recordings, _)) if recordings.is_empty() && is_named => bail!(
            "{shown} holds no answered conversation; give a Claude Code or Codex log, or a trace as in docs/savings.md"
        ),
        Err(error) if is_named => bail!("cannot read {shown}: {error}"),
        Err(error) => output::note(&format!("left out {shown}: {error}")),
        Ok((recordings, broken)) => {
            if let Some(first) = broken.first() {
                output::note(&format!(
                    "{shown}: skipped {} of broken JSON, from line {first}",
                    counted(broken.len() as u64, "line")
                ));
            }
            return Ok(recordings);
        }
    }
    Ok(Vec::new())
}
