//! Prices a row. This needs no proxy: only the row, its usage and the prices.

use crate::attribution::{Attribution, Bill, Label, Source};
use crate::ledger::{Call, Ending, Purpose};
use crate::planner::Lever;
use crate::pricing::{Costs, OutputBytes, PriceTable, Spelling, Tokens};

/// Prices a row's usage by the model that answered. Budgets fall back to the model that was asked for.
pub fn price(row: &mut Call, answered_by: Option<&str>, prices: &PriceTable) -> Costs {
    let as_asked = prices.costs(&row.model, &row.usage, row.at());
    if let Some(model) = answered_by.filter(|model| !loses_region(&row.model, model)) {
        row.model = crate::agents::clipped_name(model);
    }
    let costs = prices.costs(&row.model, &row.usage, row.at());
    row.cost = costs.map(|costs| costs.total());
    row.charge = costs.or(as_asked).unwrap_or_default().total();
    row.fees = costs.unwrap_or_default().fees;
    costs.unwrap_or_default()
}

/// Bedrock answers under the model's plain name, though the id that was asked for decides the rates.
fn loses_region(asked: &str, answered_by: &str) -> bool {
    let asked = Spelling::of(asked);
    asked.regional_factor != 1.0 && asked.undated() == Spelling::of(answered_by).undated()
}

/// For a row that is not split by source. Our own calls count against the lever that made them.
pub fn attribute_whole(row: &mut Call, bill: &Bill) {
    let cost = bill.costs.total();
    let label = match row.purpose {
        Purpose::Renewal => {
            row.savings.add(Lever::Renewals, -cost);
            Label::new(Source::Bursar, "renewals", "")
        }
        Purpose::Summary => {
            row.savings.add(Lever::Summaries, -cost);
            Label::new(Source::Bursar, "summary calls", "")
        }
        Purpose::Verify => Label::new(Source::Bursar, "verify calls", ""),
        _ if row.ending == Ending::Crashed => {
            Label::new(Source::Other, "calls cut off by a crash", "")
        }
        _ => Label::new(Source::Other, "requests not read", ""),
    };
    row.attribution = Attribution::whole(label, bill);
}

/// The row of a call of which only the prompt is known, and that by estimate.
pub fn estimated_row(row: &Call, prompt: Tokens, prices: &PriceTable) -> Call {
    let mut row = Call { usage: prompt.into(), estimated: true, ..row.clone() };
    let costs = price(&mut row, None, prices);
    let bill = Bill { tokens: prompt, costs, reasoning: 0, output_bytes: OutputBytes::default() };
    attribute_whole(&mut row, &bill);
    row
}
