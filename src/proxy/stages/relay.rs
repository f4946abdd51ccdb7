//! Passes an answer on as it arrives, up to the piece with which the call ends.
//!
//! That piece is held back until the call is settled, so that the agent's next request finds it so.

use axum::body::Body;
use bytes::Bytes;
use http::Response;
use http::response::Parts;

use crate::ledger::Ending;
use crate::proxy::call::FinishedCall;
use crate::proxy::net::agent::{Agent, AgentGone, AnswerStream};
use crate::proxy::net::metered_body::MeteredBody;
use crate::proxy::open_call::{Answer, OpenCall};
use crate::proxy::panics;
use crate::proxy::state::siblings::Writing;

/// The siblings that wait for this call go on once its answer has begun.
pub async fn run(
    answer: Answer,
    agent: &mut Agent,
    mut writing: Option<Writing>,
) -> (FinishedCall, Tail) {
    let (call, head, mut body) = meter(answer);
    if body.is_empty() {
        let ending = body.read_until_ended().await;
        return (finish(call, ending, &body), Tail::Head(head));
    }
    let stream = agent.begin_answer(head);
    let (ending, last_piece) = loop {
        let Ok(Some(piece)) = next_piece(&mut body, &stream).await else {
            break (body.abandon(), Bytes::new());
        };
        if let Some(writing) = writing.take_if(|_| body.reply().has_begun && !body.reply().failed) {
            writing.answer_has_begun();
        }
        if let Some(ending) = body.ending() {
            break (ending, piece);
        }
        if stream.send(piece).await.is_err() {
            break (body.abandon(), Bytes::new());
        }
    };
    (finish(call, ending, &body), Tail::Body { last_piece, body: body.into(), stream })
}

/// For an answer that goes to no agent. What is left of the body is returned.
pub async fn read_only(answer: Answer) -> (FinishedCall, MeteredBody) {
    let (call, _, mut body) = meter(answer);
    let ending = body.read_until_ended().await;
    (finish(call, ending, &body), body)
}

/// What the agent has yet to get of a call that has ended.
pub enum Tail {
    /// The answer has no body.
    Head(Parts),
    Body {
        last_piece: Bytes,
        body: Box<MeteredBody>,
        stream: AnswerStream,
    },
}

impl Tail {
    pub async fn deliver(self, agent: &mut Agent) {
        match self {
            Self::Head(head) => agent.answer(Response::from_parts(head, Body::empty())),
            Self::Body { last_piece, body, stream } => {
                drop(deliver_rest(last_piece, *body, stream).await)
            }
        }
    }
}

/// A server may send more after a stream's last event.
async fn deliver_rest(
    last_piece: Bytes,
    mut body: MeteredBody,
    stream: AnswerStream,
) -> Result<(), AgentGone> {
    stream.send(last_piece).await?;
    while let Some(piece) = next_piece(&mut body, &stream).await? {
        stream.send(piece).await?;
    }
    // A stream that is not ended fails, which is how the agent sees that it was cut off.
    if !body.is_cut_off() {
        drop(body);
        stream.end().await;
    }
    Ok(())
}

async fn next_piece(
    body: &mut MeteredBody,
    stream: &AnswerStream,
) -> Result<Option<Bytes>, AgentGone> {
    panics::panic_if_test_asks("relay");
    tokio::select! {
        biased;
        piece = body.next() => Ok(piece),
        () = stream.gone() => Err(AgentGone),
    }
}

fn meter(Answer { call, response }: Answer) -> (OpenCall, Parts, MeteredBody) {
    let prepared = call.prepared();
    let (head, body) =
        MeteredBody::new(response, prepared.dialect(), prepared.hide_usage, prepared.idle_limit());
    (call, head, body)
}

fn finish(call: OpenCall, ending: Ending, body: &MeteredBody) -> FinishedCall {
    call.finish(ending, body.reply().clone())
}
