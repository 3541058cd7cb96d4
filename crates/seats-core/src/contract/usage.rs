//! What a run consumed.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Tokens, cost and turns. A value is `None` where the agent does not report it.
///
/// ```
/// # use seats_core::Usage;
/// let mut usage = Usage::default().with_tokens(100, 10).with_turns(1);
/// usage += Usage::default().with_tokens(50, 5);
/// assert_eq!((usage.input_tokens, usage.turns, usage.cost_usd), (Some(150), Some(1), None));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens sent to the model, cached ones included.
    pub input_tokens: Option<u64>,
    /// Tokens that the model wrote.
    pub output_tokens: Option<u64>,
    /// The agent's own estimate, in US dollars.
    pub cost_usd: Option<f64>,
    /// Responses from the model: a reply that needed one tool call counts as two.
    pub turns: Option<u64>,
    /// How many of the input tokens the provider read from its cache.
    pub cached_input_tokens: Option<u64>,
}

impl Usage {
    /// Sets both token counts.
    #[must_use]
    pub fn with_tokens(self, input: u64, output: u64) -> Self {
        Self { input_tokens: Some(input), output_tokens: Some(output), ..self }
    }

    /// Sets how many of the input tokens were cached.
    #[must_use]
    pub fn with_cached_input_tokens(self, cached: u64) -> Self {
        Self { cached_input_tokens: Some(cached), ..self }
    }

    /// Sets the cost.
    #[must_use]
    pub fn with_cost_usd(self, cost: f64) -> Self {
        Self { cost_usd: Some(cost), ..self }
    }

    /// Sets the number of model responses.
    #[must_use]
    pub fn with_turns(self, turns: u64) -> Self {
        Self { turns: Some(turns), ..self }
    }

    /// Whether some tokens are unpriced after this report, given whether some were before it. A cost
    /// is taken to cover all the tokens that the worker has reported so far.
    pub fn leaves_cost_partial(&self, was_partial: bool) -> bool {
        self.cost_usd.is_none() && (was_partial || self.tokens() > 0)
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.input_tokens.unwrap_or(0).saturating_add(self.output_tokens.unwrap_or(0))
    }
}

/// Makes a reported cost safe to add to a total, which must never fall or overflow. A negative cost
/// or NaN gives `None`, and a huge cost is clamped.
pub(crate) fn countable(cost_usd: f64) -> Option<f64> {
    (cost_usd >= 0.0).then_some(cost_usd.min(1e12))
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        fn sum<T>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
            a.into_iter().chain(b).reduce(add)
        }
        self.input_tokens = sum(self.input_tokens, more.input_tokens, u64::saturating_add);
        self.output_tokens = sum(self.output_tokens, more.output_tokens, u64::saturating_add);
        self.cost_usd = sum(self.cost_usd, more.cost_usd.and_then(countable), |a, b| a + b);
        self.turns = sum(self.turns, more.turns, u64::saturating_add);
        self.cached_input_tokens =
            sum(self.cached_input_tokens, more.cached_input_tokens, u64::saturating_add);
    }
}

#[test]
fn a_wild_cost_neither_refunds_the_cap_nor_overflows() {
    let total = |costs: [f64; 2]| {
        let mut total = Usage::default();
        costs.into_iter().for_each(|cost| total += Usage::default().with_cost_usd(cost));
        total.cost_usd.unwrap()
    };
    assert_eq!([total([2.0, -1.0]), total([2.0, f64::NAN])], [2.0; 2]);
    assert!(total([f64::MAX; 2]).is_finite());
}
