//! What a host lets an agent ask for, and how often.

use std::time::Duration;

use async_trait::async_trait;

use super::request::{ActionError, ActionRequest};

/// Something that a supervising agent may ask for. A panic in any method is caught.
///
/// ```
/// use seats_core::async_trait;
/// use seats_core::executor::{Action, ActionError, ActionRequest};
///
/// #[derive(serde::Deserialize)]
/// #[serde(deny_unknown_fields)]
/// struct Fields {
///     text: String,
/// }
///
/// struct Announce;
///
/// #[async_trait]
/// impl Action for Announce {
///     fn describe(&self) -> String {
///         "Tells the team something. Fields: `text`.".to_owned()
///     }
///
///     fn check(&self, request: &ActionRequest) -> Result<(), ActionError> {
///         request.fields::<Fields>().map(drop)
///     }
///
///     async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
///         println!("{}", request.fields::<Fields>()?.text);
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
pub trait Action: Send + Sync {
    /// What it does and which fields it takes, for the agent's preamble.
    fn describe(&self) -> String;

    /// Validates a request before any of its batch runs. An error refuses the whole batch.
    ///
    /// It is called within a transaction, in previews too, and may be called twice. It must be
    /// quick, and change nothing.
    fn check(&self, _request: &ActionRequest) -> Result<(), ActionError> {
        Ok(())
    }

    /// Carries a request out. It is called at most once for each request, and an error ends the
    /// batch.
    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError>;

    /// How long [`apply`](Self::apply) may take, unless the action's [`Caps`] set another limit.
    /// After that its future is dropped, and the request's result is unknown. Start processes with
    /// [`ActionRequest::supervise`], so that they are waited for then. The default is a minute.
    fn time_limit(&self) -> Duration {
        Duration::from_secs(60)
    }
}

/// How often an action may be asked for. The default is never.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Caps {
    pub(super) per_day: u32,
    pub(super) per_batch: Option<u32>,
    pub(super) time_limit: Option<Duration>,
}

impl Caps {
    /// No cap, apart from the limit on a batch's size.
    pub const UNLIMITED: Self = Self::per_day(u32::MAX);

    /// At most this many requests in any 24 hours, failed ones included.
    pub const fn per_day(most: u32) -> Self {
        Self { per_day: most, per_batch: None, time_limit: None }
    }

    /// Also allows at most this many requests in one batch.
    #[must_use]
    pub const fn per_batch(self, most: u32) -> Self {
        Self { per_batch: Some(most), ..self }
    }

    /// Sets the time limit of each request, in place of the action's own limit.
    #[must_use]
    pub const fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }
}

/// The `log` action. It only emits a trace, since the executor journals every request anyway.
pub(super) struct Log;

#[async_trait]
impl Action for Log {
    fn describe(&self) -> String {
        "Records a note, and changes nothing. Fields: `message`, and any others.".to_owned()
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        tracing::info!(
            batch = request.batch_id(),
            request = request.concealed,
            "supervisor's note"
        );
        Ok(())
    }
}
