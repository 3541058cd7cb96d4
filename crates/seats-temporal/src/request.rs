//! What a workflow asks for.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use seats_adapters::{AgentKind, AgentSpec, SchemaSource, TaskOptions, Via, WorkerSpec};
use seats_core::account::AccountName;
use seats_core::recovery::{Recovery, Spent};
use seats_core::{Access, Adapter, Effort, Failure, Grant, RunSettings, StallPolicy, Task, Window};
use serde::{Deserialize, Serialize};

use crate::heartbeat;
use crate::refusal::{bad_setting, setup};

/// One turn: a task, with the keys of an [`AgentSpec`], [`RunSettings`] and [`TaskOptions`]. As
/// JSON, a key may have `-` in place of `_`.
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

    // These are left out unless set, since hosts of an earlier release refuse a key that they do not
    // know.
    /// Whether codex runs over `exec --json`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exec: bool,
    /// See [`StallPolicy::approvals_pause_timeout`].
    #[serde(alias = "approvals-pause-timeout", skip_serializing_if = "std::ops::Not::not")]
    pub approvals_pause_timeout: bool,
    /// See [`Task::with_literal_prompt`].
    #[serde(alias = "literal-prompt", skip_serializing_if = "std::ops::Not::not")]
    pub literal_prompt: bool,
    /// A launcher that goes before the program, and before the fallback's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
    /// See [`AgentSpec::remote`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
    /// See [`Task::with_instructions`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// See [`Task::with_effort`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// Images among the host's files. A relative path starts at `cwd`, as for the next two.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image: Vec<PathBuf>,
    /// A file of MCP servers. The host reads it, so its credentials stay out of the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<PathBuf>,
    /// See [`Task::with_schema`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<SchemaSource>,
    /// See [`Task::with_access`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// See [`Task::forking`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fork: bool,
    /// See [`Task::planning_first`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub plan: bool,
    /// See [`StallPolicy::blocked_stall`].
    #[serde(alias = "blocked-stall", skip_serializing_if = "Option::is_none")]
    pub blocked_stall: Option<Window>,
    /// See [`StallPolicy::stop_tools`].
    #[serde(alias = "stop-tools", skip_serializing_if = "std::ops::Not::not")]
    pub stop_tools: bool,
    /// See [`StallPolicy::max_tool_stops`]. A fallback's request has what the first agent left.
    #[serde(alias = "max-tool-stops", skip_serializing_if = "Option::is_none")]
    pub max_tool_stops: Option<usize>,
    /// A named account on the host that takes the run, in place of the one that the host's runs of
    /// this agent share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountName>,
    /// See [`AgentSpec::account_limit`].
    #[serde(alias = "account-limit", skip_serializing_if = "Option::is_none")]
    pub account_limit: Option<NonZeroU32>,
}

impl RunRequest {
    /// A request with every default.
    pub fn new(agent: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { agent: agent.into(), prompt: prompt.into(), ..Self::default() }
    }

    /// Its windows, recovery and caps.
    pub fn settings(&self) -> RunSettings {
        let mut settings = RunSettings::default();
        settings.stall = self.stall;
        settings.model_stall = self.model_stall;
        settings.tool_stall = self.tool_stall;
        settings.blocked_stall = self.blocked_stall;
        settings.startup = self.startup;
        settings.grace = self.grace;
        settings.timeout = self.timeout;
        settings.approvals_pause_timeout = self.approvals_pause_timeout;
        settings.stop_tools = self.stop_tools;
        settings.nudge = self.nudge;
        settings.retries = self.retries;
        settings.fallback = self.fallback.clone();
        settings.loop_repeats = self.loop_repeats;
        settings.max_turns = self.max_turns;
        settings.max_tokens = self.max_tokens;
        settings.max_cost_usd = self.max_cost_usd;
        settings.literal_prompt = self.literal_prompt;
        settings
    }

    /// How it asks for an agent of this kind to be started.
    pub fn agent_spec(&self, kind: AgentKind) -> AgentSpec {
        let mut spec = AgentSpec::new(kind);
        spec.bin = self.bin.clone();
        spec.model = self.model.clone();
        spec.args = self.args.iter().map(Into::into).collect();
        spec.exec = self.exec;
        spec.tmux = self.tmux;
        spec.keep_daemons = self.keep_daemons;
        spec.via = self.via.clone();
        spec.remote = self.remote;
        spec.account = self.account.clone();
        spec.account_limit = self.account_limit;
        spec
    }

    /// Its task's options.
    pub fn options(&self) -> TaskOptions {
        let mut options = TaskOptions::default();
        options.instructions = self.instructions.clone();
        options.effort = self.effort.clone();
        options.image = self.image.clone();
        options.mcp = self.mcp.clone();
        options.schema = self.schema.clone();
        options.access = self.access.clone();
        options.fork = self.fork;
        options.plan = self.plan;
        match &self.cwd {
            Some(folder) => options.relative_to(folder),
            None => options,
        }
    }

