pub mod book;
pub mod call;
pub mod ids;
pub mod journal;
pub mod proxy_slot;
pub mod reprice;
