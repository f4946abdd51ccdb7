//! What tokens cost, and how many there are when the provider does not say.

pub mod estimate;
pub mod litellm;
mod price;
mod table;
#[cfg(test)]
mod tests;
mod usage;

pub use price::{Costs, Price};
pub use table::{PriceFile, PriceTable, without_date};
pub use usage::{Iteration, Tokens, Usage};
