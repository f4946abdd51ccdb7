//! What a dialect must know. Each trait is implemented in one file of the dialect's folder.

use serde_json::json;

use super::common::errors::Fault;
use super::common::items::plain;
use super::common::own_request::{SummaryPrompt, SummaryRequest};
use super::common::probe::{ProbeRequest, WrittenProbe};
use super::common::reply::Reply;
use super::common::rewritten::Rewritten;
use crate::json::{Splices, Value};
use crate::planner::ProviderClearing;
use crate::pricing::attachments::AttachmentRates;
use crate::transcript::{Item, Kind, Transcript};

pub trait WireFormat: ReadRequest + RewriteRequest + ReadReply {}

impl<T: ReadRequest + RewriteRequest + ReadReply> WireFormat for T {}

/// In `request.rs`. Paths have no trailing slash, and `root` is the whole body.
pub trait ReadRequest {
    fn generates(&self, path: &str) -> bool;

    fn counts_tokens(&self, path: &str) -> bool;

    /// The items as they are written. Their digests, sizes and links are filled in afterwards.
    fn read<'a>(&self, root: Value<'a>, path: &str) -> Transcript<'a>;

    /// The items in one block of a logged prompt. `side` says whose it is, or that it defines a tool.
    fn read_block<'a>(&self, side: Kind, block: Value<'a>) -> Vec<Item<'a>> {
        vec![plain(side, Value::default(), block)]
    }

    fn attachment_rates(&self) -> AttachmentRates;

    /// The object that holds the prompt and its parameters.
    fn request<'a>(&self, root: Value<'a>) -> Value<'a> {
        root
    }

    /// The array of the conversation's messages.
    fn messages<'a>(&self, root: Value<'a>) -> Value<'a>;

    fn output_limit<'a>(&self, root: Value<'a>) -> Value<'a>;
}

/// In `rewrite.rs`. Strings that are returned hold JSON.
pub trait RewriteRequest {
    /// The `type` of a part of the user's that holds text.
    fn text_type(&self) -> &'static str {
        "text"
    }

    fn text_part(&self, text: &str) -> String {
        json!({"type": self.text_type(), "text": text}).to_string()
    }

    /// Takes thinking out of one message of the request.
    fn omit_thinking(&self, root: Value, message: Value, thinking: &[&Item], splices: &mut Splices);

    /// The messages that stand for summarised turns: the items that stay as they were, then our texts.
    fn summary_messages(&self, kept: &[&Item], texts: &[String]) -> String;

    /// Takes the sign of failure off a result, in a format that has one.
    fn mark_as_success(&self, _result: &Item, _: &mut Splices) {}

    /// Asks the provider to clear old results.
    fn ask_to_clear(&self, _root: Value, _: &ProviderClearing, _: &mut Rewritten) {}

    /// Gives a request without an output limit one. `by_openai` says that the model is OpenAI's own.
    fn add_output_limit(&self, root: Value, tokens: &str, by_openai: bool, splices: &mut Splices);

    /// Has the reply report its usage. Returns whether the agent had not asked for that.
    fn ask_for_usage(&self, _root: Value, _: &mut Splices) -> bool {
        false
    }

    /// In a format whose maker has that tier.
    fn ask_for_flex(&self, _root: Value, _: &mut Splices) {}

    /// Changes a request to read the cache and generate nothing, if the API allows that.
    fn renewal(&self, _root: Value) -> Option<Splices> {
        None
    }

    /// In an API whose path says whether the answer is streamed.
    fn unstreamed_path(&self, path: &str) -> String {
        path.to_owned()
    }

    /// Moves the betas of a rewrite into the body, for a server that reads no header for them.
    fn place_betas(&self, _root: Value, _: &mut Rewritten) {}

    /// Spells a probe, if `bursar verify` speaks this dialect.
    fn probe(
        &self,
        _: &ProbeRequest,
        _model: &str,
        _last_answer: &serde_json::Value,
    ) -> Option<WrittenProbe> {
        None
    }

    fn summary_request(&self, prompt: &SummaryPrompt) -> SummaryRequest;
}

/// In `reply.rs`.
pub trait ReadReply {
    /// Reads a whole reply, or one event of a stream.
    fn read_event(&self, event: Value, reply: &mut Reply);

    /// Whether an event from a path that we do not know is plainly this dialect's.
    fn recognises(&self, _event: Value) -> bool {
        false
    }

    /// One of Bursar's own errors, in the shape that this API uses.
    fn error_body(&self, fault: Fault, message: &str) -> serde_json::Value;
}
