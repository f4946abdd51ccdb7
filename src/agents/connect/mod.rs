//! Points an agent at Bursar for good, in its own settings, and takes that back.

mod formats;
mod places;
mod record;

pub use places::{plan, reminder};
pub use record::{Connection, FileChange};
