//! The ways a provider says no.

/// A provider's failure. It is sent in the form that each API uses, so that the CLI recognises it.
///
/// Send one in place of a response with [`Response::error`](crate::Response::error), or in the
/// middle of a stream with [`Response::then_error`](crate::Response::then_error). The HTTP statuses
/// below are the ones that `Response::error` sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderError {
    /// 400, for no particular reason.
    BadRequest,
    /// The key is wrong: 400 from Gemini, 401 from the others.
    Unauthorized,
    /// 403: the key may not do this.
    Forbidden,
    /// 404: there is no such model.
    NotFound,
    /// 429: too many requests for now.
    RateLimited,
    /// The account is out of money: 400 from Anthropic, 429 from the others.
    Quota,
    /// 429: the plan's allowance is spent until a known time.
    UsageLimit {
        /// When the allowance returns, in seconds since the Unix epoch.
        resets_at: u64,
    },
    /// 400: the conversation no longer fits the model's context window.
    ContextTooLong,
    /// 500.
    Internal,
    /// 503.
    Unavailable,
    /// The model is at capacity: 529 from Anthropic, 503 from the others.
    Overloaded,
    /// 400: the prompt breaks the usage policy. `claude` takes it for any other bad request.
    InvalidPrompt,
}
