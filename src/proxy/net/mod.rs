//! HTTP on both sides of the proxy. Nothing here knows of conversations or budgets.

pub mod access;
pub mod agent;
pub mod body;
pub mod client;
mod connections;
pub mod dialer;
pub mod encoding;
mod guard;
pub mod headers;
pub mod limits;
pub mod metered_body;
pub mod peer;
pub mod route;
pub mod tls;
pub mod upstream_body;
