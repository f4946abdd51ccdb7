//! What tokens cost, and how many there are when the provider does not say.

pub mod estimate;
mod file;
pub mod litellm;
mod price;
mod table;
#[cfg(test)]
mod tests;
mod usage;

pub use file::PriceFile;
pub use price::{Costs, Price};
pub use table::{PriceTable, without_date};
pub use usage::{Iteration, OutputBytes, Tokens, Usage};
