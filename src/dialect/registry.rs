//! The dialects that Bursar speaks, and what the rest of Bursar asks of them.

use super::anthropic::Anthropic;
use super::chat::Chat;
use super::common::parameters::Parameters;
use super::common::probe::{ProbeRequest, WrittenProbe};
use super::gemini::Gemini;
use super::responses::Responses;
use super::transcribe::transcribe;
use super::wire_format::WireFormat;
use crate::json::{Document, Splices, Value};
use crate::transcript::{Item, ItemStream, Kind, Transcript};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

impl Dialect {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Responses, Self::Gemini];

    pub(super) fn format(self) -> &'static dyn WireFormat {
        match self {
            Self::Anthropic => &Anthropic,
            Self::Chat => &Chat,
            Self::Responses => &Responses,
            Self::Gemini => &Gemini,
        }
    }

    pub fn read<'a>(self, root: Value<'a>, path: &str) -> Transcript<'a> {
        transcribe(self.format(), root, path)
    }

    /// The items in the next block of a logged conversation.
    pub fn read_block<'a>(
        self,
        side: Kind,
        block: Value<'a>,
        stream: &mut ItemStream,
    ) -> Vec<Item<'a>> {
        let mut items = self.format().read_block(side, block);
        for item in &mut items {
            stream.complete(item, self.format().attachment_rates());
        }
        items
    }

    pub fn parameters(self, root: Value) -> Parameters {
        let format = self.format();
        Parameters::read(root, format.request(root), format.output_limit(root))
    }

    /// `by_openai` says that the model is OpenAI's own.
    pub fn limit_output(self, root: Value, tokens: u64, by_openai: bool, splices: &mut Splices) {
        let present = self.format().output_limit(root);
        if present.exists() {
            splices.replace(present, tokens.to_string());
        } else {
            self.format().add_output_limit(root, &tokens.to_string(), by_openai, splices);
        }
    }

    pub fn ask_for_flex(self, root: Value, splices: &mut Splices) {
        self.format().ask_for_flex(root, splices);
    }

    /// Has the reply report its usage. Returns whether the agent had not asked for that.
    pub fn ask_for_usage(self, root: Value, splices: &mut Splices) -> bool {
        self.format().ask_for_usage(root, splices)
    }

    /// The request that was last sent, changed to read the cache and generate nothing.
    pub fn renewal(self, sent: &[u8]) -> Option<Vec<u8>> {
        let document = Document::parse(sent).ok()?;
        Some(self.format().renewal(document.root())?.apply(sent))
    }

    /// Where a request goes that wants its answer whole. `path` is the agent's, with its query.
    pub fn unstreamed_path(self, path: &str) -> String {
        self.format().unstreamed_path(path)
    }

    pub fn probe(
        self,
        request: &ProbeRequest,
        model: &str,
        last_answer: &serde_json::Value,
    ) -> Option<WrittenProbe> {
        self.format().probe(request, model, last_answer)
    }
}
