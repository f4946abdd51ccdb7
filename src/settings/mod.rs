//! The user's settings: the file, the environment and the flags, and what follows from them.

mod config;
mod file;
mod gateways;
mod parse;
mod repository;
#[cfg(test)]
mod tests;
mod upstream;
mod watch;

pub use config::{Config, ModeScope, Overrides, updated_prices};
pub use file::{Network, Retrieval, Storage};
pub use gateways::add_gateway;
pub use parse::{nearest, read as read_file, similar};
pub use repository::Repository;
pub use upstream::{Address, UpstreamName, is_built_in_upstream, parse_upstream};
pub use watch::LiveConfig;
