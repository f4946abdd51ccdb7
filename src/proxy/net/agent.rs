//! The agent that waits for an answer, and what it is told when Bursar answers itself.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::Bytes;
use http::response::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body::Frame;
use hyper::body::Incoming;
use tokio::sync::{mpsc, oneshot};

use super::body::discard;
use super::headers::OWN_ERROR_HEADER;
use super::route::Route;
use crate::dialect::{Endpoint, ErrorShape, Fault};

/// With room for so few pieces, a slow agent slows the upstream.
const BUFFERED_PIECES: usize = 2;

/// Why Bursar answers a request itself.
pub struct Problem {
    pub fault: Fault,
    pub message: String,
}

impl Problem {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: crate::text::printable(&message.into()) }
    }

    fn response(&self, shape: ErrorShape) -> Response<Body> {
        let status =
            StatusCode::from_u16(self.fault.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = Response::new(Body::from(shape.body(self.fault, &self.message)));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(OWN_ERROR_HEADER, HeaderValue::from_static("1"));
        if status.is_client_error() {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        } else if self.fault == Fault::Unavailable {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

/// Answers a request that may not have arrived in full.
pub fn refuse(request: Request<Incoming>, problem: Problem) -> Response<Body> {
    let path = request.uri().path();
    let shape = ErrorShape::of(Endpoint::of(path), path);
    discard(request.into_body());
    problem.response(shape)
}

/// Why a request leaves the pipeline before its answer is relayed.
pub enum Stop {
    Problem(Problem),
    /// The upstream's own refusal, which we had to read whole.
    Refused(Box<Response<Body>>),
    /// The agent has hung up, or the call was one of Bursar's own.
    NobodyWaits,
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

pub struct Agent {
    /// Taken once the answer has begun.
    sender: Option<oneshot::Sender<Response<Body>>>,
    shape: ErrorShape,
}

impl Agent {
    /// Also returns the response for the server to wait for. If the agent is dropped before it is
    /// answered, as in a panic, that is an error.
    pub fn new(
        route: &Route,
        endpoint: Endpoint,
    ) -> (Self, impl Future<Output = Response<Body>> + use<>) {
        let (sender, receiver) = oneshot::channel();
        let shape = ErrorShape::of(endpoint, &route.rest);
        let response = async move {
            let message = "Bursar failed on this request; its log has the cause.";
            let failure = |_| Problem::new(Fault::Internal, message).response(shape);
            receiver.await.unwrap_or_else(failure)
        };
        (Self { sender: Some(sender), shape }, response)
    }

    pub fn is_gone(&self) -> bool {
        self.sender.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    /// Ready once the agent has hung up.
    pub async fn gone(&mut self) {
        if let Some(sender) = &mut self.sender {
            sender.closed().await;
        }
    }

    pub fn answer(&mut self, response: Response<Body>) {
        if let Some(sender) = self.sender.take() {
            drop(sender.send(response));
        }
    }

    pub fn stop(&mut self, stop: Stop) {
        match stop {
            Stop::Problem(problem) => self.answer(problem.response(self.shape)),
            Stop::Refused(response) => self.answer(*response),
            Stop::NobodyWaits => {}
        }
    }

    /// Sends the head now, and returns the way to send the body.
    pub fn begin_answer(&mut self, head: Parts) -> AnswerStream {
        let (sender, receiver) = mpsc::channel(BUFFERED_PIECES);
        self.answer(Response::from_parts(head, Body::new(Pieces { receiver, failed: false })));
        AnswerStream(sender)
    }
}

pub struct AgentGone;

enum Piece {
    Data(Bytes),
    End,
}

/// Only [`Self::end`] ends the answer well, so that no fault of ours can pass for its end.
pub struct AnswerStream(mpsc::Sender<Piece>);

impl AnswerStream {
    /// The server closes the connection of an agent that has stopped reading, so this cannot hang.
    pub async fn send(&self, piece: Bytes) -> Result<(), AgentGone> {
        if piece.is_empty() {
            return Ok(());
        }
        self.0.send(Piece::Data(piece)).await.map_err(|_| AgentGone)
    }

    pub async fn gone(&self) {
        self.0.closed().await;
    }

    pub async fn end(self) {
        drop(self.0.send(Piece::End).await);
    }
}

/// The server's end of an [`AnswerStream`].
struct Pieces {
    receiver: mpsc::Receiver<Piece>,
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
            Some(Piece::Data(piece)) => Poll::Ready(Some(Ok(Frame::data(piece)))),
            Some(Piece::End) => Poll::Ready(None),
            // A pause before the failure lets the server send what it has buffered.
            None => {
                self.failed = true;
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}
