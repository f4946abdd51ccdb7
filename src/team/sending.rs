//! Sends the outbox. A call that is sent twice counts once, so any process may do this at any time.

use std::time::Duration;

use anyhow::Result;
use tokio_postgres::types::{Json, Type};

use super::database::{Database, from_json};
use super::members::check_oldest_client;
use super::protocol::{LeaseRequest, Reply, Request};
use crate::ledger::{Batch, Ledger};
use crate::time;

const TIME_LIMIT: Duration = Duration::from_secs(5);
const TIME_FOR_EACH_CALL: Duration = Duration::from_millis(20);

/// The answer to the last batch, and the calls of all batches.
pub struct Sent {
    pub reply: Reply,
    pub calls: Vec<i64>,
}

impl Database {
    /// Empties the outbox, and gives back the leases of proxies that have ended. The last batch carries `leases`.
    pub fn send(
        &self,
        ledger: &Ledger,
        revision: Option<i64>,
        leases: Option<&LeaseRequest>,
    ) -> Result<Sent> {
        let mut calls = Vec::new();
        loop {
            let batch = ledger.next_batch()?;
            let reply = self.sync(&batch, revision, leases.filter(|_| batch.is_last))?;
            ledger.mark_sent(&batch)?;
            calls.extend(batch.calls.iter().map(|call| call.local_id));
            if batch.is_last {
                return Ok(Sent { reply, calls });
            }
        }
    }

    /// Gives back all of a home's leases, those of running proxies too.
    pub fn release_all(&self, ledger: &Ledger) -> Result<()> {
        let batch = Batch { ended_holders: ledger.all_holders()?, ..Batch::default() };
        self.sync(&batch, None, None).map(drop)
    }

    fn sync(
        &self,
        batch: &Batch,
        revision: Option<i64>,
        leases: Option<&LeaseRequest>,
    ) -> Result<Reply> {
        let request = Request {
            now_ms: time::now(),
            revision,
            calls: &batch.calls,
            ended: &batch.ended_holders,
            leases,
        };
        let limit = TIME_LIMIT + TIME_FOR_EACH_CALL * batch.calls.len() as u32;
        let rows = self.query_within(
            limit,
            "SELECT bursar.sync($1) AS json",
            &[(&Json(request), Type::JSONB)],
        )?;
        let reply: Reply = from_json(&rows[0])?;
        check_oldest_client(reply.oldest_client)?;
        Ok(reply)
    }
}
