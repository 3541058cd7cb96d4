//! A run's settings as people write them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::policy::StallPolicy;
use crate::support::window::Window;

/// The windows, recovery and caps of a run, as a command line, a file or a workflow gives them.
///
/// Each key is an option of `seats run`, and may have `-` in place of `_`. What is left unset keeps
/// the default of [`StallPolicy`], whose setters of the same names say more.
///
/// ```
/// # use seats_core::{RunSettings, StallPolicy};
/// # use std::time::Duration;
/// let settings: RunSettings = serde_json::from_str(r#"{"stall": "5m", "max-turns": 30}"#)?;
/// settings.check()?;
/// let policy = StallPolicy::default().stall(Duration::from_secs(300)).max_turns(30);
/// assert_eq!(settings.policy(), policy);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RunSettings {
    /// The model and tool windows together. Either one's own key overrides it.
    pub stall: Option<Window>,
    /// How long the model may show no progress.
    #[serde(alias = "model-stall")]
    pub model_stall: Option<Window>,
    /// How long a tool may show no progress.
    #[serde(alias = "tool-stall")]
    pub tool_stall: Option<Window>,
    /// The shorter window for a command that is plainly blocked for good.
    #[serde(alias = "blocked-stall")]
    pub blocked_stall: Option<Window>,
    /// How long the turn may take to start.
    pub startup: Option<Window>,
    /// The time from the polite stop to the kill.
    pub grace: Option<Window>,
    /// The wall clock, over all attempts.
    pub timeout: Option<Window>,
    /// Whether the wall clock stands still while an approval waits for its answer.
    #[serde(alias = "approvals-pause-timeout")]
    pub approvals_pause_timeout: bool,

    /// Whether a stalled command is stopped, so that the turn can go on.
    #[serde(alias = "stop-tools")]
    pub stop_tools: bool,
    /// Whether an attempt's first stall is met with a message to carry on.
    pub nudge: bool,
    /// How many more attempts may follow a retryable failure.
    pub retries: u32,
    /// The name of the agent that takes over, once, after a provider failure.
    pub fallback: Option<String>,
    /// How often a cycle of tool calls may come round before it is a loop; 0 turns the check off.
    #[serde(alias = "loop-repeats")]
    pub loop_repeats: Option<u32>,

    /// Caps the model's responses.
    #[serde(alias = "max-turns")]
    pub max_turns: Option<u64>,
    /// Caps input and output tokens together.
    #[serde(alias = "max-tokens")]
    pub max_tokens: Option<u64>,
    /// Caps the cost, in US dollars.
    #[serde(alias = "max-cost-usd")]
    pub max_cost_usd: Option<f64>,

    /// Whether prompts are untrusted text, which runs no command and attaches no file.
    #[serde(alias = "literal-prompt")]
    pub literal_prompt: bool,
}

impl RunSettings {
    /// Refuses a value that is probably a slip, whichever agent is to run.
    pub fn check(&self) -> Result<(), SettingError> {
        let is_one = [("loop_repeats", self.loop_repeats == Some(1))];
        SettingError::refuse_any(&is_one, "must be 2 or more, or 0 to turn the check off")?;
        let is_amount = |cost: f64| cost.is_finite() && cost > 0.0;
        let allows_nothing = [
            ("max_turns", self.max_turns == Some(0)),
            ("max_tokens", self.max_tokens == Some(0)),
            ("max_cost_usd", self.max_cost_usd.is_some_and(|cost| !is_amount(cost))),
        ];
        SettingError::refuse_any(&allows_nothing, "must be a number above zero")
    }

    /// Refuses the settings that a pipeline would ignore.
    pub fn check_for_pipeline(&self) -> Result<(), SettingError> {
        let recovery = [("nudge", self.nudge), ("retries", self.retries > 0)];
        let problem = "has no effect in a pipeline, which always nudges once and restarts once";
        SettingError::refuse_any(&recovery, problem)
    }

    /// The policy with these settings. The fallback is no part of a policy.
    pub fn policy(&self) -> StallPolicy {
        let mut policy = StallPolicy::default().nudge(self.nudge).retries(self.retries);
        policy.model_stall = self.model_stall.or(self.stall);
        policy.tool_stall = self.tool_stall.or(self.stall);
        policy.blocked_stall = self.blocked_stall;
        policy.stop_tools = self.stop_tools;
        policy.startup = self.startup.unwrap_or(policy.startup);
        policy.grace = self.grace.unwrap_or(policy.grace);
        policy.timeout = self.timeout.unwrap_or(policy.timeout);
        policy.approvals_pause_timeout = self.approvals_pause_timeout;
        policy.loop_repeats = self.loop_repeats.unwrap_or(policy.loop_repeats);
        policy.max_turns = self.max_turns;
        policy.max_tokens = self.max_tokens;
        policy.max_cost_usd = self.max_cost_usd;
        policy.literal_prompt(self.literal_prompt)
    }
}

/// A setting is wrong, or would have no effect. It displays with its key, as a file has it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {problem}")]
pub struct SettingError {
    key: &'static str,
    problem: String,
}

impl SettingError {
    /// `problem` goes on from the key, as in "must be above zero".
    pub fn new(key: &'static str, problem: impl fmt::Display) -> Self {
        Self { key, problem: problem.to_string() }
    }

    /// Fails with the first of these keys whose flag is true.
    pub fn refuse_any(keys: &[(&'static str, bool)], problem: &str) -> Result<(), Self> {
        match keys.iter().find(|(_, is_refused)| *is_refused) {
            Some((key, _)) => Err(Self::new(key, problem)),
            None => Ok(()),
        }
    }

    /// The setting's key, such as `max_turns`.
    pub fn key(&self) -> &'static str {
        self.key
    }

    /// What is wrong with it.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}
