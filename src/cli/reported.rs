//! How a command fails without a further message.

/// A failure that has been explained already, with the status to exit with.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub struct Reported(pub u8);
