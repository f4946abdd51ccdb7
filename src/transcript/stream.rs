//! Completes items one by one, for a conversation that is never held whole.

use std::sync::Arc;

use super::action::Action;
use super::item::{Item, Kind};
use super::measure::FRAMING_TOKENS;
use crate::digest::{Digest, DigestMap};
use crate::pricing::attachments::AttachmentRates;

/// Sizes are only weights here, since each call's usage says what they come to.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub struct ItemStream {
    /// The tool and the action of each call without a result, by its id.
    open_calls: DigestMap<(String, Arc<Action>)>,
    model_has_spoken: bool,
}

impl ItemStream {
    /// Gives the item a size, a digest and an action, and a result its tool's name.
    pub fn complete(&mut self, item: &mut Item, rates: AttachmentRates) {
        self.model_has_spoken |= item.by_model;
        item.turn = self.model_has_spoken.into();
        let text_bytes = match item.kind {
            Kind::Call => item.arguments.raw().len(),
            Kind::Tool | Kind::Other => item.node.raw().len(),
            _ => item.texts.iter().map(|text| text.raw().len()).sum(),
        };
        item.media_tokens = item.media.iter().map(|data| rates.tokens(&data.text())).sum();
        item.tokens = FRAMING_TOKENS + (text_bytes / BYTES_PER_TOKEN) as u64 + item.media_tokens;
        match item.kind {
            Kind::System | Kind::Prompt => {
                item.digest = Digest::of(item.node.raw()).and(Digest(item.kind as u64))
            }
            Kind::Call => {
                let action = Arc::new(Action::of_logged_call(&item.name, item.arguments));
                self.open_calls
                    .insert(Digest::of(&*item.id), (item.name.to_string(), action.clone()));
                item.action = Some(action);
            }
            Kind::Result => {
                if let Some((tool, action)) = self.open_calls.remove(&Digest::of(&*item.id)) {
                    item.name = tool.into();
                    item.action = Some(action);
                }
            }
            _ => {}
        }
    }
}
