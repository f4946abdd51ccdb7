//! The cap of `bursar run --budget`, which the run hands on to the proxy among its own files.

use std::path::PathBuf;

use crate::budget::Budget;
use crate::home::{Home, write_private};
use crate::money::Money;

fn path(home: &Home, run: &str) -> PathBuf {
    home.run(run).join("cap")
}

pub fn set_cap_of_run(home: &Home, run: &str, Money(amount): Money) -> std::io::Result<()> {
    write_private(&path(home, run), amount.to_string().as_bytes())
}

/// A file that is damaged allows nothing.
pub fn cap_of_run(home: &Home, run: &str) -> Option<Budget> {
    let text = std::fs::read_to_string(path(home, run)).ok()?;
    Some(Budget::of_run(Money(text.parse().unwrap_or_default())))
}
