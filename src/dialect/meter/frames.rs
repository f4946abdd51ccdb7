//! Splits AWS's binary event stream. A frame is its length, its headers' length, a checksum, the
//! headers, the payload and another checksum.

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

/// Calls `emit` with the payload of each whole frame, and removes those from `pending`.
pub fn split(pending: &mut Vec<u8>, mut emit: impl FnMut(&[u8])) {
    let mut rest = pending.as_slice();
    while let ([total, headers, _checksum, ..], _) = rest.as_chunks() {
        let frame_bytes = (u32::from_be_bytes(*total) as usize).max(PRELUDE_BYTES + CHECKSUM_BYTES);
        let header_bytes = u32::from_be_bytes(*headers) as usize;
        let Some((frame, after)) = rest.split_at_checked(frame_bytes) else { break };
        let content = &frame[PRELUDE_BYTES..frame_bytes - CHECKSUM_BYTES];
        if let Some(payload) = content.get(header_bytes..) {
            emit(payload);
        }
        rest = after;
    }
    pending.drain(..pending.len() - rest.len());
}
