//! An upstream's answer, read piece by piece while a meter watches.

use std::time::Duration;

use bytes::Bytes;
use http::response::Parts;
use http::{Response, header};
use http_body::Body;
use http_body_util::BodyExt;

use super::encoding::Decoder;
use super::headers::is_event_stream;
use super::upstream_body::UpstreamBody;
use crate::dialect::{Dialect, Meter, Reply};
use crate::ledger::Ending;

/// What one piece of a compressed answer may decode to.
const MAX_PIECE_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Reading,
    Ended,
    /// It ended early, or was given up.
    CutOff,
}

pub struct MeteredBody {
    body: UpstreamBody,
    idle_limit: Duration,
    decoder: Decoder,
    meter: Meter,
    /// What we pass on is decoded, and lacks the usage chunk.
    is_filtered: bool,
    /// A stream of this answer's kind has a last event that we know.
    has_known_end: bool,
    has_error_status: bool,
    progress: Progress,
}

impl MeteredBody {
    /// Also returns the head as the agent must get it. `hide_usage` withholds the usage chunk of a stream.
    pub fn new(
        response: Response<UpstreamBody>,
        dialect: Option<Dialect>,
        hide_usage: bool,
        idle_limit: Duration,
    ) -> (Parts, Self) {
        let (mut head, body) = response.into_parts();
        let is_stream = is_event_stream(&head.headers) && head.status.is_success();
        let decoder = Decoder::new(&head.headers, MAX_PIECE_BYTES);
        let is_readable = !matches!(decoder, Decoder::Unknown);
        let is_filtered = hide_usage && is_stream && is_readable;
        if is_filtered {
            head.headers.remove(header::CONTENT_LENGTH);
            head.headers.remove(header::CONTENT_ENCODING);
        }
        let metered = Self {
            body,
            idle_limit,
            decoder,
            meter: Meter::new(dialect, is_filtered),
            is_filtered,
            has_known_end: is_stream && dialect.is_some(),
            has_error_status: !head.status.is_success(),
            progress: Progress::Reading,
        };
        (head, metered)
    }

    pub fn reply(&self) -> &Reply {
        &self.meter.reply
    }

    /// Whether there is no body, and none was due.
    pub fn is_empty(&self) -> bool {
        self.body.is_end_stream() && !self.has_known_end
    }

    pub fn is_cut_off(&self) -> bool {
        self.progress == Progress::CutOff
    }

    /// How the call ended, as soon as nothing that matters can follow.
    pub fn ending(&self) -> Option<Ending> {
        let ending = match self.progress {
            Progress::Reading if !self.reply().closed => return None,
            Progress::Reading | Progress::Ended => Ending::Complete,
            Progress::CutOff => Ending::CutOff,
        };
        Some(self.unless_failed(ending))
    }

    /// Stops reading, since the agent has hung up, and returns how the call ended.
    pub fn abandon(&mut self) -> Ending {
        self.meter.finish();
        self.progress = Progress::CutOff;
        let had_all = self.reply().complete && self.reply().output_reported;
        self.unless_failed(if had_all { Ending::Complete } else { Ending::ClientGone })
    }

    fn unless_failed(&self, ending: Ending) -> Ending {
        if self.has_error_status || self.reply().failed { Ending::Error } else { ending }
    }

    pub async fn read_until_ended(&mut self) -> Ending {
        loop {
            self.next().await;
            if let Some(ending) = self.ending() {
                return ending;
            }
        }
    }

    /// Reading to the very end lets the connection be used again.
    pub async fn read_to_end(mut self) -> Reply {
        while self.next().await.is_some() {}
        self.meter.reply
    }

    /// The next bytes for the agent, which may be none at all.
    pub async fn next(&mut self) -> Option<Bytes> {
        if self.progress != Progress::Reading {
            return None;
        }
        let piece = match tokio::time::timeout(self.idle_limit, self.body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => return Some(self.end(Progress::Ended)),
            Ok(Some(Err(_))) | Err(_) => return Some(self.end(Progress::CutOff)),
        };
        let Some(piece) = self.meter(piece) else { return Some(self.end(Progress::CutOff)) };
        if !self.body.is_end_stream() {
            return Some(piece);
        }
        let held_back = self.end(Progress::Ended);
        Some(if held_back.is_empty() { piece } else { [piece, held_back].concat().into() })
    }

    /// Returns what the agent gets of a piece, or `None` if we cannot go on.
    fn meter(&mut self, piece: Bytes) -> Option<Bytes> {
        let decoded = self.decoder.feed(&piece);
        if self.is_filtered {
            return Some(self.meter.feed(&decoded.ok()?).into());
        }
        match decoded {
            Ok(decoded) => drop(self.meter.feed(&decoded)),
            // The agent may still be able to read what we cannot.
            Err(_) => {
                self.decoder = Decoder::Unknown;
                self.has_known_end = false;
            }
        }
        Some(piece)
    }

    /// `transport` is how the body ended as HTTP. Returns the bytes that the meter had held back.
    fn end(&mut self, transport: Progress) -> Bytes {
        let held_back = self.meter.finish();
        let reply = &self.meter.reply;
        let lacks_its_end = self.has_known_end && !reply.complete && !reply.failed;
        self.progress = if reply.closed {
            Progress::Ended
        } else if lacks_its_end {
            Progress::CutOff
        } else {
            transport
        };
        held_back.into()
    }
}
