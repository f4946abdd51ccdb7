//! Splits AWS's binary event stream. A frame is its length, its headers' length, a checksum, the
//! headers, the payload and another checksum.

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

/// Calls `emit` with the payload of each whole frame, and removes those from `pending`.
pub fn split(pending: &mut Vec<u8>, mut emit: impl FnMut(&[u8])) {
    let mut rest = pending.as_slice();
    while let ([total, headers, _, ..], _) = rest.as_chunks() {
        let [total, headers] = [total, headers].map(|length| u32::from_be_bytes(*length) as usize);
        let length = total.max(PRELUDE_BYTES + CHECKSUM_BYTES);
        let Some((frame, after)) = rest.split_at_checked(length) else { break };
        frame[PRELUDE_BYTES..length - CHECKSUM_BYTES].get(headers..).map(&mut emit);
        rest = after;
    }
    pending.drain(..pending.len() - rest.len());
}
