//! `bursar demo`

use anyhow::Result;

use super::serve;
use crate::home::Home;
use crate::settings::{Config, Overrides};

/// Show the dashboard on made-up data, in a temporary home. It needs no key
#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; by default any that is free
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub fn run(args: Args) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("bursar-demo-").tempdir()?;
    let home = Home::at(folder.path());
    crate::demo::fill(&home, &Config::load(&home, &Overrides::default())?)?;

    let serve_args = serve::Args { port: Some(args.port), ..Default::default() };
    serve::serve(serve_args, home, serve::Data::MadeUp, |listener, _| {
        let base = listener.url();
        vec![
            format!(
                "The demo is at {base}/ and all its data is made up. Ctrl-C ends it and removes the data."
            ),
            format!(
                "In another terminal, try: BURSAR_HOME={} bursar report --by source",
                folder.path().display()
            ),
        ]
    })
}
