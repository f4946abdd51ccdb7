//! Bursar: a local proxy between a coding agent and its model API. See `docs/architecture.md`.

mod agents;
mod attribution;
mod budget;
mod cli;
mod context;
mod dialect;
mod digest;
mod home;
mod insight;
mod json;
mod ledger;
mod money;
mod originals;
mod pricing;
mod proxy;
mod replay;
mod settings;
mod text;
mod time;
mod transcript;
mod web;

pub fn tune(name: &'static str, default: f64) -> f64 {
    static VARS: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("T_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    VARS.iter().find(|(k, _)| k == name).map_or(default, |(_, v)| *v)
}

fn main() -> std::process::ExitCode {
    cli::run()
}
