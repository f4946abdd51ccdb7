//! The provider's prompt cache as the planner sees it: what a request should be billed, and how that
//! compares with what it was.

pub mod cause;
pub mod checks;
pub mod comparison;
pub mod forecast;
pub mod miss;
pub mod model;
pub mod offer;
pub mod placement;
pub mod savings;
pub mod settlement;
