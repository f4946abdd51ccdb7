//! What tokens cost, and how many there are when the provider does not say.

pub mod attachments;
pub mod estimate;
mod file;
pub mod litellm;
mod price;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod usage;

pub use file::{OwnPrices, PriceFile};
pub use price::{Costs, Price};
pub use spelling::{Spelling, without_date};
pub use table::PriceTable;
pub use usage::{Iteration, OutputBytes, Tokens, Usage, tier_named};
