//! The transcript's format, whole.

mod build;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::contract::approval::{Answer, Approval};
use crate::contract::change::FileChange;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::failure::Failure;
use crate::contract::record::{Record, millis};
use crate::contract::state::State;
use crate::contract::usage::Usage;
use crate::contract::warning::Warning;
use crate::support::{feed, rfc3339, text};

/// The version of the format. It changes only if a reader of the last one would be misled.
pub const VERSION: u32 = 1;

/// One line of a transcript. In JSON, the item's fields stand beside these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    /// The [version](VERSION) of the format.
    pub v: u32,
    /// Counts from 1 within a run, with no gaps.
    pub seq: u64,
    /// When the supervisor learned of it.
    #[serde(with = "rfc3339")]
    pub at: SystemTime,
    /// The id that the run's record has.
    pub run_id: String,
    /// Counts from 1, and is 0 in a run that started no worker.
    pub attempt: u32,
    /// What happened.
    #[serde(flatten)]
    pub item: Item,
}

/// Something that a person would want to know of a run. In JSON its name is the line's `type`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Item {
    /// What the agent was told: an attempt's prompt, or a later message.
    Prompt(Text),
    /// The conversation, and its model. It comes again if the model changes.
    Conversation(ConversationInfo),
    /// A piece of a message as it streams. A retry may send the same pieces again.
    Delta(Text),
    /// A piece of reasoning as it streams.
    ReasoningDelta(Text),
    /// A whole message from the model.
    Message(Text),
    /// A whole step of reasoning, where the model shows it.
    Reasoning(Text),
    /// A call began.
    ToolStarted(ToolStarted),
    /// A call printed this, where the agent shows output as it comes.
    ToolOutput(ToolOutput),
    /// A call ended.
    ToolFinished(ToolFinished),
    /// A call changed a file.
    FileChange(FileChange),
    /// The agent's checklist as it now stands, or a plan that it proposes.
    Plan(Plan),
    /// The agent asks for permission, or asks a question.
    Request(Box<Approval>),
    /// What a request got.
    Answer(Answered),
    /// What was consumed since the last such line, and how full the context is.
    Usage(UsageReport),
    /// The account's rate limits.
    Limits(Limits),
    /// The supervisor's verdict on the worker changed.
    State(StateChange),
    /// The supervisor, or the agent itself, is trying to recover.
    Recovery(Recovery),
    /// The record gained a warning.
    Warning(Warned),
    /// Anything else that the CLI printed.
    Notice(Text),
    /// A line of the agent's own protocol, if the run [asks](crate::Run::with_raw_lines) for them.
    Raw(Raw),
    /// How the run ended. It is always the last line.
    Record {
        /// The run's record.
        record: Box<Record>,
    },
    /// A [subscriber](crate::Handle::transcript) fell behind. It is no part of the transcript: its
    /// `seq` is 0, and no sink gets one.
    Missed {
        /// How many lines it missed.
        count: u64,
    },
    /// A type from a later release.
    #[serde(other)]
    Unknown,
}

/// Something that was said.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Text {
    /// The words.
    pub text: String,
    /// The call that started the subagent which spoke, unless the main agent did.
    pub parent: Option<String>,
}

/// Which conversation a turn belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConversationInfo {
    /// What [`Task::resuming`](crate::Task::resuming) takes.
    pub id: String,
    /// The model, as the agent reports it.
    pub model: Option<String>,
}

/// A call, as it began.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolStarted {
    /// Pairs later lines with this call.
    pub id: String,
    /// The call that started the subagent which made this one, unless the main agent did.
    pub parent: Option<String>,
    /// The name under which the agent knows the tool. For a host's tool it is the host's name.
    pub name: String,
    /// What it does, in terms that fit any agent.
    pub kind: CallKind,
    /// A shell command as the model wrote it, without the CLI's wrapper.
    pub command: Option<String>,
    /// Where that runs, if the agent says.
    pub folder: Option<PathBuf>,
    /// The files that it reads or changes.
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    /// The arguments in the tool's own shape, unless it is a command or an edit.
    pub input: Option<Value>,
}

