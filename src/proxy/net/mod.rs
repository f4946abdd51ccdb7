//! HTTP on both sides of the proxy. Nothing here knows of conversations or budgets.

pub mod agent;
pub mod body;
pub mod client;
pub mod encoding;
pub mod guard;
pub mod headers;
pub mod limits;
pub mod metered_body;
pub mod peer;
pub mod route;
pub mod upstream_body;
