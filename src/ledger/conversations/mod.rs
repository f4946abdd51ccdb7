//! What must outlive a proxy for conversations to go on as they were.

#[expect(clippy::module_inception, reason = "named after its table")]
pub mod conversations;
mod expiry;
mod habits;
pub mod levers_off;
pub mod redactions;