/// What a call does: the kinds of the Agent Client Protocol, and two more.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallKind {
    /// Reads a file.
    Read,
    /// Creates or changes files.
    Edit,
    /// Removes files.
    Delete,
    /// Moves or renames files.
    Move,
    /// Searches files, or the web.
    Search,
    /// Runs a shell command.
    Execute,
    /// Plans, or summarises its context.
    Think,
    /// Fetches a page.
    Fetch,
    /// Enters or leaves plan mode.
    SwitchMode,
    /// Starts another agent, whose lines have this call as their `parent`.
    Subagent,
    /// A hook, which the CLI runs and the model does not call.
    Hook,
    /// Any other, such as an MCP server's tool or the host's.
    #[default]
    #[serde(other)]
    Other,
}

/// Part of what a call printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolOutput {
    /// The call's id.
    pub id: String,
    /// The new output.
    pub output: String,
}

/// A call, as it ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolFinished {
    /// The call's id.
    pub id: String,
    /// How it ended.
    pub status: CallStatus,
    /// All of its output that the agent kept, with what came in earlier lines.
    #[serde(default)]
    pub output: String,
    /// A command's exit status, if it has one and the agent says.
    pub exit_code: Option<i32>,
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallStatus {
    /// It did its work.
    Ok,
    /// It gave an error, or a status other than 0.
    Failed,
    /// It was refused, and never ran.
    Denied,
    /// It was stopped, or was still running when its worker was.
    Interrupted,
}

/// A checklist, or a proposal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Plan {
    /// The whole checklist. A proposal has none.
    pub steps: Vec<Step>,
    /// A proposal in Markdown, or a note on the checklist.
    pub text: Option<String>,
}

/// One entry of a checklist.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// What is to be done.
    pub text: String,
    /// How far it is.
    pub status: StepStatus,
}

/// How far a step is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// Being worked on.
    InProgress,
    /// Done.
    Completed,
    /// Not begun.
    #[serde(other)]
    Pending,
}

/// What a request got.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answered {
    /// The request's id.
    pub id: String,
    /// `None` if the request was withdrawn, or its attempt ended first.
    pub answer: Option<Answer>,
}

/// Tokens, cost and context.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageReport {
    /// What was consumed since the last report. In JSON its fields stand beside these.
    #[serde(flatten)]
    pub usage: Usage,
    /// How many tokens the main agent's context now holds.
    pub context_tokens: Option<u64>,
    /// How many it can hold.
    pub context_window: Option<u64>,
}

/// The account's rate limits, as far as they are known.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Each limit.
    pub windows: Vec<LimitWindow>,
}

/// One rate limit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LimitWindow {
    /// The provider's name for it.
    pub name: String,
    /// How much of it is used, from 0 to 100.
    pub used_percent: Option<f64>,
    /// How long it is.
    pub minutes: Option<u64>,
    /// When it starts again.
    #[serde(with = "rfc3339::optional")]
    pub resets_at: Option<SystemTime>,
}

/// The supervisor's verdict on the worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StateChange {
    /// The new state.
    pub state: State,
}

/// A step towards recovery.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recovery {
    /// What is being done.
    pub step: RecoveryStep,
    /// What went wrong, where that has a name.
    pub failure: Option<Failure>,
    /// The pause before it.
    #[serde(default, rename = "after_ms", with = "millis::optional")]
    pub after: Option<Duration>,
    /// The agent that takes over.
    pub agent: Option<String>,
    /// The tool that is being stopped, and why. In JSON the key is present only then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Box<Diagnosis>>,
}

/// What is done to recover.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecoveryStep {
    /// The agent sends its request to the provider again.
    ProviderRetry,
    /// seats tells the worker to carry on, or that it is repeating itself.
    Nudge,
    /// seats starts another attempt.
    Retry,
    /// The fallback takes over.
    HandOff,
    /// seats stops a stalled command.
    StopTool,
    /// The run waits for its account, with no worker.
    Wait,
    /// A step from a later release.
    #[serde(other)]
    Other,
}

/// A warning, and its reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warned {
    /// The word in the record.
    pub warning: Warning,
    /// What happened, for a person to read.
    pub detail: String,
}

/// A line of the agent's own protocol. Its shape is the CLI's, and changes with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Raw {
    /// The line, without its ending.
    pub text: String,
    /// Whether seats sent it, and not the agent.
    #[serde(default)]
    pub is_input: bool,
}

impl feed::Item for Line {
    fn size(&self) -> usize {
        text::json_size(&self.item)
    }

    fn missed(count: u64) -> Self {
        let (at, run_id) = (SystemTime::now(), String::new());
        Self { v: VERSION, seq: 0, at, run_id, attempt: 0, item: Item::Missed { count } }
    }
}
