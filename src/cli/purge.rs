//! `bursar purge`

use anyhow::{Context, Result};

use super::output;
use crate::home::Home;
use crate::ledger::Ledger;
use crate::originals::Originals;
use crate::text::counted;
use crate::time::{self, Millis};

/// Remove the saved tool output. The bill stays
#[derive(clap::Args)]
pub struct Args {
    /// Also remove each conversation's edits and summaries, and the sessions' titles. A conversation that is resumed then loses its cache, and may lose its thinking
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let (files, bytes) = Originals::new(home)
        .purge()
        .with_context(|| format!("cannot empty {}", home.originals().display()))?;
    output::line(&format!(
        "Removed {} ({:.1} MB).",
        counted(files as u64, "saved output"),
        bytes as f64 / 1e6
    ));
    if args.all {
        let ledger = Ledger::open(home)?;
        let conversations = ledger.expire(Millis::MAX, time::now())?;
        ledger.forget_titles()?;
        ledger.compact()?;
        output::line(&format!(
            "Removed the edits of {}, and the sessions' titles.",
            counted(conversations as u64, "conversation")
        ));
    }
    Ok(())
}
