//! Counts work that is under way, so that others can wait for it to end.

use tokio::sync::watch;

#[derive(Default)]
pub struct Activity(watch::Sender<usize>);

/// Counts for as long as it lives.
pub struct Busy(watch::Sender<usize>);

impl Activity {
    pub fn begin(&self) -> Busy {
        self.0.send_modify(|count| *count += 1);
        Busy(self.0.clone())
    }

    pub fn count(&self) -> usize {
        *self.0.borrow()
    }

    pub async fn idle(&self) {
        drop(self.0.subscribe().wait_for(|count| *count == 0).await);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
