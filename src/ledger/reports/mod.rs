pub mod details;
pub mod report;
pub mod sources;
