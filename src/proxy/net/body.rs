//! Reads a body whole, or throws it away.

use std::time::Duration;

use bytes::Bytes;
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

/// How long a refused request may go on arriving.
const LINGER: Duration = Duration::from_secs(5);

pub enum BodyError {
    TooLarge,
    /// Other requests have taken the memory.
    NoRoom,
    /// The sender hung up or fell silent.
    CutOff,
}

/// `has_room` is asked for each piece, by its size.
pub async fn read_body(
    body: &mut (impl Body<Data = Bytes, Error = hyper::Error> + Unpin),
    limit: usize,
    idle_limit: Duration,
    mut has_room: impl FnMut(usize) -> bool,
) -> Result<Bytes, BodyError> {
    let announced = body.size_hint().lower() as usize;
    if announced > limit {
        return Err(BodyError::TooLarge);
    }
    let mut bytes = Vec::with_capacity(announced);
    while !body.is_end_stream() {
        let piece = match timeout(idle_limit, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => break,
            Ok(Some(Err(_))) | Err(_) => return Err(BodyError::CutOff),
        };
        if bytes.len() + piece.len() > limit {
            return Err(BodyError::TooLarge);
        }
        if !has_room(piece.len()) {
            return Err(BodyError::NoRoom);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}

/// Discards the rest of a refused request, since a client that is cut off never reads the reason.
pub fn discard(mut body: Incoming) {
    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(timeout(LINGER, drain));
}
