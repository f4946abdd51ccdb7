//! The way back to text that was left out. A marker names a harmless call, and the text takes the
//! place of that call's result. It comes from the agent's own request, which still holds it.

mod answer;
mod filter;
mod original;
mod way_back;

pub use answer::{Answer, answer};
pub use original::Original;
pub use way_back::{WayBack, path_of};
