//! Passes an answer on as it arrives, while a meter watches.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::Bytes;
use http::{Response, header};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{mpsc, oneshot};

use super::encoding::Decoder;
use super::trip::Trip;
use crate::dialect::{Meter, Reply};
use crate::ledger::Ending;

/// What one piece of a compressed answer may decode to.
const MAX_PIECE_BYTES: usize = 64 << 20;

/// Reads an answer piece by piece, and settles the trip when it ends.
pub struct Tap {
    trip: Trip,
    body: Incoming,
    decoder: Decoder,
    meter: Meter,
    /// What we pass on is decoded, and lacks the usage chunk.
    filtered: bool,
    /// A stream of this answer's kind has a last event that we know.
    has_known_end: bool,
    succeeded: bool,
    ended: bool,
    /// It ended early, which the agent must be made to see.
    broken: bool,
}

impl Tap {
    pub fn new(trip: Trip, response: Response<Incoming>) -> (http::response::Parts, Self) {
        let (mut head, body) = response.into_parts();
        let endpoint = trip.order().map(|order| order.received.endpoint);
        let is_events = head
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let (decoder, succeeded) =
            (Decoder::new(&head.headers, MAX_PIECE_BYTES), head.status.is_success());
        let filtered = trip.order().is_some_and(|order| order.hide_usage)
            && is_events
            && succeeded
            && !matches!(decoder, Decoder::Unknown);
        if filtered {
            head.headers.remove(header::CONTENT_LENGTH);
            head.headers.remove(header::CONTENT_ENCODING);
        }
        let dialect = endpoint.and_then(|endpoint| endpoint.dialect());
        let has_known_end = is_events && succeeded && dialect.is_some();
        let meter = Meter::new(dialect, filtered);
        (
            head,
            Self {
                trip,
                body,
                decoder,
                meter,
                filtered,
                has_known_end,
                succeeded,
                ended: false,
                broken: false,
            },
        )
    }

    pub fn reply(&self) -> &Reply {
        &self.meter.reply
    }

    /// The next bytes for the agent. The call is settled before its last bytes are returned, so that
    /// the agent's next request finds it so.
    pub async fn next(&mut self) -> Option<Bytes> {
        if self.ended {
            return None;
        }
        let piece = match tokio::time::timeout(self.trip.idle_limit, self.body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => return Some(self.end(Bytes::new(), true)),
            Ok(Some(Err(_))) | Err(_) => return Some(self.end(Bytes::new(), false)),
        };
        let piece = match self.decoder.feed(&piece) {
            Ok(decoded) if self.filtered => self.meter.feed(&decoded).into(),
            Ok(decoded) => {
                self.meter.feed(&decoded);
                piece
            }
            Err(_) if self.filtered => return Some(self.end(Bytes::new(), false)),
            Err(_) => {
                (self.decoder, self.has_known_end) = (Decoder::Unknown, false);
                piece
            }
        };
        if self.body.is_end_stream() {
            return Some(self.end(piece, true));
        }
        if self.meter.reply.closed {
            self.settle(Ending::Complete);
        }
        Some(piece)
    }

    fn end(&mut self, piece: Bytes, orderly: bool) -> Bytes {
        let held_back = self.meter.finish();
        let reply = &self.meter.reply;
        let unfinished = self.has_known_end && !reply.complete && !reply.failed;
        (self.ended, self.broken) = (true, !reply.closed && (!orderly || unfinished));
        self.settle(if self.broken { Ending::CutOff } else { Ending::Complete });
        if held_back.is_empty() { piece } else { [&piece, held_back.as_slice()].concat().into() }
    }

    fn settle(&mut self, ending: Ending) {
        if self.trip.order().is_some() {
            let failed = self.meter.reply.failed || !self.succeeded;
            self.trip.finish(if failed { Ending::Error } else { ending }, self.meter.reply.clone());
        }
    }

    fn abandon(&mut self) {
        self.meter.finish();
        let reply = &self.meter.reply;
        self.settle(if reply.complete && reply.output_reported {
            Ending::Complete
        } else {
            Ending::ClientGone
        });
    }
}

pub async fn relay(
    trip: Trip,
    response: Response<Incoming>,
    answer: oneshot::Sender<Response<Body>>,
) {
    let (head, mut tap) = Tap::new(trip, response);
    if tap.body.is_end_stream() && !tap.has_known_end {
        tap.next().await;
        return drop(answer.send(Response::from_parts(head, Body::empty())));
    }
    // With room for so few pieces, a slow agent slows the upstream.
    let (pieces, receiver) = mpsc::channel(2);
    drop(answer.send(Response::from_parts(head, Body::new(Pieces { receiver, failed: false }))));
    loop {
        super::panics::test_door("relay");
        let next = tokio::select! { biased; next = tap.next() => next, () = pieces.closed() => return tap.abandon() };
        let Some(piece) = next else { break };
        // The server closes the connection of an agent that has stopped reading.
        if !piece.is_empty() && pieces.send(Some(piece)).await.is_err() {
            return tap.abandon();
        }
    }
    if !tap.broken {
        drop(tap);
        drop(pieces.send(None).await);
    }
}

/// Only a `None` ends the answer well, so that no fault of ours can pass for its end.
struct Pieces {
    receiver: mpsc::Receiver<Option<Bytes>>,
    failed: bool,
}

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.failed {
            return Poll::Ready(Some(Err(io::Error::other("the upstream's answer was cut off"))));
        }
        match ready!(self.receiver.poll_recv(context)) {
            Some(piece) => Poll::Ready(piece.map(|piece| Ok(Frame::data(piece)))),
            // A pause before the failure lets the server send what it has buffered.
            None => {
                self.failed = true;
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}
