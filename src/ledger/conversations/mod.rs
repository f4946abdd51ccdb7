#[expect(clippy::module_inception)]
pub mod conversations;
pub mod expiry;
pub mod habits;
pub mod levers_off;
pub mod redactions;
