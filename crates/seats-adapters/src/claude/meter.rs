//! This run's own usage. Responses give an early count; each result then settles the account.

use std::collections::VecDeque;

use seats_core::Usage;

use super::wire::{Message, ModelUsage, Tokens};

/// Messages arrive a block at a time, and those of parallel subagents interleave.
const REMEMBERED_MESSAGES: usize = 64;

#[derive(Default)]
pub(super) struct UsageMeter {
    streaming: Tokens,
    seen: VecDeque<String>,
    /// Input and output tokens, as emitted so far and as results have stated them.
    emitted: (u64, u64),
    stated: (u64, u64),
}

impl UsageMeter {
    pub(super) fn stream_started(&mut self, message: &Message<'_>) {
        self.is_new(message);
        self.streaming = message.usage.unwrap_or_default();
    }

    pub(super) fn stream_ended(&mut self, last: Tokens) -> Usage {
        let first = std::mem::take(&mut self.streaming);
        let input = input_of(first).max(input_of(last));
        self.count(input, last.output_tokens.or(first.output_tokens).unwrap_or(0)).with_turns(1)
    }

    /// Counts a message that was not streamed, such as a subagent's.
    pub(super) fn message(&mut self, message: &Message<'_>) -> Option<Usage> {
        let tokens = message.usage.filter(|_| self.is_new(message))?;
        Some(self.count(input_of(tokens), tokens.output_tokens.unwrap_or(0)))
    }

    /// What the result adds to the early count: the cost, and tokens that no line showed.
    pub(super) fn settle(&mut self, models: impl Iterator<Item = ModelUsage>) -> Usage {
        let mut cost = 0.0;
        for model in models {
            let cached = [model.cache_read_input_tokens, model.cache_creation_input_tokens];
            self.stated.0 = sum([self.stated.0, model.input_tokens, sum(cached)]);
            self.stated.1 = sum([self.stated.1, model.output_tokens]);
            cost += model.cost_usd;
        }
        let input = self.stated.0.saturating_sub(self.emitted.0);
        self.count(input, self.stated.1.saturating_sub(self.emitted.1)).with_cost_usd(cost)
    }

    fn count(&mut self, input: u64, output: u64) -> Usage {
        self.emitted = (sum([self.emitted.0, input]), sum([self.emitted.1, output]));
        Usage::default().with_tokens(input, output)
    }

    fn is_new(&mut self, message: &Message<'_>) -> bool {
        let Some(id) = message.id.as_ref().filter(|id| !self.seen.contains(id)) else {
            return false;
        };
        self.seen.truncate(REMEMBERED_MESSAGES - 1);
        self.seen.push_front(id.clone());
        true
    }
}

fn input_of(tokens: Tokens) -> u64 {
    let Tokens { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, .. } = tokens;
    sum([input_tokens, cache_read_input_tokens, cache_creation_input_tokens].into_iter().flatten())
}

fn sum(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}
