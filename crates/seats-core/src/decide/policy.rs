//! How long to wait, what to spend, and what to try next.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::contract::adapter::{Capability, Visibility};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::Wait;
use crate::contract::task::Task;
use crate::contract::usage::Usage;
use crate::support::window::Window;

const MODEL_WINDOW: Window = Window::from_secs(6 * 60);
const TOOL_WINDOW: Window = Window::from_secs(15 * 60);
const BLOCKED_WINDOW: Window = Window::from_secs(60);
const TOOL_STOPS: usize = 3;

/// The windows, caps and recovery of a run. By default a stall stops it, and nothing is retried.
///
/// It is plain data: each setter's name is also its key in a configuration file, except for the
/// shorthand [`stall`](Self::stall).
///
/// ```
/// # use seats_core::{StallPolicy, Window};
/// # use std::time::Duration;
/// let policy = StallPolicy::default().model_stall(Duration::from_secs(90)).timeout(Window::OFF);
/// assert_eq!(policy, serde_json::from_str(r#"{"model_stall": "90s", "timeout": "off"}"#)?);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StallPolicy {
    pub(super) startup: Window,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) model_stall: Option<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_stall: Option<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) blocked_stall: Option<Window>,
    exit_wait: Window,
    pub(super) grace: Window,
    pub(crate) timeout: Window,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) approvals_pause_timeout: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    literal_prompt: bool,
    pub(crate) loop_repeats: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stop_tools: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_tool_stops: Option<usize>,
    pub(crate) nudge: bool,
    pub(crate) retries: u32,
    pub(crate) backoff: Window,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_turns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_cost_usd: Option<f64>,
}

impl Default for StallPolicy {
    fn default() -> Self {
        Self {
            startup: Window::from_secs(2 * 60),
            model_stall: None,
            tool_stall: None,
            blocked_stall: None,
            exit_wait: Window::from_secs(5),
            grace: Self::DEFAULT_GRACE.into(),
            timeout: Self::DEFAULT_TIMEOUT.into(),
            approvals_pause_timeout: false,
            literal_prompt: false,
            loop_repeats: 8,
            stop_tools: false,
            max_tool_stops: None,
            nudge: false,
            retries: 0,
            backoff: Window::from_secs(1),
            max_turns: None,
            max_tokens: None,
            max_cost_usd: None,
        }
    }
}

impl StallPolicy {
    /// The default [`grace`](Self::grace).
    pub const DEFAULT_GRACE: Duration = Duration::from_secs(15);

    /// The default [`timeout`](Self::timeout).
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

    /// One window for start-up, the model and tools alike.
    pub fn one_window(window: impl Into<Window>) -> Self {
        let window = window.into();
        Self::default().startup(window).stall(window)
    }

    /// How long the turn may take to start. Default: 2 minutes.
    #[must_use]
    pub fn startup(self, window: impl Into<Window>) -> Self {
        Self { startup: window.into(), ..self }
    }

    /// Sets the model and tool windows together.
    #[must_use]
    pub fn stall(self, window: impl Into<Window>) -> Self {
        let window = window.into();
        self.model_stall(window).tool_stall(window)
    }

    /// How long the model may show no progress. The adapter's [`Visibility`] sets the default.
    #[must_use]
    pub fn model_stall(self, window: impl Into<Window>) -> Self {
        Self { model_stall: Some(window.into()), ..self }
    }

    /// How long a tool, subagent or compaction may show no progress. Default: 15 minutes, and
    /// off for a plain command.
    #[must_use]
    pub fn tool_stall(self, window: impl Into<Window>) -> Self {
        Self { tool_stall: Some(window.into()), ..self }
    }

    /// The shorter window for a command that is plainly [blocked](crate::QuietCommand::is_blocked)
    /// for good. It applies under [`stop_tools`](Self::stop_tools), and always to a server or a
    /// watcher that a finished turn has left in the background. Default: 1 minute.
    #[must_use]
    pub fn blocked_stall(self, window: impl Into<Window>) -> Self {
        Self { blocked_stall: Some(window.into()), ..self }
    }

    /// How long a worker may linger after its final event. Default: 5 seconds.
    #[must_use]
    pub fn exit_wait(self, window: impl Into<Window>) -> Self {
        Self { exit_wait: window.into(), ..self }
    }

    /// The time from the polite stop to the kill; off kills at once. Default: 15 seconds.
    #[must_use]
    pub fn grace(self, period: impl Into<Window>) -> Self {
        Self { grace: period.into(), ..self }
    }

    /// The wall clock, over all attempts. Default: 2 hours.
    #[must_use]
    pub fn timeout(self, limit: impl Into<Window>) -> Self {
        Self { timeout: limit.into(), ..self }
    }

    /// Whether the wall clock stands still while an approval waits for its answer. By default it
    /// runs, so that a run ends even if nobody answers.
    #[must_use]
    pub fn approvals_pause_timeout(self, pauses: bool) -> Self {
        Self { approvals_pause_timeout: pauses, ..self }
    }

    /// Gives every task under this policy a [literal prompt](Task::with_literal_prompt), such as
    /// those that a pipeline or a session makes. Default: off, which leaves it to each task.
    #[must_use]
    pub fn literal_prompt(self, literal_prompt: bool) -> Self {
        Self { literal_prompt, ..self }
    }

    pub(crate) fn applied_to(&self, task: Task) -> Task {
        if self.literal_prompt { task.with_literal_prompt() } else { task }
    }

