//! `bursar replay`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::output::{self, Table, paragraph};
use super::report::footer;
use crate::home::Home;
use crate::logs::{self, Log};
use crate::money::Money;
use crate::planner::{Lever, Mode};
use crate::replay::{ClientCache, Outcome, Recorder, Recording, Replayer};
use crate::settings::{Config, Overrides};
use crate::text::{clip, counted, grouped};

const MAX_ROWS: usize = 15;
const MAX_NAME_CHARS: usize = 40;

/// Price recorded conversations with Bursar and without. Nothing is sent or stored
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar replay\n  bursar replay --login\n  bursar replay --model claude-sonnet-4-6 ~/.claude/projects/shop"
)]
pub struct Args {
    /// Logs, or folders of them; by default where the agents keep theirs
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
    /// Assume a subscription login, with which Bursar makes no calls of its own; by default an API key
    #[arg(long)]
    login: bool,
    /// Leave out the recorded pauses
    #[arg(long)]
    no_pauses: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Conversation {
    name: String,
    model: String,
    outcome: Outcome,
}

#[derive(Default)]
struct Replayed {
    conversations: Vec<Conversation>,
    total: Outcome,
    unpriced_models: BTreeSet<String>,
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
        subscription: args.login,
        priced_at: crate::time::now(),
        learned: Default::default(),
    };
    let mut found = logs::find(&args.paths)?;
    for (path, reason) in &found.unreadable {
        output::note(&format!("left out {}: {reason}", path.display()));
    }
    logs::oldest_first(&mut found.logs);
    let replayed = replay_all(&mut replayer, &found.logs)?;
    if !replayed.unpriced_models.is_empty() {
        output::note(&format!(
            "left out the calls to these unpriced models: {:?}; price them with --model",
            replayed.unpriced_models
        ));
    }
    ensure!(
        !replayed.conversations.is_empty(),
        "found no conversation to price; give the path of a log of Claude Code, Codex, opencode or Gemini CLI"
    );
    if args.json {
        return output::json(&to_json(&replayed));
    }
    print_table(replayed.conversations, &replayed.total);
    print_savings(&replayed.total);
    if !args.login {
        output::line("This assumes an API key. With a subscription, add --login.");
    }
    Ok(())
}

fn recordings(log: &Log, recorder: &mut Recorder) -> Result<Vec<Recording>> {
    let shown = log.path.display();
    recorder.begin_log(log.name());
    let read = logs::read(log, recorder);
    let recordings = recorder.end_log();
    let damage = match read {
        Ok(damage) => damage.with_unfinished_line(),
        Err(error) if log.is_named => bail!("cannot read {shown}: {error}"),
        Err(error) => {
            output::note(&format!("left out {shown}: {error}"));
            return Ok(Vec::new());
        }
    };
    if log.is_named && recordings.is_empty() {
        bail!(
            "{shown} holds no answered conversation; give an agent's log, or a trace as in docs/savings.md"
        );
    }
    if let Some(first) = damage.first_line {
        let lines = counted(damage.lines, "line");
        output::note(&format!("{shown}: skipped {lines} of broken JSON, from line {first}"));
    }
    Ok(recordings)
}

fn replay_all(replayer: &mut Replayer, logs: &[Log]) -> Result<Replayed> {
    let mut replayed = Replayed::default();
    let mut recorder = Recorder::default();
    for log in logs {
        for recording in recordings(log, &mut recorder)? {
            let model = replayer.model(&recording).to_owned();
            let Some(outcome) = replayer.replay(&recording, |_, _, _| {}) else { continue };
            replayed.total.add(&outcome);
            replayed.conversations.push(Conversation { name: recording.name, model, outcome });
        }
    }
    replayed.unpriced_models = std::mem::take(&mut replayer.learned.unpriced_models);
    Ok(replayed)
}

fn to_json(replayed: &Replayed) -> Value {
    let mut total = json!({"conversations": replayed.conversations.len()});
    add_figures(&mut total, &replayed.total);
    let mut rows = Vec::new();
    for Conversation { name, model, outcome } in &replayed.conversations {
        let mut row = json!({"key": name, "model": model});
        add_figures(&mut row, outcome);
        rows.push(row);
    }
    json!({"total": total, "rows": rows, "unpriced_models": replayed.unpriced_models})
}

fn add_figures(object: &mut Value, outcome: &Outcome) {
    let direct = outcome.direct_usd;
    let savings = &outcome.savings;
    let by_lever = BTreeMap::from(Lever::SAVING.map(|lever| (lever.name(), savings.of(lever))));
    object["calls"] = json!(outcome.calls);
    object["look_backs"] = json!(outcome.look_backs);
    object["direct_usd"] = json!(direct);
    object["billed_usd"] = json!(direct - savings.on_the_bill());
    object["net_saved_usd"] = json!(savings.net());
    object["bill_saved_pct"] = json!(percent(savings.on_the_bill(), direct));
    object["net_saved_pct"] = json!(percent(savings.net(), direct));
    object["saved_by_lever_usd"] = json!(by_lever);
}

/// To two decimal places.
fn percent(part: Money, whole: Money) -> Option<f64> {
    (whole > Money::ZERO).then(|| (part.usd() / whole.usd() * 1e4).round() / 100.0)
}

fn print_table(mut conversations: Vec<Conversation>, total: &Outcome) {
    conversations.sort_by_key(|conversation| -conversation.outcome.direct_usd);
    let mut table =
        Table::new(&["conversation", "model"], &["calls", "without", "with Bursar", "net saved"]);
    for Conversation { name, model, outcome } in conversations.iter().take(MAX_ROWS) {
        table.row(cells(clip(name, MAX_NAME_CHARS), model, outcome));
    }
    let all = format!("All {}", counted(conversations.len() as u64, "conversation"));
    table.row(cells(all, "", total));
    table.print();
}

fn cells(name: String, model: &str, outcome: &Outcome) -> Vec<String> {
    let direct = outcome.direct_usd;
    let net = outcome.savings.net();
    vec![
        name,
        model.to_owned(),
        grouped(outcome.calls),
        direct.to_string(),
        (direct - net).to_string(),
        output::percent(net, direct),
    ]
}

fn print_savings(total: &Outcome) {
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
}
