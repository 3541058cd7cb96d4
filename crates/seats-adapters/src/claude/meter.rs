//! This run's own usage. Responses give an early count; each result then settles the account.

use std::collections::{BTreeMap, VecDeque};

use seats_core::Usage;

use super::items::figures::{self, Context};
use super::wire::{Message, ModelUsage, Tokens, TurnResult};
use crate::Version;
use crate::codec::Output;

/// Messages arrive a block at a time, and those of parallel subagents interleave.
const REMEMBERED_MESSAGES: usize = 64;

/// Up to here, a resumed conversation's totals start from zero.
const LAST_WITHOUT_HISTORY: Version = Version::new(2, 1, 258);

#[derive(Default)]
pub(super) struct UsageMeter {
    streaming: Option<Tokens>,
    seen: VecDeque<String>,
    /// As emitted so far, and as results have stated it.
    emitted: Spent,
    stated: Spent,
    /// The last result's running totals. `None` while they may hold earlier runs.
    totals: Option<Spent>,
    context: Context,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    input: u64,
    cached: u64,
    output: u64,
    /// The tokens, weighted as every Claude model prices them.
    weight: f64,
    cost: f64,
}

impl UsageMeter {
    pub(super) fn new(resumes: bool) -> Self {
        Self { totals: (!resumes).then(Spent::default), ..Self::default() }
    }

    pub(super) fn set_version(&mut self, version: Version) {
        if version <= LAST_WITHOUT_HISTORY {
            self.totals.get_or_insert_default();
        }
    }

    /// A turn that was cut short may have counted tokens that no result stated.
    pub(super) fn next_turn(&mut self) {
        (self.streaming, self.emitted, self.stated) = Default::default();
    }

    pub(super) fn compacted(&mut self) {
        self.context.tokens = None;
    }

    pub(super) fn report(&self, usage: Option<Usage>, out: &mut Output) {
        usage.into_iter().for_each(|usage| figures::report(usage, self.context, out));
    }

    pub(super) fn stream_started(&mut self, message: &Message<'_>) {
        self.is_new(message);
        self.streaming = Some(message.usage.unwrap_or_default());
    }

    pub(super) fn stream_ended(&mut self, last: Tokens) -> Usage {
        let first = self.streaming.take().unwrap_or_default();
        let output_tokens = last.output_tokens.or(first.output_tokens);
        let fuller = if Spent::of(last).input > Spent::of(first).input { last } else { first };
        self.count_response(Tokens { output_tokens, ..fuller }, true)
    }

    /// What is known of a response that will never end. It was paid for all the same.
    pub(super) fn stream_cut(&mut self) -> Option<Usage> {
        let tokens = self.streaming.take()?;
        Some(self.count(Spent::of(tokens)))
    }

    /// Counts a message that was not streamed, such as a subagent's.
    pub(super) fn message(&mut self, message: &Message<'_>, is_main: bool) -> Option<Usage> {
        let tokens = message.usage.filter(|_| self.is_new(message))?;
        Some(self.count_response(tokens, is_main))
    }

    /// What the result adds to the early count: the cost, and tokens that no line showed.
    pub(super) fn settle(&mut self, result: &TurnResult<'_>, model: Option<&str>) -> Option<Usage> {
        self.streaming = None;
        let of_model = model.and_then(|model| result.model_usage.as_ref()?.get(model));
        self.context.window = of_model.and_then(|it| it.context_window).or(self.context.window);
        let mut totals = Spent::of_models(result.model_usage.as_ref().unwrap_or(&BTreeMap::new()));
        totals.cost = result.total_cost_usd.unwrap_or(totals.cost);
        // The result of a crash has zeros.
        let has_totals = totals.weight > 0.0 || totals.cost > 0.0;
        let added = match (&result.model_usage_since_last_result, self.totals) {
            (Some(models), _) => Spent::of_models(models),
            (None, _) if !has_totals => return None,
            (None, Some(before)) if before.cost <= totals.cost => totals.minus(before),
            // `/clear` starts the totals again.
            (None, Some(_)) => totals,
            (None, None) => self.emitted.minus(self.stated).as_share_of(totals),
        };
        self.totals = has_totals.then_some(totals).or(self.totals);
        self.stated = self.stated.plus(added);
        Some(self.count(self.stated.minus(self.emitted)).with_cost_usd(added.cost))
    }

    fn count_response(&mut self, tokens: Tokens, is_main: bool) -> Usage {
        let spent = Spent::of(tokens);
        if is_main {
            self.context.tokens = Some(spent.input.saturating_add(spent.output));
        }
        self.count(spent).with_turns(1)
    }

    fn count(&mut self, spent: Spent) -> Usage {
        self.emitted = self.emitted.plus(spent);
        Usage::default()
            .with_tokens(spent.input, spent.output)
            .with_cached_input_tokens(spent.cached)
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

impl Spent {
    fn of(tokens: Tokens) -> Self {
        let [fresh, read, written, output] = [
            tokens.input_tokens,
            tokens.cache_read_input_tokens,
            tokens.cache_creation_input_tokens,
            tokens.output_tokens,
        ]
        .map(Option::unwrap_or_default);
        let weight = fresh as f64 + 0.1 * read as f64 + 1.25 * written as f64 + 5.0 * output as f64;
        Self {
            input: fresh.saturating_add(read).saturating_add(written),
            cached: read,
            output,
            weight,
            cost: 0.0,
        }
    }

    fn of_models(models: &BTreeMap<String, ModelUsage>) -> Self {
        let of_model = |model: &ModelUsage| {
            let tokens = Tokens {
                input_tokens: Some(model.input_tokens),
                cache_read_input_tokens: Some(model.cache_read_input_tokens),
                cache_creation_input_tokens: Some(model.cache_creation_input_tokens),
                output_tokens: Some(model.output_tokens),
            };
            Self { cost: model.cost_usd, ..Self::of(tokens) }
        };
        models.values().map(of_model).fold(Self::default(), Self::plus)
    }

    /// Prices these tokens from totals that hold others too.
    fn as_share_of(self, totals: Self) -> Self {
        let share = if totals.weight > self.weight { self.weight / totals.weight } else { 1.0 };
        Self { cost: totals.cost * share, ..self }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cached: self.cached.saturating_add(other.cached),
            output: self.output.saturating_add(other.output),
            weight: self.weight + other.weight,
            cost: self.cost + other.cost,
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_sub(other.input),
            cached: self.cached.saturating_sub(other.cached),
            output: self.output.saturating_sub(other.output),
            weight: (self.weight - other.weight).max(0.0),
            cost: (self.cost - other.cost).max(0.0),
        }
    }
}