    pub(crate) fn worker_spec(&self, kind: AgentKind) -> WorkerSpec {
        let mut worker = WorkerSpec::new(self.agent_spec(kind), self.settings());
        worker.options = self.options();
        worker
    }

    pub(crate) fn adapter(&self, kind: &AgentKind) -> Result<Box<dyn Adapter>, Failure> {
        // The run itself refuses a cap or a conversation that the agent cannot honour, and callers
        // rely on that failure being `unsupported`.
        let (max_turns, max_tokens, max_cost_usd, resume) = (None, None, None, None);
        let checked = Self { max_turns, max_tokens, max_cost_usd, resume, ..self.clone() };
        let spec = self.agent_spec(kind.clone());
        spec.check(&checked.settings(), &checked.bare_task()?).map_err(bad_setting)?;
        Ok(spec.adapter(self.cwd.as_deref()))
    }

    /// It reads the host's files, so the host must have accepted the request.
    pub(crate) async fn task(&self) -> Result<Task, Failure> {
        self.options().apply(self.bare_task()?).await.map_err(bad_setting)
    }

    fn bare_task(&self) -> Result<Task, Failure> {
        let grant = Grant::new(&self.allow).map_err(|error| setup(format!("`allow`: {error}")))?;
        let mut task = Task::new(&self.prompt).with_grant(grant);
        if let Some(folder) = &self.cwd {
            task = task.in_folder(folder);
        }
        if let Some(conversation_id) = &self.resume {
            task = task.resuming(conversation_id);
        }
        Ok(task)
    }

    /// The policy of one attempt. It has no retries, since those are Temporal's.
    pub(crate) fn policy(&self, heartbeat: Duration) -> Result<StallPolicy, Failure> {
        let longest = heartbeat::time_to_stop(heartbeat);
        let grace = self.grace.unwrap_or(longest.min(StallPolicy::DEFAULT_GRACE).into());
        if grace.get() > Some(longest) {
            return Err(setup("`grace` must be at most a quarter of `heartbeat`"));
        }
        Ok(self.whole_policy().retries(0).grace(grace))
    }

    fn whole_policy(&self) -> StallPolicy {
        let policy = self.settings().policy();
        match self.max_tool_stops {
            Some(stops) => policy.max_tool_stops(stops),
            None => policy,
        }
    }

    /// Its recovery, once this has been spent. The backoff is off, since the server has its own.
    pub(crate) fn recovery(&self, spent: Spent, retries_left: u32) -> Recovery {
        let policy = self.whole_policy().retries(retries_left).backoff(Window::OFF);
        let mut recovery = Recovery::new(policy);
        recovery.set_spent(spent);
        recovery
    }

    /// The request with what is left of its caps and wall clock, or `None` if time has run out.
    pub(crate) fn left_after(&self, spent: Spent) -> Option<Self> {
        let left = self.recovery(spent, 0).left();
        (left.time != Some(Duration::ZERO)).then(|| Self {
            timeout: Some(left.time.unwrap_or_default().into()),
            max_turns: left.turns,
            max_tokens: left.tokens,
            max_cost_usd: left.cost_usd,
            max_tool_stops: left.tool_stops,
            ..self.clone()
        })
    }

    /// The same task for the fallback, with nothing that belongs to the first agent.
    pub(crate) fn handed_off(&self) -> Option<Self> {
        let agent = self.fallback.clone()?;
        let (bin, model, resume, fallback) = (None, None, None, None);
        let (args, exec, fork) = (Vec::new(), false, false);
        let first = Self { account: None, account_limit: None, ..self.clone() };
        Some(Self { agent, args, exec, fork, bin, model, resume, fallback, ..first })
    }
}

/// The fields are released, so they cannot become the library's types. This keeps the two in step.
#[test]
fn a_request_takes_every_key_of_a_worker() {
    use serde_json::{from_value, json, to_value};

    let unset = WorkerSpec::new(AgentSpec::new(AgentKind::CODEX), RunSettings::default());
    let keys = to_value(&unset).unwrap();
    let keys = keys.as_object().unwrap().keys().filter(|key| *key != "agent");
    for key in keys.flat_map(|key| [key.clone(), key.replace('_', "-")]) {
        let inputs = [json!(true), json!(7), json!(["x"]), json!("low"), json!("full")]
            .map(|value| json!({"agent": "codex", &key: value}));
        let read = |input| Some((from_value::<WorkerSpec>(Clone::clone(input)).ok()?, input));
        let (expected, input) = inputs.iter().find_map(read).expect(&key);
        let request: RunRequest = from_value(input.clone()).expect(&key);
        let worker = request.worker_spec(AgentKind::CODEX);
        assert!(worker == expected && worker != unset, "{key}");
    }
}
