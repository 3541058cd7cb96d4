//! What claude's own tools are, and what their inputs and results say.

use std::path::PathBuf;
use std::time::SystemTime;

use seats_core::{Request, ToolCall, ToolKind};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::json;
use crate::provider::from_unix;

/// How a call's result begins if a mode, a rule or auto mode's review refused it.
const DENIALS: [&str; 2] = ["Permission to use ", "Permission for this action "];

/// A tool's result.
#[derive(Default)]
pub(super) struct Returned<'a> {
    pub(super) output: String,
    /// Whether the output is the JSON of content blocks, and not text that may look like it.
    pub(super) is_blocks: bool,
    pub(super) is_error: bool,
    pub(super) details: Option<&'a RawValue>,
    /// What newer versions say of how the call came to run, or not to.
    pub(super) meta: Option<&'a RawValue>,
}

impl Returned<'_> {
    /// The result with this `content`, and nothing else known.
    pub(super) fn of(content: Option<&RawValue>) -> Self {
        let is_blocks = content.is_some_and(|content| content.get().starts_with('['));
        Self { output: json::text(content), is_blocks, ..Self::default() }
    }

    pub(super) fn is_denial(&self) -> bool {
        let why_not =
            self.meta.and_then(|meta| json::find_string(meta.get(), "non_execution_kind"));
        let is_refusal = |kind: String| kind == "permission-rule" || kind.starts_with("automode");
        self.is_error
            && (why_not.is_some_and(is_refusal)
                || DENIALS.iter().any(|words| self.output.starts_with(words)))
    }
}

#[derive(Default, Deserialize)]
struct Input {
    command: Option<String>,
    #[serde(alias = "notebook_path")]
    file_path: Option<PathBuf>,
}

/// The structured twin of a tool's result. Each tool has fields of its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    background_task_id: Option<String>,
    agent_id: Option<String>,
    /// A subagent says the one, and a forked skill the other.
    #[serde(alias = "background")]
    is_async: bool,
    task_id: Option<String>,
    id: Option<String>,
    #[serde(alias = "nextFireAt")]
    scheduled_for: Option<f64>,
    recurring: bool,
    durable: bool,
    stopped: bool,
    answers: Option<Map<String, Value>>,
}

/// What a call that has returned leaves behind.
pub(super) enum Sequel {
    /// It runs on as this background task.
    Task(String),
    Schedule(Schedule),
    /// It cancelled the schedule that has this [`Schedule::job`].
    Unschedule(Option<String>),
    Unanswered,
}

/// A prompt that claude will give itself later.
pub(super) struct Schedule {
    /// A cron job's id. A wake-up has none, and replaces the one before.
    pub(super) job: Option<String>,
    pub(super) due: Option<SystemTime>,
    pub(super) is_recurring: bool,
    /// It is saved for later sessions.
    pub(super) is_durable: bool,
}

pub(super) fn call(id: String, name: String, input: String) -> ToolCall {
    // In other tools, a field of the same name may be the very thing that is worked on.
    let (kind, caption) = match name.as_str() {
        "Bash" | "PowerShell" => (ToolKind::Command, Some("description")),
        "Agent" | "Task" | "Workflow" => (ToolKind::Subagent, Some("description")),
        "Monitor" => (ToolKind::Other, Some("description")),
        "SendMessage" => (ToolKind::Other, Some("summary")),
        _ => (ToolKind::Other, None),
    };
    let mut call = ToolCall::new(id, kind, name);
    call.comparable_input = caption.and_then(|caption| json::without(&input, &[caption]));
    call.with_input(input)
}

/// What a call of this tool amounts to, for a grant.
pub(super) fn request(name: String, input: &str) -> Request {
    let Input { command, file_path } = serde_json::from_str(input).unwrap_or_default();
    match (name.as_str(), command, file_path) {
        ("Bash" | "Monitor", Some(line), _) => Request::Command { line, cwd: None },
        ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", _, Some(path)) => {
            Request::Write { paths: vec![path] }
        }
        // A rule for the tool must not allow a command or a write that could not be read.
        ("Bash" | "PowerShell" | "Write" | "Edit" | "MultiEdit" | "NotebookEdit", ..) => {
            Request::Other { description: format!("{name} {input}") }
        }
        _ => Request::Tool { name, input: input.to_owned() },
    }
}

pub(super) fn sequel(name: &str, is_error: bool, details: Option<&RawValue>) -> Option<Sequel> {
    if is_error {
        return (name == "AskUserQuestion").then_some(Sequel::Unanswered);
    }
    let read = || serde_json::from_str::<Details>(details?.get()).ok();
    match name {
        "Bash" | "PowerShell" => read()?.background_task_id.map(Sequel::Task),
        "Agent" | "Task" | "Skill" => read().filter(|it| it.is_async)?.agent_id.map(Sequel::Task),
        "Monitor" | "Workflow" => read()?.task_id.map(Sequel::Task),
        "AskUserQuestion" => read()?.answers.filter(Map::is_empty).map(|_| Sequel::Unanswered),
        "CronDelete" => Some(Sequel::Unschedule(Some(read()?.id?))),
        "CronCreate" => read().filter(|it| it.id.is_some()).map(schedule),
        "ScheduleWakeup" => read().map(|it| match it.scheduled_for {
            Some(time) if time > 0.0 && !it.stopped => schedule(it),
            _ => Sequel::Unschedule(None),
        }),
        _ => None,
    }
}

fn schedule(details: Details) -> Sequel {
    Sequel::Schedule(Schedule {
        job: details.id,
        due: details.scheduled_for.and_then(|millis| from_unix((millis / 1000.0) as u64)),
        is_recurring: details.recurring,
        is_durable: details.durable,
    })
}
