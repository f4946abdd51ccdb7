//! `bursar env`

use std::collections::BTreeMap;

use anyhow::Result;

use super::output;
use super::run::proxy;
use crate::agents::{self, Stage};
use crate::home::Home;
use crate::settings::{Config, Overrides};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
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
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
    #[arg(long, default_value = "sh")]
    format: Form,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let port = args.port.unwrap_or(Config::load(home, &Overrides::default())?.settings.port);
    let base = format!("http://127.0.0.1:{port}");
    let prefix = proxy::prefix(&base, args.project.as_deref(), None);
    let route = |upstream: &str, gateway: Option<String>| {
        proxy::route(home, &base, &prefix, upstream, gateway)
    };
    let variables =
        agents::launch(None, Vec::new(), &Stage { route: &route, mcp: None, scratch: &home.data })?
            .environment;
    for (name, value) in &variables {
        match args.format {
            Form::Sh => output::line(&format!("export {name}='{}'", value.replace('\'', r"'\''"))),
            Form::Fish => output::line(&format!(
                "set -gx {name} '{}'",
                value.replace('\\', r"\\").replace('\'', r"\'")
            )),
            Form::Json => {
                return output::json(&variables.iter().cloned().collect::<BTreeMap<_, _>>());
            }
        }
    }
    Ok(())
}
