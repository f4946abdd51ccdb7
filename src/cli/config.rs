//! `bursar config`

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{self, Table};
use crate::home::Home;
use crate::planner::Mode;
use crate::settings::{Config, Overrides, read_file};

/// Show each setting as it is in effect, and where it comes from
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, env = "BURSAR_PORT", hide = true)]
    port: Option<u16>,
    #[arg(long, env = "BURSAR_MODE", hide = true)]
    mode: Option<Mode>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Setting {
    name: String,
    value: Value,
    origin: &'static str,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let overrides = Overrides { port: args.port, mode: args.mode, upstreams: Vec::new() };
    let config = Config::load(home, &overrides)?;
    let written: Value = read_file(&home.config)?.unwrap_or_default();
    let mut settings = Vec::new();
    flatten("", &in_effect(&config), &written, &overrides, &mut settings);
    if args.json {
        return output::json(
            &json!({"file": home.config, "data": home.data, "settings": settings}),
        );
    }

    let mut table = Table::new(&["setting", "value", "from"], &[]);
    for Setting { name, value, origin } in settings {
        let value = if value.is_null() { "-".into() } else { value.to_string() };
        table.row([name, value, origin.into()]);
    }
    table.print();
    let missing = if home.config.exists() { "" } else { " (not created)" };
    output::paragraph(&format!("Settings: {}{missing}", home.config.display()));
    output::line(&format!("Data: {}", home.data.display()));
    Ok(())
}

fn in_effect(config: &Config) -> Value {
    let mut settings = json!(config.settings);
    settings["upstreams"] = json!(config.upstreams);
    settings["time_zone"] = json!(config.zone.iana_name());
    settings["budgets"] = config.settings.budgets.iter().map(ToString::to_string).collect();
    settings
}

/// Lists what is in `value` by dotted names. `written` is the same part of the file.
fn flatten(
    name: &str,
    value: &Value,
    written: &Value,
    overrides: &Overrides,
    settings: &mut Vec<Setting>,
) {
    let Some(members) = value.as_object() else {
        let origin = origin(name, written, overrides);
        settings.push(Setting { name: name.to_owned(), value: value.clone(), origin });
        return;
    };
    for (key, member) in members {
        let path = format!("{name}.{key}");
        flatten(path.trim_start_matches('.'), member, &written[key], overrides, settings);
    }
}

fn origin(name: &str, written: &Value, overrides: &Overrides) -> &'static str {
    if name == "port" && overrides.port.is_some() {
        "BURSAR_PORT"
    } else if name == "mode" && overrides.mode.is_some() {
        "BURSAR_MODE"
    } else if !written.is_null() {
        "config.toml"
    } else if name.starts_with("upstreams.gateway-") {
        "bursar run"
    } else {
        "default"
    }
}
