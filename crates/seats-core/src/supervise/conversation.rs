//! Several turns with one agent, on one warm process where the agent can keep one.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::continuity::Continuity;
use super::run::Run;
use crate::contract::adapter::Adapter;
use crate::contract::ending::Ending;
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::support::window::Window;

const IDLE_LIMIT: Duration = Duration::from_secs(10 * 60);

/// A conversation with an agent. Each turn is a [`Run`], with its own watchdog and record.
///
/// The agent's process stays alive between turns, and no window runs meanwhile. The next turn
/// resumes the conversation in a new process after a failed turn, after the
/// [idle limit](Self::idle_limit), under a cost cap, with an agent that cannot
/// [stay warm](crate::Capability::StayWarm), or if its task differs in more than the prompt, images,
/// grant and secrets. The host's code is the same either way.
///
/// [Cancelling](crate::Handle::cancel) a turn ends its tools and keeps the conversation. Clones
/// share the conversation, and their turns run one at a time. Once every clone and run is dropped,
/// the process is stopped in the background; [`close`](Self::close) waits for that.
///
/// ```
/// # use seats_core::{Conversation, Task};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), seats_core::Failure> {
/// # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
/// let chat = Conversation::new(agent);
/// for prompt in ["read the parser", "now fix it"] {
///     println!("{}", chat.turn(Task::new(prompt)).supervise().await.into_result()?);
/// }
/// chat.close().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Conversation {
    adapter: Arc<dyn Adapter>,
    fallback: Option<Arc<dyn Adapter>>,
    policy: StallPolicy,
    continuity: Continuity,
}

impl Conversation {
    /// A conversation that has yet to begin. To go on with an earlier one, give its first turn a
    /// task that is [resuming](Task::resuming).
    pub fn new(adapter: impl Adapter + 'static) -> Self {
        Self {
            adapter: Arc::new(adapter),
            fallback: None,
            policy: StallPolicy::default(),
            continuity: Continuity::new(Some(IDLE_LIMIT)),
        }
    }

    /// Sets the windows, caps and recovery of each turn.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Sets the agent that takes over after a provider failure, as [`Run::fallback`] does. It knows
    /// nothing of the earlier turns. Once it has answered, it takes the later ones too.
    #[must_use]
    pub fn fallback(self, adapter: impl Adapter + 'static) -> Self {
        Self { fallback: Some(Arc::new(adapter)), ..self }
    }

    /// Sets how long the process may wait for the next turn. Default: 10 minutes.
    #[must_use]
    pub fn idle_limit(mut self, limit: impl Into<Window>) -> Self {
        self.continuity.idle_limit = limit.into().get();
        self
    }

    /// Sets whether the process outlives a turn. Default: true. Turn it off if turns are far apart,
    /// or if each must leave nothing behind: no process, no [lease](Task::with_lease) held, and a
    /// record with the exit and the survivors.
    #[must_use]
    pub fn stay_warm(mut self, stays_warm: bool) -> Self {
        self.continuity.stays_warm = stays_warm;
        self
    }

    /// The next turn. Once the conversation has an [id](Self::id), that replaces the task's own.
    pub fn turn(&self, task: Task) -> Run<'static> {
        let mut run = Run::new(Arc::clone(&self.adapter), task).policy(self.policy.clone());
        run.fallback = self.fallback.clone().map(|fallback| Box::new(fallback) as _);
        run.continuity = Some(self.continuity.clone());
        run
    }

    /// The agent's id for the conversation, once a turn has begun.
    pub fn id(&self) -> Option<String> {
        self.continuity.position().map(|position| position.id)
    }

    /// Whether the fallback has taken the conversation over.
    pub fn is_handed_off(&self) -> bool {
        self.continuity.position().is_some_and(|position| position.is_fallback)
    }

    /// Waits for a running turn, stops the process, and returns once nothing of it is left. The
    /// result is `None` if there was no process. A later turn resumes in a new one.
    pub async fn close(&self) -> Option<Ending> {
        self.continuity.begin_turn().await.take_worker(None).await?.err()
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversation")
            .field("agent", &self.adapter.name())
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
