//! The forms that a report can be printed in.

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Json,
    Csv,
}
