//! Tokens, cost and responses, from what each agent says of them.

use seats_core::Usage;
use seats_core::transcript::UsageReport;
use serde::Deserialize;
use serde_json::Value;

use super::quirks::Counting;
use crate::acp::wire::{Cost, Tokens};
use crate::codec::Output;
use crate::provider::report_usage;

#[derive(Default)]
pub(super) struct Meter {
    /// The conversation's cost as last stated. `None` if it was resumed, until there is one.
    total_usd: Option<f64>,
    /// Waits for the tokens that it prices, since a cost is taken to cover those before it.
    unreported_usd: Option<f64>,
    /// How many tokens the context holds, and how many it can.
    context: Option<(u64, u64)>,
}

impl Meter {
    pub(super) fn new(resumes: bool) -> Self {
        Self { total_usd: (!resumes).then_some(0.0), ..Self::default() }
    }

    /// Takes a total from before the first prompt, which is none of this run's spending.
    pub(super) fn start_from(&mut self, cost: Option<Cost>) {
        self.total_usd = in_dollars(cost).or(self.total_usd);
    }

    pub(super) fn update(&mut self, used: u64, size: u64, cost: Option<Cost>) {
        self.context = Some((used, size));
        if let Some(total) = in_dollars(cost)
            && let Some(before) = self.total_usd.replace(total)
        {
            *self.unreported_usd.get_or_insert_default() += (total - before).max(0.0);
        }
    }

    /// Reports the usage that an update's `_meta` has, and says whether it had any.
    pub(super) fn read_meta(&mut self, meta: &Value, out: &mut Output) -> bool {
        let of_seats = meta.pointer("/seats/usage").and_then(|it| Usage::deserialize(it).ok());
        let of_a_response = || {
            let tokens = Tokens::deserialize(meta.get("usage")?).ok()?;
            Some(usage_of(tokens, Counting::Meta).with_turns(1))
        };
        let Some(usage) = of_seats.or_else(of_a_response) else { return false };
        self.report(usage, out);
        true
    }

    /// `is_one_response` is whether the model has been asked only once in this turn.
    pub(super) fn prompt_ended(
        &mut self,
        tokens: Option<Tokens>,
        counting: Counting,
        is_one_response: bool,
        out: &mut Output,
    ) {
        let is_whole = counting != Counting::LastResponse || is_one_response;
        let cost_usd = self.unreported_usd.take();
        if counting == Counting::Meta {
            return;
        }
        let tokens = tokens.filter(|_| is_whole);
        let mut usage = tokens.map(|tokens| usage_of(tokens, counting)).unwrap_or_default();
        usage.cost_usd = cost_usd;
        if usage != Usage::default() {
            self.report(usage, out);
        }
    }

    pub(super) fn report(&self, usage: Usage, out: &mut Output) {
        let mut report = UsageReport::new(usage);
        (report.context_tokens, report.context_window) = self.context.unzip();
        report_usage(report, out);
    }
}

fn in_dollars(cost: Option<Cost>) -> Option<f64> {
    cost.filter(|cost| cost.currency == "USD").map(|cost| cost.amount)
}

/// Agents differ on whether cached tokens are part of the input, and reasoning part of the output.
/// Their total tells.
fn usage_of(tokens: Tokens, counting: Counting) -> Usage {
    let Tokens { input_tokens, output_tokens, total_tokens, cached_read_tokens, .. } = tokens;
    let cached = cached_read_tokens.unwrap_or(0);
    let cached = cached.saturating_add(tokens.cached_write_tokens.unwrap_or(0));
    let thought = tokens.thought_tokens.unwrap_or(0);
    let rest = total_tokens.unwrap_or(0).saturating_sub(input_tokens).saturating_sub(output_tokens);
    let cached = if rest >= cached { cached } else { 0 };
    let is_thought_apart = rest - cached >= thought || counting == Counting::PromptsAndResponses;
    let thought = if is_thought_apart { thought } else { 0 };

    let mut usage = Usage::default()
        .with_tokens(input_tokens.saturating_add(cached), output_tokens.saturating_add(thought));
    usage.cached_input_tokens = cached_read_tokens;
    usage
}
