//! A supervising agent, which investigates alone or with an operator, and only asks for actions.
//!
//! A [`Supervisor`] takes [`PassRequest`]s in order, and runs one [`Pass`] at a time. A pass is one
//! investigation, and the agent's last message in it is the [`Handback`]. Only the actions block in
//! the handback goes to the [`Executor`]; blocks in earlier messages are ignored.
//!
//! ```no_run
//! # use seats_core::executor::Executor;
//! # use seats_core::session::{PassRequest, SessionError, Supervisor};
//! # use seats_core::{Adapter, Journal};
//! # async fn example(journal: Journal, executor: Executor, claude: impl Adapter + 'static)
//! # -> Result<(), SessionError> {
//! let supervisor = Supervisor::new(journal, executor, claude);
//! let pass = supervisor.submit(PassRequest::session("The nightly pipeline has stopped.")).await?;
//!
//! let chat = pass.chat();
//! chat.say("Why did its gate fail?")?;
//! chat.end();
//! println!("{}", pass.run().await?.reply);
//! # Ok(())
//! # }
//! ```

mod chat;
mod entries;
mod error;
mod pass;
mod prompts;
mod request;
mod state;
mod status;
mod store;
mod transcript;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::chat::Chat;
pub use self::error::SessionError;
pub use self::pass::{Handback, Pass};
use self::request::Kind;
pub use self::request::PassRequest;
pub use self::status::{ChatStage, ChatStatus, EndedBy};
use self::store::Store;
pub use self::transcript::{Entry, Page};
use crate::contract::adapter::{Adapter, Capability};
use crate::contract::grant::Grant;
use crate::contract::options::Access;
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::executor::Executor;
use crate::live_runs::Listing;
use crate::support::journal::Journal;

/// Runs the supervising agent. Supervisors that share a journal, in any process, share one queue
/// and one cooldown. A supervisor takes no pipeline's lock, so pipelines keep ticking while it
/// runs.
#[derive(Clone)]
pub struct Supervisor {
    store: Store,
    executor: Executor,
    agent: Arc<dyn Adapter>,
    fallback: Option<Arc<dyn Adapter>>,
    profiles: BTreeMap<String, Arc<dyn Adapter>>,
    template: Task,
    policy: StallPolicy,
    cooldown: Duration,
    listing: Option<Listing>,
}

impl Supervisor {
    /// How many requests may wait behind the one that runs.
    pub const MOST_WAITING: u32 = 64;

    /// Starts nothing. The agent should be read-only, as should the agents of any profiles.
    pub fn new(journal: Journal, executor: Executor, agent: impl Adapter + 'static) -> Self {
        Self {
            store: Store::new(journal),
            executor,
            agent: Arc::new(agent),
            fallback: None,
            profiles: BTreeMap::new(),
            template: Task::default(),
            policy: StallPolicy::default(),
            cooldown: Duration::from_secs(15 * 60),
            listing: None,
        }
    }

    /// Adds an agent that a session may ask for by name.
    #[must_use]
    pub fn profile(mut self, name: impl Into<String>, agent: impl Adapter + 'static) -> Self {
        self.profiles.insert(name.into(), Arc::new(agent));
        self
    }

    /// Sets the agent that takes over a pass whose first turn meets a provider failure. It should
    /// be read-only too. A later turn has no fallback, since no other agent has its conversation.
    #[must_use]
    pub fn fallback(self, agent: impl Adapter + 'static) -> Self {
        Self { fallback: Some(Arc::new(agent)), ..self }
    }

    /// Sets the folder, variables, secrets, instructions and effort of every turn. Each pass begins
    /// with the task's prompt and images. Its grant is dropped, so every permission request is
    /// denied.
    ///
    /// [`submit`](Self::submit) refuses an option that would let the agent act without the
    /// executor: host tools, MCP servers, or more access than read-only. It also refuses a schema,
    /// a plan and a fork.
    #[must_use]
    pub fn template(self, mut task: Task) -> Self {
        task.resume = None;
        Self { template: task.with_grant(Grant::default()), ..self }
    }

    /// Sets the windows, caps and recovery of each turn.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Puts each turn on a [list of live runs](crate::live_runs).
    #[must_use]
    pub fn listed(self, listing: Listing) -> Self {
        Self { listing: Some(listing), ..self }
    }

    /// Sets the cooldown: a scheduled pass is skipped if any pass began within this time. The
    /// default is 15 minutes.
    #[must_use]
    pub fn cooldown(self, cooldown: Duration) -> Self {
        Self { cooldown, ..self }
    }

    /// Checks the request, and puts it at the back of the queue.
    pub async fn submit(&self, request: PassRequest) -> Result<Pass, SessionError> {
        request.check()?;
        check_template(&self.template)?;
        let agent = self.agent_for(&request)?;
        self.keep_cooldown(&request).await?;
        let place = self.store.join().await?.ok_or(SessionError::QueueFull)?;
        Ok(Pass::new(Self { agent, ..self.clone() }, request, place))
    }

    fn agent_for(&self, request: &PassRequest) -> Result<Arc<dyn Adapter>, SessionError> {
        let agent = match &request.profile {
            None => &self.agent,
            Some(name) => self.profiles.get(name).ok_or_else(|| SessionError::UnknownProfile {
                name: name.clone(),
                known: self.profiles.keys().cloned().collect(),
            })?,
        };
        if request.kind == Kind::Session && !agent.supports(Capability::Resume) {
            return Err(SessionError::CannotResume(agent.name().to_owned()));
        }
        Ok(Arc::clone(agent))
    }

    async fn keep_cooldown(&self, request: &PassRequest) -> Result<(), SessionError> {
        if request.kind != Kind::Scheduled {
            return Ok(());
        }
        match self.store.since_last_pass().await? {
            Some(since) if since < self.cooldown => {
                Err(SessionError::CoolingDown { left: self.cooldown - since })
            }
            _ => Ok(()),
        }
    }
}

fn check_template(task: &Task) -> Result<(), SessionError> {
    let options = [
        (task.access().is_some_and(|access| *access != Access::ReadOnly), "access to write"),
        (!task.tools().is_empty(), "host tools, which no cap limits"),
        (!task.mcp_servers().is_empty(), "the task's MCP servers, which no cap limits"),
        (task.schema().is_some(), "a schema, which leaves no room for an actions block"),
        (task.plans_first(), "a plan to propose, since nobody would accept it"),
        (task.forks(), "a fork, since each pass is a new conversation"),
    ];
    let refused = options.into_iter().find(|(is_set, _)| *is_set);
    refused.map_or(Ok(()), |(_, option)| Err(SessionError::BadTemplate(option)))
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor")
            .field("agent", &self.agent.name())
            .field("profiles", &self.profiles.keys())
            .field("cooldown", &self.cooldown)
            .finish_non_exhaustive()
    }
}
