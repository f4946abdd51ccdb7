//! Reads an agent's request, and makes the order for the call that it asks for.

use std::sync::Arc;

use super::editing::Parsed;
use super::receive::Received;
use super::trip::Order;
use super::worst_case::Prompt;
use super::{Problem, Proxy, panics};
use crate::dialect::{self, Endpoint};
use crate::json::Document;
use crate::ledger::Purpose;
use crate::planner::Lever;
use crate::pricing::estimate::rough_tokens;

impl Proxy {
    /// Blocks. `without` is a lever that the provider has just refused.
    pub(super) fn prepare(
        self: &Arc<Self>,
        received: &Arc<Received>,
        without: Option<Lever>,
    ) -> Result<Order, Problem> {
        panics::test_door("read");
        let path = received.outgoing.uri.path();
        let document = Document::parse(&received.body).ok();
        let root = document
            .as_ref()
            .map(Document::root)
            .filter(|root| root.is_object())
            .unwrap_or_default();
        let transcript = received
            .endpoint
            .dialect()
            .filter(|_| root.exists())
            .map(|dialect| dialect.read(root, path));
        let identity = self.identify(received, root, transcript.as_ref());
        let guarded = transcript
            .as_ref()
            .filter(|_| !received.is_clean)
            .map(|transcript| self.guard_secrets(received, transcript, identity.root.as_deref()));
        let (findings, cleaned) = guarded.unwrap_or_default();
        if let Some(body) = cleaned {
            let mut clean =
                Received { body: body.into(), is_clean: true, ..Received::clone(received) };
            clean.outgoing.set_body(clean.body.clone());
            let mut order = self.prepare(&Arc::new(clean), without)?;
            order.call.decisions.extend(findings);
            return Ok(order);
        }
        let model = dialect::model_of(root, path)
            .or_else(|| dialect::model_in_raw(&received.body).filter(|_| !root.exists()));
        let plain = || {
            let mut order =
                Order::new(received, identity.caller.clone(), model.as_deref().unwrap_or_default());
            order.call.decisions = findings.clone();
            order.budgets = self.outside_budgets(&received.config, &identity);
            let may_cost = match received.endpoint {
                Endpoint::Generate(_) => true,
                Endpoint::Count(_) => false,
                Endpoint::Other => {
                    model.is_some() && received.outgoing.method == http::Method::POST
                }
            };
            order.call.purpose = if may_cost { Purpose::Agent } else { Purpose::Free };
            order
        };

        if let Some((dialect, transcript)) = received.endpoint.dialect().zip(transcript.as_ref()) {
            let parsed =
                Parsed { received, identity: &identity, dialect, root, transcript, without };
            return self.edit(&parsed, plain);
        }
        let mut order = plain();
        self.set_demand(&mut order, root, Prompt::unplanned(rough_tokens(&received.body)));
        Ok(order)
    }
}
