//! What a workflow asks for.

use std::path::PathBuf;
use std::time::Duration;

use seats_core::{Failure, Grant, StallPolicy, Task, Window};
use serde::{Deserialize, Serialize};

use crate::heartbeat;
use crate::refusal::setup;

/// One turn, under the names of `seats run`. As JSON, a key may have `-` in place of `_`.
///
/// ```
/// # use seats_temporal::RunRequest;
/// let mut request = RunRequest::new("codex", "fix the failing test");
/// request.retries = 2;
///
/// let json = r#"{"agent": "codex", "prompt": "fix the failing test", "retries": 2}"#;
/// assert_eq!(request, serde_json::from_str(json)?);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RunRequest {
    /// A name that the [`Host`](crate::Host) lists.
    pub agent: String,
    /// The task; for `command`, its stdin.
    pub prompt: String,
    /// For `command`, the program and its arguments; otherwise more arguments for the CLI.
    pub args: Vec<String>,
    /// The working folder, on whichever host takes the run.
    pub cwd: Option<PathBuf>,
    /// The agent's binary.
    pub bin: Option<PathBuf>,
    /// The model.
    pub model: Option<String>,
    /// The conversation to continue, which the host must have.
    pub resume: Option<String>,
    /// The [`Grant`]'s rules. Any other request is denied.
    pub allow: Vec<String>,
    /// Whether to run in tmux.
    pub tmux: bool,
    /// Whether to spare what is left running after a normal exit.
    #[serde(alias = "keep-daemons")]
    pub keep_daemons: bool,

    /// The model and tool windows together.
    pub stall: Option<Window>,
    /// See [`StallPolicy::model_stall`].
    #[serde(alias = "model-stall")]
    pub model_stall: Option<Window>,
    /// See [`StallPolicy::tool_stall`].
    #[serde(alias = "tool-stall")]
    pub tool_stall: Option<Window>,
    /// See [`StallPolicy::startup`].
    pub startup: Option<Window>,
    /// At most a quarter of `heartbeat`. Default: that, or 15 seconds if it is less.
    pub grace: Option<Window>,
    /// The wall clock, from the first attempt's start. Default: 2 hours.
    pub timeout: Option<Window>,
    /// How long a host may be silent before its attempt counts as failed. Default: 1 minute.
    pub heartbeat: Option<Window>,

    /// See [`StallPolicy::nudge`].
    pub nudge: bool,
    /// How many more attempts Temporal may make, on any host.
    pub retries: u32,
    /// The agent that takes over, once, when a provider failure is left after the retries.
    pub fallback: Option<String>,
    /// See [`StallPolicy::loop_repeats`].
    #[serde(alias = "loop-repeats")]
    pub loop_repeats: Option<u32>,
    /// See [`StallPolicy::max_turns`].
    #[serde(alias = "max-turns")]
    pub max_turns: Option<u64>,
    /// See [`StallPolicy::max_tokens`].
    #[serde(alias = "max-tokens")]
    pub max_tokens: Option<u64>,
    /// See [`StallPolicy::max_cost_usd`].
    #[serde(alias = "max-cost-usd")]
    pub max_cost_usd: Option<f64>,
}

impl RunRequest {
    /// A request with every default.
    pub fn new(agent: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { agent: agent.into(), prompt: prompt.into(), ..Self::default() }
    }

    pub(crate) fn wall_clock(&self) -> Option<Duration> {
        self.timeout.map_or(Some(StallPolicy::DEFAULT_TIMEOUT), Window::get)
    }

    pub(crate) fn task(&self) -> Result<Task, Failure> {
        let grant = Grant::new(&self.allow).map_err(|error| setup(format!("`allow`: {error}")))?;
        let task = self.cwd.iter().fold(Task::new(&self.prompt), Task::in_folder);
        Ok(self.resume.iter().fold(task, Task::resuming).with_grant(grant))
    }

    /// The policy of one attempt. It has no retries, since those are Temporal's.
    pub(crate) fn policy(&self, heartbeat: Duration) -> Result<StallPolicy, Failure> {
        let longest = heartbeat::time_to_stop(heartbeat);
        let grace = self.grace.unwrap_or(longest.min(StallPolicy::DEFAULT_GRACE).into());
        if grace.get() > Some(longest) {
            return Err(setup("`grace` must be at most a quarter of `heartbeat`"));
        }
        let mut policy = StallPolicy::default().nudge(self.nudge).grace(grace);
        policy = self.stall.into_iter().fold(policy, StallPolicy::stall);
        policy = self.model_stall.into_iter().fold(policy, StallPolicy::model_stall);
        policy = self.tool_stall.into_iter().fold(policy, StallPolicy::tool_stall);
        policy = self.startup.into_iter().fold(policy, StallPolicy::startup);
        policy = self.timeout.into_iter().fold(policy, StallPolicy::timeout);
        policy = self.loop_repeats.into_iter().fold(policy, StallPolicy::loop_repeats);
        policy = self.max_turns.into_iter().fold(policy, StallPolicy::max_turns);
        policy = self.max_tokens.into_iter().fold(policy, StallPolicy::max_tokens);
        Ok(self.max_cost_usd.into_iter().fold(policy, StallPolicy::max_cost_usd))
    }

    /// The same task for the fallback, with nothing that belongs to the first agent.
    pub(crate) fn handed_off(&self) -> Option<Self> {
        let agent = self.fallback.clone()?;
        let (bin, model, resume, fallback) = (None, None, None, None);
        Some(Self { agent, args: Vec::new(), bin, model, resume, fallback, ..self.clone() })
    }
}
