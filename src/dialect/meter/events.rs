//! Splits server-sent events, wherever the chunks happen to break.

pub struct EventSplitter {
    limit: usize,
    /// The bytes of the event under way.
    raw: Vec<u8>,
    /// The event outgrew the limit, and its start has been passed on unread.
    oversized: bool,
    /// The last byte was a carriage return, so a line feed now belongs to it.
    after_return: bool,
    line_is_empty: bool,
}

impl EventSplitter {
    pub fn new(limit: usize) -> Self {
        Self { limit, raw: Vec::new(), oversized: false, after_return: false, line_is_empty: true }
    }

    /// Calls `emit` with each event's bytes and data. Every byte is emitted once, in order.
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(&[u8], Option<&[u8]>)) {
        while !bytes.is_empty() {
            let completes_line_end = self.after_return && bytes[0] == b'\n';
            self.after_return = false;
            if completes_line_end {
                if self.raw.is_empty() {
                    emit(b"\n", None);
                } else {
                    self.raw.push(b'\n');
                }
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                self.raw.extend_from_slice(bytes);
                self.line_is_empty = false;
                break;
            };
            let length = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
            self.after_return = bytes[length - 1] == b'\r';
            self.raw.extend_from_slice(&bytes[..length]);
            let ends_event = self.line_is_empty && end == 0;
            self.line_is_empty = true;
            if ends_event {
                let data = if self.oversized { None } else { Some(data_of(&self.raw)) };
                self.oversized = false;
                emit(&self.raw, data.as_deref());
                self.raw.clear();
            }
            bytes = &bytes[length..];
        }
        if self.raw.len() > self.limit {
            emit(&std::mem::take(&mut self.raw), None);
            self.oversized = true;
        }
    }

    /// The bytes and data of a last event that no blank line ended.
    pub fn finish(&mut self) -> (Vec<u8>, Vec<u8>) {
        let raw = std::mem::take(&mut self.raw);
        let data = data_of(&raw);
        (raw, data)
    }
}

fn data_of(event: &[u8]) -> Vec<u8> {
    let event = event.strip_prefix("\u{feff}".as_bytes()).unwrap_or(event);
    let lines = event.split(|byte| matches!(byte, b'\n' | b'\r'));
    lines.filter_map(|line| line.strip_prefix(b"data:")).collect::<Vec<_>>().join(&b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_and_any_line_end_give_the_same_events() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let stream = ": note\n\nevent: a\ndata:日本\n\ndata:1\ndata:2\n\n"
                .replace('\n', rng.choice(["\n", "\r\n", "\r"]).unwrap());
            let (mut splitter, mut relayed, mut seen) =
                (EventSplitter::new(100), Vec::new(), Vec::new());
            for chunk in stream.as_bytes().chunks(rng.usize(1..9)) {
                splitter.feed(chunk, |raw, data| {
                    relayed.extend_from_slice(raw);
                    seen.extend(data.map(|data| String::from_utf8(data.to_vec()).unwrap()));
                });
            }
            assert_eq!(relayed, stream.as_bytes());
            assert_eq!(seen, ["", "日本", "1\n2"]);
        }
    }

    #[test]
    fn an_event_that_never_ends_is_not_hoarded() {
        let (mut splitter, mut relayed, mut seen) = (EventSplitter::new(100), 0, Vec::new());
        for chunk in [&[b'x'; 70][..]; 50].into_iter().chain([&b"\n\ndata:1\n\n"[..]]) {
            splitter.feed(chunk, |raw, data| {
                relayed += raw.len();
                seen.extend(data.map(<[u8]>::to_vec));
            });
            assert!(splitter.raw.len() <= 100);
        }
        assert_eq!((relayed, seen), (3510, vec![b"1".to_vec()]));
    }
}
