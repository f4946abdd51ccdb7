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

pub fn run(args: Args, home: &Home) -> Result<()> {
    let config =
        Config::load(home, &Overrides { port: args.port, mode: args.mode, upstreams: Vec::new() })?;
    let mut effective = json!(config.settings);
    effective["upstreams"] = json!(config.upstreams);
    effective["time_zone"] = json!(config.zone.iana_name());
    effective["budgets"] = config.settings.budgets.iter().map(ToString::to_string).collect();
    let mut rows = Vec::new();
    flatten("", &effective, &read_file(&home.config)?.unwrap_or_default(), &mut rows);
    for (name, _, origin) in &mut rows {
        match name.as_str() {
            "port" if args.port.is_some() => *origin = "BURSAR_PORT",
            "mode" if args.mode.is_some() => *origin = "BURSAR_MODE",
            name if name.starts_with("upstreams.gateway-") && *origin == "default" => {
                *origin = "bursar run"
            }
            _ => {}
        }
    }
    if args.json {
        let settings: Vec<Value> = rows
            .iter()
            .map(|(name, value, origin)| json!({"name": name, "value": value, "origin": origin}))
            .collect();
        return output::json(
            &json!({"file": home.config, "data": home.data, "settings": settings}),
        );
    }
    let mut table = Table::new(3, &["setting", "value", "from"]);
    rows.into_iter().for_each(|(name, value, origin)| {
        table.row([
            name,
            if value.is_null() { "-".into() } else { value.to_string() },
            origin.into(),
        ])
    });
    table.print();
    output::paragraph(&format!(
        "Settings: {}{}",
        home.config.display(),
        if home.config.exists() { "" } else { " (not created)" }
    ));
    output::line(&format!("Data: {}", home.data.display()));
    Ok(())
}

/// `written` is the same part of the file.
fn flatten(
    name: &str,
    value: &Value,
    written: &Value,
    rows: &mut Vec<(String, Value, &'static str)>,
) {
    match value.as_object() {
        Some(members) => members.iter().for_each(|(key, inner)| {
            flatten(format!("{name}.{key}").trim_start_matches('.'), inner, &written[key], rows)
        }),
        None => rows.push((
            name.to_owned(),
            value.clone(),
            if written.is_null() { "default" } else { "config.toml" },
        )),
    }
}
