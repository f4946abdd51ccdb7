//! An upstream's body, whose start can be looked at before it is relayed.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::connections::BorrowedConnection;

pub struct UpstreamBody {
    /// What has been looked at, and is yet to be read.
    peeked: VecDeque<hyper::Result<Frame<Bytes>>>,
    rest: Incoming,
    _connection: Option<Box<BorrowedConnection>>,
}

impl UpstreamBody {
    pub fn new(rest: Incoming, connection: Option<Box<BorrowedConnection>>) -> Self {
        Self { peeked: VecDeque::new(), rest, _connection: connection }
    }

    /// The next bytes that have not been looked at. `None` once the body has ended or failed.
    pub async fn peek(&mut self) -> Option<Bytes> {
        let frame = self.rest.frame().await?;
        let bytes = frame.as_ref().ok().map(|frame| frame.data_ref().cloned().unwrap_or_default());
        self.peeked.push_back(frame);
        bytes
    }
}

impl Body for UpstreamBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        match self.peeked.pop_front() {
            Some(frame) => Poll::Ready(Some(frame)),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.peeked.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> http_body::SizeHint {
        if self.peeked.is_empty() { self.rest.size_hint() } else { Default::default() }
    }
}
