//! A team's accounts, in PostgreSQL. `schema_1/sync.sql` is the database's side of a lease, and
//! `leases.rs` the proxy's.

mod budgets;
mod database;
mod failure;
mod leases;
mod members;
mod news;
mod protocol;
mod report;
mod schema;
mod sending;
#[cfg(test)]
mod tests;
mod tls;

pub use budgets::TeamStanding;
pub use database::{Database, Notice};
pub use failure::is_rejection;
pub use leases::{Leases, Outage, Wish};
pub use members::{About, Kind, LeaseRow, Member};
pub use news::News;
pub use protocol::{LeaseRequest, TeamBudget, account_name};
pub use report::{Key, Sum, TeamFilter};
pub use schema::Founding;
