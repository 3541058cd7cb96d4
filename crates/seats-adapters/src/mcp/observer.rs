//! An agent as an observer.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use seats_core::pairing::{Observer, Post};
use seats_core::{
    Failure, FailureKind, Record, StallPolicy, Task, Window, async_trait, supervise_run,
};

use super::server::McpServer;
use super::wiring::{CALL_LIMIT, McpClient};

/// The CLI gives up on a call first, which its model can recover from.
const TOOL_WINDOW: Duration = CALL_LIMIT.saturating_add(Duration::from_secs(60));

/// An agent that observes: a supervised, read-only run whose prompt is the watch brief, and to
/// which only `watch` and `steer` are added.
///
/// It inherits no variable, so list those that it needs. Real isolation needs another user or job.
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

    /// Sets the policy of its own run, such as a cap on cost. The default has no wall clock, since
    /// the pair ends its observers.
    ///
    /// Waiting over and over is its job, so the tool window is always 12 minutes and the loop
    /// check is always off.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Sets its working folder. The default is a new, empty one, because a CLI takes instructions
    /// and hooks from its folder, and a worker can write to its own.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Does what [`observe`](Observer::observe) does, but keeps the run's record, which has the
    /// observer's closing words and its usage. It fails only if no run could be prepared.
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
        let server = McpServer::start(post).await.map_err(cannot("serve the observer's tools"))?;
        let agent = self.agent.connected_to(&server);
        let policy = self.policy.clone().tool_stall(TOOL_WINDOW).loop_repeats(0);
        Ok(supervise_run(&agent, task.with_secret(server.secret()), &policy).await)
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
