//! The user's settings: the file, the environment and the flags, and what follows from them.

mod cap;
mod config;
mod file;
mod gateways;
mod membership;
mod parse;
mod repository;
mod team_url;
#[cfg(test)]
mod tests;
mod token;
mod upstream;
mod watch;

pub use cap::{cap_of_run, set_cap_of_run};
pub use config::{Config, ModeScope, Overrides, updated_prices};
pub use file::{Network, Storage};
pub use gateways::add_gateway;
pub use membership::Membership;
pub use parse::{nearest, read as read_file, similar};
pub use repository::Repository;
pub use team_url::TeamUrl;
pub use token::{Token, random_secret};
pub use upstream::{Address, UpstreamName, is_built_in_upstream, names_loopback, parse_upstream};
pub use watch::LiveConfig;
