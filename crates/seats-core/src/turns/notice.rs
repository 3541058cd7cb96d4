//! Telling people that a run has begun, or did not finish.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::label::Label;
use super::line::TurnLine;
use crate::contract::failure::Failure;
use crate::contract::secrets::Secrets;
use crate::support::panics;
use crate::support::text::one_line;
use crate::support::window::Window;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const ERROR_CHARS: usize = 300;

type SendError = Box<dyn Error + Send + Sync>;
type Sender<T> = Arc<dyn Fn(T) -> BoxFuture<'static, Result<(), SendError>> + Send + Sync>;

/// A named way to send a `T`, with a time limit. An error, a panic and the limit all count as
/// failing.
///
/// ```
/// # use seats_core::turns::{Channel, Notice};
/// let stderr = Channel::new("stderr", |notice: Notice| async move {
///     eprintln!("{notice}");
///     Ok(())
/// });
/// ```
#[derive(Clone)]
pub struct Channel<T> {
    pub(super) name: Label,
    limit: Duration,
    send: Sender<T>,
}

impl<T> Channel<T> {
    /// A channel that has 30 seconds to send.
    pub fn new<F>(name: &str, send: impl Fn(T) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), SendError>> + Send + 'static,
    {
        let send = Arc::new(move |message| send(message).boxed());
        Self { name: Label::new(name), limit: TIME_LIMIT, send }
    }

    /// Sets the time limit, at which the sending future is dropped.
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// The error says why sending failed. It is one line, with known credentials concealed.
    pub(super) async fn send(&self, message: T, secrets: &Secrets) -> Result<(), String> {
        let sending = panics::catch_async(async { (self.send)(message).await });
        match tokio::time::timeout(self.limit, sending).await {
            Ok(Ok(Ok(()))) => Ok(()),
            Ok(Ok(Err(error))) => Err(one_line(&secrets.conceal(&error.to_string()), ERROR_CHARS)),
            Ok(Err(_)) => Err("it panicked".to_owned()),
            Err(_) => Err(format!("it took longer than {}", Window::from(self.limit))),
        }
    }
}

impl<T> fmt::Debug for Channel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Channel").field(&self.name).finish()
    }
}

/// A run has passed its preflight, and is about to start.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Acknowledgement {
    /// Whose turn it is.
    pub seat: Label,
    /// The id that its record will have.
    pub run_id: String,
}

/// A run did not finish. It displays as one line of plain text, with no known credential in it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Notice {
    /// The turn's line. A run that was refused before it spawned has one too, though it is not
    /// logged.
    pub line: TurnLine,
    /// Why the run did not finish. The detail may quote the worker, so treat it as untrusted text.
    pub failure: Failure,
    /// The channels that were tried before this one, each with why it failed. If a credential is
    /// broken, it may belong to one of these channels.
    pub failed_channels: Vec<(Label, String)>,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TurnLine { seat, agent, run_id, .. } = &self.line;
        write!(f, "{seat} ({agent}) did not finish run {run_id}: {}", self.failure)?;
        let mut failed = self.failed_channels.iter();
        failed.try_for_each(|(name, why)| write!(f, ". The channel {name} failed too: {why}"))
    }
}
