//! How a command fails without a further message.

/// A failure that has been explained already, with the status to exit with.
#[derive(Debug, thiserror::Error)]
#[error("exit status {status}")]
pub struct Reported {
    pub status: u8,
}

impl Reported {
    pub const FAILURE: Self = Self { status: 1 };
}
