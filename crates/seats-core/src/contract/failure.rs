//! Why a run did not succeed.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::account::Trouble;
use crate::support::panics::Panic;
use crate::support::rfc3339;
use crate::support::text::one_line;

const DETAIL_CHARS: usize = 1000;

macro_rules! failure_kinds {
    ($($(#[$doc:meta])+ $variant:ident = $code:literal, $name:literal;)+) => {
        /// The name of a failure. Names and exit codes never change.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum FailureKind {
            $($(#[$doc])+ #[serde(rename = $name)] $variant,)+
        }

        impl FailureKind {
            /// The name in records and logs, such as `rate_limited`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            /// What the `seats` command exits with.
            pub fn exit_code(self) -> u8 {
                match self { $(Self::$variant => $code,)+ }
            }
        }
    };
}

failure_kinds! {
    /// No progress within the window.
    Stuck = 10, "stuck";
    /// Past the wall clock.
    Timeout = 11, "timeout";
    /// Ended without a final event; for a plain command, with a non-zero status.
    Exited = 12, "exited";
    /// The CLI broke its protocol.
    Protocol = 13, "protocol";
    /// The model or the provider refused on policy.
    Refusal = 14, "refusal";
    /// Claimed success with no text and no tool call.
    EmptyReply = 15, "empty_reply";
    /// seats ended the CLI's resending of a refused or rejected request.
    RefusalRetryLoop = 16, "refusal_retry_loop";
    /// The provider answered 5xx, is overloaded, or cannot be reached.
    ProviderUnavailable = 17, "provider_unavailable";
    /// The model's output or context limit.
    MaxTokens = 18, "max_tokens";
    /// The cap on turns, tokens or cost was reached.
    Budget = 19, "budget";
    /// The same tool calls gave the same results, over and over.
    Looping = 20, "looping";
    /// This worker cannot do what was asked, or cannot measure a cap that was set.
    Unsupported = 21, "unsupported";
    /// The program is missing or cannot be run.
    NotInstalled = 22, "not_installed";
    /// No credential, or a rejected one.
    NotAuthenticated = 23, "not_authenticated";
    /// Out of quota or credit.
    Quota = 24, "quota";
    /// The provider answered 429.
    RateLimited = 25, "rate_limited";
    /// The adapter failed or panicked.
    Adapter = 26, "adapter";
    /// Any other 4xx, such as an unknown model.
    Rejected = 27, "rejected";
    /// The worker could not begin: its arguments, configuration, folder, prompt or conversation.
    Setup = 28, "setup";
    /// The caller cancelled.
    Cancelled = 130, "cancelled";
    /// A hook, or the CLI's own review, stopped the turn, or its goal was left unmet.
    Blocked = 29, "blocked";
    /// The answer does not fit the task's schema.
    BadOutput = 30, "bad_output";
}

impl FailureKind {
    /// Whether the same agent may do better on another attempt.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::Stuck | Self::Exited | Self::ProviderUnavailable | Self::RateLimited)
    }

    /// Whether the provider is the cause, so that another agent may take over.
    pub fn is_provider_failure(self) -> bool {
        matches!(
            self,
            Self::ProviderUnavailable
                | Self::RateLimited
                | Self::NotAuthenticated
                | Self::Quota
                | Self::Rejected
        )
    }
}

impl From<&Trouble> for FailureKind {
    fn from(trouble: &Trouble) -> Self {
        match trouble {
            Trouble::ProviderUnavailable => Self::ProviderUnavailable,
            Trouble::RateLimited => Self::RateLimited,
            Trouble::Quota => Self::Quota,
        }
    }
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A named failure. It displays as `NAME: DETAIL`, on one line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    kind: FailureKind,
    detail: String,
    #[serde(default, with = "rfc3339::optional")]
    retry_at: Option<SystemTime>,
    #[serde(skip)]
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Failure {
    /// `detail` is cut down to one line of 1,000 characters.
    pub fn new(kind: FailureKind, detail: impl AsRef<str>) -> Self {
        Self { kind, detail: one_line(detail.as_ref(), DETAIL_CHARS), retry_at: None, source: None }
    }

    /// Notes when the provider says to come back.
    #[must_use]
    pub fn with_retry_at(mut self, time: SystemTime) -> Self {
        self.retry_at = rfc3339::timestamp(time).map(|_| time);
        self
    }

    /// Keeps the adapter's own error, for [`Error::source`].
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        self.source = Some(Arc::from(source.into()));
        self
    }

    /// The failure's name.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// What happened, for a person to read. Its wording may change.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// When a rate limit lifts or a quota resets, where the provider said.
    pub fn retry_at(&self) -> Option<SystemTime> {
        self.retry_at
    }

    pub(crate) fn needs_diagnosis(&self) -> bool {
        matches!(self.kind, FailureKind::Stuck | FailureKind::Timeout)
    }

    pub(crate) fn and(mut self, more: impl fmt::Display) -> Self {
        self.detail = format!("{}; {}", self.detail, one_line(&more.to_string(), DETAIL_CHARS));
        self
    }

    pub(crate) fn map_detail(self, change: impl FnOnce(&str) -> String) -> Self {
        Self { detail: change(&self.detail), ..self }
    }

    pub(crate) fn panicked(Panic(message): Panic) -> Self {
        Self::new(FailureKind::Adapter, format!("the adapter panicked: {message}"))
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(FailureKind::Cancelled, "the caller cancelled the run")
    }
}

/// Sources are not compared.
impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.detail, self.retry_at) == (other.kind, &other.detail, other.retry_at)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
