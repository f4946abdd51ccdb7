//! How the provider is asked to clear exactly the results that a view has it clear.
//!
//! A trigger that always fires, and a `keep` that grows with each call, hold the provider's boundary
//! still, so that the cache survives until the planner moves it.

use std::collections::BTreeSet;

use super::learning::verdicts::{Rule, Verdicts};
use super::queries::provider_spares;
use super::spare_rules::ToolRule;
use super::view::View;
use crate::transcript::{Item, Kind, Transcript};

#[derive(Clone, Debug)]
pub struct ProviderClearing {
    pub keep: usize,
    pub excluded_tools: BTreeSet<String>,
    /// The tools whose arguments go with their results.
    pub cleared_arguments: BTreeSet<String>,
    /// How many results the provider should say that it cleared.
    pub(super) expected: u64,
    /// The same, if it treats excluded tools in the other way when it counts `keep`.
    pub(super) if_counted_otherwise: u64,
}

impl ProviderClearing {
    pub fn of(
        transcript: &Transcript,
        view: &View,
        spare_tools: &[ToolRule],
        verdicts: &Verdicts,
    ) -> Option<Self> {
        let items = &transcript.items;
        let cleared: Vec<&Item> = (view.first_kept()..items.len())
            .filter(|&index| view.cleared_by_provider(index))
            .map(|index| &items[index])
            .collect();
        let last_cleared_call = cleared.iter().filter_map(|result| result.call).max()?;
        let is_call = |item: &&Item| item.kind == Kind::Call;
        let calls: Vec<&Item> = items[view.first_kept()..].iter().filter(is_call).collect();

        // Settings may have changed since, but what was cleared stays cleared and what stayed stays.
        let cleared_tools: BTreeSet<&str> = cleared.iter().map(|result| &*result.name).collect();
        let mut excluded_tools = BTreeSet::new();
        for call in &calls {
            let has_stayed = call.turn <= items[last_cleared_call].turn;
            let is_spared = has_stayed || provider_spares(call, spare_tools);
            if is_spared && !cleared_tools.contains(&*call.name) {
                excluded_tools.insert(call.name.to_string());
            }
        }

        let is_clearable = |call: &&Item| !excluded_tools.contains(&*call.name);
        let counts_excluded = !verdicts.differs(Rule::Keep);
        let kept_calls = items[last_cleared_call + 1..].iter().filter(is_call);
        let keep = kept_calls.filter(|call| counts_excluded || is_clearable(call)).count();
        let cleared_if = |counts_excluded: bool| {
            let counted = calls.iter().filter(|call| counts_excluded || is_clearable(call));
            counted.copied().rev().skip(keep).filter(is_clearable).count() as u64
        };
        let cleared_calls = cleared.iter().copied().filter(is_call);
        Some(Self {
            keep,
            expected: cleared_if(counts_excluded),
            if_counted_otherwise: cleared_if(!counts_excluded),
            excluded_tools,
            cleared_arguments: cleared_calls.map(|call| call.name.to_string()).collect(),
        })
    }
}
