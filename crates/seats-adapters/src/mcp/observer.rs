//! An agent as an observer.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use seats_core::pairing::{Observer, Post};
use seats_core::{Failure, FailureKind, Record, Run, StallPolicy, Task, Window, async_trait};

use super::server::McpServer;
use super::wiring::{CALL_LIMIT, McpClient};

/// The CLI gives up on a call first, which its model can recover from.
const TOOL_WINDOW: Duration = CALL_LIMIT.saturating_add(Duration::from_secs(60));

/// An agent that observes the workers of a pair. It is a supervised, read-only run. Its prompt is
/// the observer's [brief](Post::brief), and it is given two extra tools, `watch` and `steer`.
///
/// It inherits no environment variable, so pass on those that it needs with `inherit_env`. This is
/// not a security boundary: for real isolation, run the agent as another user or in another job.
///
/// ```no_run
/// # use seats_adapters::{AgentObserver, Claude, Codex};
/// # use seats_core::{Journal, Task, pairing::Pair};
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let claude = Claude::new().model("haiku").inherit_env("PATH").inherit_env("HOME");
/// let pair = Pair::new(Task::new("fix the failing test"), Journal::open("state").await?)
///     .worker("fixer", Codex::new())
///     .observer("critic", AgentObserver::claude(claude));
/// let record = pair.supervise().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct AgentObserver {
    agent: Arc<dyn McpClient>,
    policy: StallPolicy,
    folder: Option<PathBuf>,
}

impl AgentObserver {
    pub(crate) fn new(agent: impl McpClient + 'static) -> Self {
        let agent = Arc::new(agent);
        Self { agent, policy: StallPolicy::default().timeout(Window::OFF), folder: None }
    }

    /// Sets the policy of the observer's own run, such as a cap on cost. The default has no overall
    /// timeout, since the pair ends its observers.
    ///
    /// An observer spends its run in repeated, long calls to `watch`. So whatever the policy says,
    /// the tool window is 12 minutes and the check for loops is off.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Sets the observer's working folder. The default is a new, empty one. A CLI loads
    /// instructions and hooks from its folder, so a worker could influence an observer that shared
    /// the worker's folder.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Does what [`observe`](Observer::observe) does, but returns the run's record, which has the
    /// observer's final reply and its usage. It returns an error only if the run could not be
    /// prepared.
    pub async fn run(&self, post: Post) -> Result<Record, Failure> {
        let empty;
        let folder = match &self.folder {
            Some(folder) => folder.as_path(),
            None => {
                empty = tempfile::tempdir().map_err(cannot("make the observer's folder"))?;
                empty.path()
            }
        };
        let task = Task::new(post.brief()).in_folder(folder);
        let server =
            McpServer::start(post.clone()).await.map_err(cannot("serve the observer's tools"))?;
        let agent = self.agent.connected_to(&server);
        let policy = self.policy.clone().tool_stall(TOOL_WINDOW).loop_repeats(0);
        Ok(post.supervise(Run::new(agent, task.with_secret(server.secret())).policy(policy)).await)
    }
}

#[async_trait]
impl Observer for AgentObserver {
    async fn observe(&self, post: Post) -> Result<(), Failure> {
        self.run(post).await?.into_result().map(drop)
    }
}

fn cannot(what: &str) -> impl FnOnce(io::Error) -> Failure {
    move |error| {
        Failure::new(FailureKind::Setup, format!("cannot {what}: {error}")).with_source(error)
    }
}