    /// How often a cycle of tool calls may come round before it is a loop. So is a stretch of a
    /// quarter more calls than this with nothing new. Below 2 turns the check off. Default: 8.
    #[must_use]
    pub fn loop_repeats(self, loop_repeats: u32) -> Self {
        Self { loop_repeats, ..self }
    }

    /// Whether a stalled command is stopped, and the agent told why, so that its turn goes on. This
    /// comes before a nudge, [three times](Self::max_tool_stops) in a run at most. A worker without
    /// [`Capability::StopTools`] is refused as `unsupported`. Default: off.
    #[must_use]
    pub fn stop_tools(self, stop_tools: bool) -> Self {
        Self { stop_tools, ..self }
    }

    /// How many commands [`stop_tools`](Self::stop_tools) may stop, over all attempts. The stall
    /// after those is met as any other is. Commands that stall side by side are stopped together,
    /// even if that passes the number. Default: 3.
    #[must_use]
    pub fn max_tool_stops(self, stops: usize) -> Self {
        Self { max_tool_stops: Some(stops), ..self }
    }

    /// Whether an attempt's first stall is met with an interrupt and a message to carry on. A
    /// worker without [`Capability::Interrupt`] is stopped instead. A worker that is
    /// [repeating](crate::Warning::Repeating) itself is also told so, without an interrupt.
    #[must_use]
    pub fn nudge(self, nudge: bool) -> Self {
        Self { nudge, ..self }
    }

    /// How many more attempts may follow a [retryable](FailureKind::is_retryable) failure.
    #[must_use]
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// The longest pause before the first retry. It doubles each time, up to 64 times its length,
    /// and up to half is taken off at random. Default: 1 second.
    #[must_use]
    pub fn backoff(self, first: impl Into<Window>) -> Self {
        Self { backoff: first.into(), ..self }
    }

    /// Caps the model's responses, over all attempts.
    #[must_use]
    pub fn max_turns(self, turns: u64) -> Self {
        Self { max_turns: Some(turns), ..self }
    }

    /// Caps input and output tokens together, over all attempts.
    #[must_use]
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Caps the cost in US dollars, over all attempts.
    #[must_use]
    pub fn max_cost_usd(self, cost: f64) -> Self {
        Self { max_cost_usd: Some(cost), ..self }
    }

    pub(crate) fn window(&self, wait: Wait, visibility: Visibility) -> Option<Duration> {
        let (model, tool) = match visibility {
            Visibility::Deltas => (MODEL_WINDOW, TOOL_WINDOW),
            Visibility::Items => (TOOL_WINDOW, TOOL_WINDOW),
            Visibility::Output => (Window::OFF, Window::OFF),
        };
        match wait {
            Wait::Startup => self.startup.get(),
            Wait::Model => self.model_stall.unwrap_or(model).get(),
            Wait::Tool | Wait::Background => self.tool_stall.unwrap_or(tool).get(),
            Wait::Approval => None,
            Wait::Exit => self.exit_wait.get(),
        }
    }

    pub(crate) fn tool_stops_after(&self, made: usize) -> usize {
        let most = if self.stop_tools { self.max_tool_stops.unwrap_or(TOOL_STOPS) } else { 0 };
        most.saturating_sub(made)
    }

    pub(crate) fn blocked_window(&self) -> Option<Duration> {
        self.blocked_stall.unwrap_or(BLOCKED_WINDOW).get()
    }

    /// A gate has no caps, prompt or tools, and the window that the worker's own tools have.
    #[cfg(feature = "pipeline")]
    pub(crate) fn for_gate(&self, worker: Visibility) -> Self {
        let tool_stall = Some(self.window(Wait::Tool, worker).map_or(Window::OFF, Window::from));
        Self {
            tool_stall,
            max_turns: None,
            max_tokens: None,
            max_cost_usd: None,
            literal_prompt: false,
            stop_tools: false,
            ..self.clone()
        }
    }

    pub(crate) fn grace_period(&self) -> Duration {
        self.grace.get().unwrap_or_default()
    }

    pub(crate) fn timed_out(&self) -> Failure {
        Failure::new(FailureKind::Timeout, format!("the wall clock of {} ran out", self.timeout))
    }

    /// What a worker must be able to measure, with a name for the message if it cannot.
    pub(crate) fn caps(&self) -> impl Iterator<Item = (Capability, &'static str)> {
        let turns = self.max_turns.map(|_| (Capability::CapTurns, "turns"));
        let tokens = self.max_tokens.map(|_| (Capability::CapTokens, "tokens"));
        let cost = self.max_cost_usd.map(|_| (Capability::CapCost, "cost"));
        [turns, tokens, cost].into_iter().flatten()
    }

    /// Fails once `used` leaves no room for more work.
    pub(crate) fn check_budget(&self, used: &Usage) -> Result<(), Failure> {
        let turns = self.max_turns.filter(|cap| used.turns.unwrap_or(0) >= *cap);
        let tokens = self.max_tokens.filter(|cap| used.tokens() >= *cap);
        let has_money = self.max_cost_usd.is_some_and(|cap| cap > used.cost_usd.unwrap_or(0.0));
        let cap = match (turns, tokens, self.max_cost_usd) {
            (Some(turns), ..) => format!("{turns} turns"),
            (_, Some(tokens), _) => format!("{tokens} tokens"),
            (.., Some(cost)) if !has_money => format!("${cost}"),
            _ => return Ok(()),
        };
        Err(Failure::new(FailureKind::Budget, format!("the cap of {cap} was reached")))
    }
}
