//! `bursar env`

use std::collections::BTreeMap;

use anyhow::Result;

use super::output;
use super::run::proxy;
use super::run::routes::Routes;
use crate::agents::{self, Variables};
use crate::home::Home;
use crate::planner::{Mode, Tier};
use crate::settings::{Config, Overrides};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Sh,
    Fish,
    /// For an editor's settings
    Json,
}

/// Print the variables that point a shell or an editor at a running `bursar serve`
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eval \"$(bursar env)\"\n  bursar env --format json --project shop"
)]
pub struct Args {
    /// By default, each agent's own folder decides
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// By default, each project's own
    #[arg(long, env = "BURSAR_MODE")]
    mode: Option<Mode>,
    /// The service tier; by default, each project's own
    #[arg(long, env = "BURSAR_TIER")]
    tier: Option<Tier>,
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
    #[arg(long, default_value = "sh")]
    format: Format,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let config = Config::load(home, &Overrides::default())?;
    let port = args.port.unwrap_or(config.settings.port);
    if proxy::demands_token(port) {
        output::note("that proxy demands a token; put /_token/TOKEN after the port in these URLs.");
    }
    let base = proxy::local_url(port);
    let routes = Routes::new(home, &config, &base, args.project.as_deref(), None)
        .in_mode(args.mode)
        .in_tier(args.tier);
    let routing = agents::routing_of_shell(&Variables::of_process());
    for bypass in &routing.bypasses {
        output::note(bypass);
    }
    let mut variables = routes.urls(&routing)?;
    variables.extend(routing.variables_for_loopback());
    match args.format {
        Format::Sh => {
            for (name, value) in variables {
                let escaped = value.replace('\'', r"'\''");
                output::line(&format!("export {name}='{escaped}'"));
            }
        }
        Format::Fish => {
            for (name, value) in variables {
                let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
                output::line(&format!("set -gx {name} '{escaped}'"));
            }
        }
        Format::Json => output::json(&BTreeMap::from_iter(variables))?,
    }
    Ok(())
}
