//! `bursar expand`

use std::io::IsTerminal;

use anyhow::Result;

use super::output;
use crate::home::Home;
use crate::originals::Originals;

/// Print tool output that Bursar left out of a request
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bursar expand 3f9a01c47be2 | sed -n 200,260p")]
pub struct Args {
    /// The id in Bursar's note
    id: String,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let text = Originals::new(home).read(args.id.trim_start_matches("bursar-output/"))?;
    if std::io::stdout().is_terminal() {
        for line in text.lines() {
            output::line(&output::without_tabs(line));
        }
    } else {
        output::raw(text.as_bytes());
    }
    Ok(())
}
