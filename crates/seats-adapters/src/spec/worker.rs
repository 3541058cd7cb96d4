//! An agent, its settings and its task's options, in one table.

use seats_core::{Access, RunSettings, SettingError, Task};
use serde::{Deserialize, Serialize};

use super::agent::AgentSpec;
use super::kind::AgentKind;
use super::options::TaskOptions;

/// All of a run but its prompt: the keys of an [`AgentSpec`], [`RunSettings`] and [`TaskOptions`],
/// side by side.
///
/// It is a pipeline file's `[worker]` table, and can be part of your own configuration.
///
/// ```
/// # use seats_adapters::WorkerSpec;
/// # use seats_core::{Run, Task};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let json = r#"{"agent": "command", "args": ["tr", "a-z", "A-Z"], "stall": "5m"}"#;
/// let worker: WorkerSpec = serde_json::from_str(json)?;
/// let task = worker.options.apply(Task::new("hello")).await?;
/// worker.check(&task)?;
///
/// let agent = worker.agent.adapter(task.folder());
/// let mut run = Run::new(agent, task).policy(worker.settings.policy());
/// if let Some(fallback) = worker.fallback()? {
///     run = run.fallback(fallback.adapter(None));
/// }
/// assert_eq!(run.supervise().await.into_result()?, "HELLO");
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WorkerSpec {
    /// Which agent, and how to start it.
    #[serde(flatten)]
    pub agent: AgentSpec,
    /// Its windows, recovery and caps.
    #[serde(flatten)]
    pub settings: RunSettings,
    /// Its task's options, which take effect through [`TaskOptions::apply`].
    #[serde(flatten)]
    pub options: TaskOptions,
}

impl WorkerSpec {
    /// Puts the two together, with no options, and checks nothing.
    pub fn new(agent: AgentSpec, settings: RunSettings) -> Self {
        Self { agent, settings, options: TaskOptions::default() }
    }

    /// Refuses whatever is wrong, or would have no effect on this task. It starts nothing.
    pub fn check(&self, task: &Task) -> Result<(), SettingError> {
        let AgentSpec { bin, model, .. } = &self.agent;
        let is_empty = [
            ("bin", bin.as_ref().is_some_and(|bin| bin.as_os_str().is_empty())),
            ("model", model.as_deref() == Some("")),
        ];
        SettingError::refuse_any(&is_empty, "is empty; name one, or leave it out")?;
        self.agent.check(&self.settings, task)?;
        let RunSettings { stall, model_stall, tool_stall, .. } = &self.settings;
        let sets_model_window = model_stall.is_none() && self.agent.agent.has_model();
        let is_overridden =
            [("stall", stall.is_some() && tool_stall.is_some() && !sets_model_window)];
        SettingError::refuse_any(&is_overridden, "has no effect once each window is set")?;
        self.settings.check()?;
        self.fallback().map(drop)
    }

    /// Refuses the keys that a pipeline would ignore, or could not keep its checks with.
    pub fn check_for_pipeline(&self) -> Result<(), SettingError> {
        self.settings.check_for_pipeline()?;
        let TaskOptions { schema, access, fork, .. } = &self.options;
        let has_no_tool_to_stop = self.agent.exec || !self.agent.agent.has_model();
        let refused = [
            ("fork", *fork, "each phase begins a new conversation"),
            ("schema", schema.is_some(), "a phase ends with a receipt, and its reply is not kept"),
            ("access", *access == Some(Access::ReadOnly), "a read-only phase can write no receipt"),
            ("remote", self.agent.remote, "the gates wait until the worker is seen to be gone"),
            (
                "stop_tools",
                self.settings.stop_tools && has_no_tool_to_stop,
                "the worker is a plain command or `codex exec`, which cannot go on without a tool",
            ),
        ];
        match refused.into_iter().find(|(_, is_set, _)| *is_set) {
            Some((key, _, why)) => {
                Err(SettingError::new(key, format_args!("is refused in a pipeline, where {why}")))
            }
            None => Ok(()),
        }
    }

    /// The agent that the `fallback` setting names. It runs where the first agent does, so that a
    /// hand-off leaves no sandbox: it shares `via`, `remote`, `tmux` and `keep_daemons`. The first
    /// one's binary, model, arguments and account would mean nothing to it.
    pub fn fallback(&self) -> Result<Option<AgentSpec>, SettingError> {
        let Some(name) = &self.settings.fallback else { return Ok(None) };
        let kind = AgentKind::choose("fallback", name, AgentKind::fallbacks())?;
        let needs_tmux = [("fallback", self.agent.tmux && !kind.0.has_tmux)];
        SettingError::refuse_any(&needs_tmux, &format!("cannot be {kind} with --tmux"))?;
        let AgentSpec { tmux, keep_daemons, via, remote, .. } = self.agent.clone();
        Ok(Some(AgentSpec { tmux, keep_daemons, via, remote, ..AgentSpec::new(kind) }))
    }
}
