//! The conversations that wait for their agents, each with its last request, kept in memory only.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use super::conversations::Shared;
use super::trip::Order;
use crate::planner::ModelRules;
use crate::time::{self, Millis, SECOND};

const MAX_PAUSES: usize = 64;
/// The newest request is kept even if it is larger by itself.
const MAX_BYTES: usize = 64 << 20;
/// Most pauses are shorter, and not worth the packing.
const PACK_AFTER: Duration = Duration::from_secs(1);
const CLOCK_TOLERANCE: Millis = 10 * SECOND;

pub struct Pause {
    pub due: Millis,
    /// Without its body.
    pub order: Order,
    pub conversation: Shared,
    pub terms: ModelRules,
    /// The conversation's number of calls when the pause began.
    pub calls: u32,
    pub request: Arc<Kept>,
}

/// A request's body, which is compressed once it has waited a while.
pub struct Kept {
    /// With its whole size, once it is packed.
    bytes: Mutex<(Bytes, Option<usize>)>,
    since: (Millis, Instant),
}

impl Kept {
    pub fn new(body: Bytes) -> Arc<Self> {
        Arc::new(Self { bytes: Mutex::new((body, None)), since: (time::now(), Instant::now()) })
    }

    pub fn body(&self) -> Option<Bytes> {
        match self.bytes.lock().clone() {
            (packed, Some(size)) => zstd::bulk::decompress(&packed, size).ok().map(Bytes::from),
            (whole, None) => Some(whole),
        }
    }

    fn pack(&self) {
        let (whole, None) = self.bytes.lock().clone() else { return };
        if let Ok(packed) = zstd::bulk::compress(&whole, 1) {
            *self.bytes.lock() = (Bytes::copy_from_slice(&packed), Some(whole.len()));
        }
    }

    /// Then a renewal would come too late, and write the whole prompt again.
    fn clock_went_back(&self, now: Millis) -> bool {
        now - self.since.0 + CLOCK_TOLERANCE < self.since.1.elapsed().as_millis() as Millis
    }
}

/// By conversation. A pause is `None` while its renewal is under way.
#[derive(Default)]
pub struct Pauses(Mutex<HashMap<i64, Option<Pause>>>);

impl Pauses {
    /// Makes room by giving up the oldest.
    pub fn add(&self, conversation: i64, pause: Pause) {
        let (mut pauses, size) =
            (self.0.lock(), |pause: &Pause| pause.request.bytes.lock().0.len());
        let mut bytes = size(&pause) + pauses.values().flatten().map(size).sum::<usize>();
        while (pauses.len() >= MAX_PAUSES || bytes > MAX_BYTES)
            && let Some((_, oldest)) =
                pauses.iter().filter_map(|(id, pause)| Some((pause.as_ref()?.due, *id))).min()
        {
            bytes = bytes.saturating_sub(pauses.remove(&oldest).flatten().as_ref().map_or(0, size));
        }
        pauses.insert(conversation, Some(pause));
    }

    pub fn end(&self, conversation: i64) {
        self.0.lock().remove(&conversation);
    }

    /// Each must be handed to [`Self::resume`] after its renewal.
    pub fn take_due(&self, now: Millis) -> Vec<(i64, Pause)> {
        let mut pauses = self.0.lock();
        pauses.retain(|_, slot| {
            !slot.as_ref().is_some_and(|pause| pause.request.clock_went_back(now))
        });
        let due = |(id, slot): (&i64, &mut Option<Pause>)| {
            Some((*id, slot.take_if(|pause| pause.due <= now)?))
        };
        pauses.iter_mut().filter_map(due).collect()
    }

    pub fn resume(&self, conversation: i64, next: Option<Pause>) {
        let mut pauses = self.0.lock();
        // The agent may have come back meanwhile.
        if let Some(None) = pauses.get(&conversation) {
            match next {
                Some(next) => pauses.insert(conversation, Some(next)),
                None => pauses.remove(&conversation),
            };
        }
    }

    /// Blocks.
    pub fn pack(&self) {
        let all: Vec<Arc<Kept>> =
            self.0.lock().values().flatten().map(|pause| pause.request.clone()).collect();
        all.iter().filter(|kept| kept.since.1.elapsed() > PACK_AFTER).for_each(|kept| kept.pack());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_request_is_smaller_and_comes_back_whole() {
        let body = Bytes::from("a request ".repeat(1000));
        let kept = Kept::new(body.clone());
        (0..2).for_each(|_| kept.pack());
        assert!(kept.bytes.lock().0.len() < 1000);
        assert_eq!(kept.body(), Some(body));
    }
}
