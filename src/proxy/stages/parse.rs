//! Reads a request's body. One that is beyond parsing is still forwarded, metered and held to its budget.

use std::sync::Arc;

use crate::dialect;
use crate::json::Document;
use crate::proxy::panics;
use crate::proxy::request::{Parsed, Received};

/// The index into the body, which all that is parsed borrows.
pub fn scan(received: &Received) -> Option<Document<'_>> {
    panics::panic_if_test_asks("read");
    Document::parse(&received.body).ok().filter(|document| document.root().is_object())
}

pub fn run<'a>(received: &'a Arc<Received>, json: &'a Option<Document<'a>>) -> Parsed<'a> {
    let path = received.outgoing.uri.path();
    let root = json.as_ref().map(Document::root).unwrap_or_default();
    let mut model = dialect::model_of(root, path);
    let mut transcript = None;
    if root.exists() {
        transcript = received.endpoint.dialect().map(|dialect| dialect.read(root, path));
    } else if model.is_none() {
        model = dialect::model_in_raw(&received.body);
    }
    Parsed { received, root, transcript, model }
}
