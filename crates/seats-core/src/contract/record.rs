//! The result of a run.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::contract::approval::Request;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::ending::{Containment, Exit};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::Wait;
use crate::contract::usage::Usage;
use crate::contract::warning::Warning;
use crate::support::text::one_line;

const FORMAT_VERSION: u32 = 1;
const MOST_FAILURES: usize = 100;
const MOST_DENIALS: usize = 100;
const DENIAL_CHARS: usize = 500;
const MOST_CHANGED_FILES: usize = 1000;
const LONGEST_PATH_BYTES: usize = 4096;

/// How a run ended. Every run that is awaited gives exactly one.
///
/// Separate fields say why seats stopped the run ([`failure`](Self::failure)), how the process
/// exited, and what it left behind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a run's failure is in its record"]
pub struct Record {
    /// The version of this format.
    pub v: u32,
    /// A UUID that sorts by the time at which the run was made.
    pub run_id: String,
    /// The last attempt's agent.
    pub agent: String,
    /// The ending in a word.
    pub outcome: Outcome,
    /// Why the run did not succeed. `None` if the outcome is ok.
    pub failure: Option<Failure>,
    /// Why each attempt before the last one failed, oldest first. Only the first 100 are kept.
    #[serde(default)]
    pub earlier_failures: Vec<Failure>,
    /// What the outcome would otherwise hide, over all attempts. Each is listed once.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The agent's last message, if the outcome is ok.
    pub reply: Option<String>,
    /// What [`Task::resuming`](crate::Task::resuming) needs to continue with that agent.
    pub conversation_id: Option<String>,
    /// How many workers were started: 0 if the run was refused or cancelled first.
    pub attempts: u32,
    /// How often a worker was nudged, after a stall or for repeating itself.
    #[serde(default)]
    pub nudges: u32,
    /// What the last worker was waiting for, if it failed.
    pub waiting_for: Option<Wait>,
    /// From the start until the last worker was gone.
    #[serde(rename = "duration_ms", with = "millis")]
    pub duration: Duration,
    /// The first 100 requests that were refused.
    pub denied: Vec<String>,
    /// The names of the tools that were still running when the result was taken.
    #[serde(default)]
    pub abandoned: Vec<String>,
    /// This run's own usage over all attempts. It leaves out earlier runs of a resumed
    /// conversation.
    pub usage: Usage,
    /// An agent that reports cost ended before it had priced all its tokens, so more was spent than
    /// [`usage`](Self::usage) says. In JSON the key is present only if it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_is_partial: bool,
    /// The longest time without progress, for each kind of wait.
    #[serde(default, rename = "quiet_ms")]
    pub quiet: QuietGaps,
    /// How the last worker's first process exited.
    pub exit: Option<Exit>,
    /// The weakest containment of any attempt.
    pub containment: Containment,
    /// How many processes are still alive; known only under [`Containment::Tree`].
    pub survivors: Option<u32>,
    /// The run failed or was remote, and its last worker left survivors, or was not seen to stop.
    /// Do not start another worker on the same work. In JSON the key is present only if it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_running: bool,
    /// The model that ran last, as the agent reports it.
    pub model: Option<String>,
    /// The first 1,000 files that the agent's own editing tools changed, over all attempts. What a
    /// shell command changes is not seen.
    #[serde(default)]
    pub changed_files: Vec<PathBuf>,
    /// The reply as a value, if the task has a [schema](crate::Task::with_schema) and the outcome
    /// is ok. In JSON the key is present only then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The worker lives on for its [conversation](crate::Conversation)'s next turn, so there is no
    /// exit and no count of survivors. In JSON the key is present only if it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stays_warm: bool,
    /// Why the worker was quiet, if the run failed as `stuck` or `timeout`. It is taken before the
    /// worker is stopped.
    pub diagnosis: Option<Diagnosis>,
    /// Each tool that [seats stopped](crate::StallPolicy::stop_tools), over all attempts.
    #[serde(default)]
    pub stopped_tools: Vec<Diagnosis>,
}

impl Record {
    /// The record of a run that has no supervisor to write one, as when its host was lost.
    pub fn of_failure(run_id: impl Into<String>, agent: impl Into<String>, why: Failure) -> Self {
        Self { agent: agent.into(), ..Self::begin(run_id.into()) }.with_failure(why)
    }

    /// Replaces the run's result with the failure `why`, for a host that knows better why the run
    /// stopped. The outcome is set to match, and any reply is dropped.
    pub fn with_failure(self, why: Failure) -> Self {
        let duration = self.duration;
        self.settle(Err(why), duration)
    }

    /// The failure's name, unless the outcome is ok.
    pub fn failure_kind(&self) -> Option<FailureKind> {
        self.failure.as_ref().map(Failure::kind)
    }

    /// The reply or the failure, for use with `?`.
    pub fn into_result(self) -> Result<String, Failure> {
        self.failure.map_or_else(|| Ok(self.reply.unwrap_or_default()), Err)
    }

    pub(crate) fn begin(run_id: String) -> Self {
        Self {
            v: FORMAT_VERSION,
            run_id,
            agent: String::new(),
            outcome: Outcome::Failed,
            failure: None,
            earlier_failures: Vec::new(),
            warnings: Vec::new(),
            reply: None,
            conversation_id: None,
            attempts: 0,
            nudges: 0,
            waiting_for: None,
            duration: Duration::ZERO,
            denied: Vec::new(),
            abandoned: Vec::new(),
            usage: Usage::default(),
            cost_is_partial: false,
            quiet: QuietGaps::default(),
            exit: None,
            containment: Containment::None,
            survivors: None,
            may_be_running: false,
            model: None,
            changed_files: Vec::new(),
            output: None,
            stays_warm: false,
            diagnosis: None,
            stopped_tools: Vec::new(),
        }
    }

    pub(crate) fn deny(&mut self, request: &Request) {
        if self.denied.len() < MOST_DENIALS {
            self.denied.push(one_line(&request.to_string(), DENIAL_CHARS));
        }
    }

    pub(crate) fn add_usage(&mut self, usage: Usage) {
        self.usage += usage;
        self.cost_is_partial = usage.leaves_cost_partial(self.cost_is_partial);
    }

    pub(crate) fn note_changed(&mut self, path: &Path) {
        let has_room = self.changed_files.len() < MOST_CHANGED_FILES
            && path.as_os_str().len() <= LONGEST_PATH_BYTES;
        if has_room && !self.changed_files.iter().any(|known| known == path) {
            self.changed_files.push(path.to_owned());
        }
    }

    pub(crate) fn note_earlier(&mut self, failures: impl IntoIterator<Item = Failure>) {
        self.earlier_failures.extend(failures);
        self.earlier_failures.truncate(MOST_FAILURES);
    }

    /// Says whether the warning is new.
    pub(crate) fn warn(&mut self, warning: &Warning) -> bool {
        let is_new = !self.warnings.contains(warning);
        self.warnings.extend(is_new.then(|| warning.clone()));
        is_new
    }

    pub(crate) fn settle(self, result: Result<String, Failure>, duration: Duration) -> Self {
        let (outcome, reply, failure) = match result {
            Ok(reply) => (Outcome::Ok, Some(reply), None),
            Err(why) if why.kind() == FailureKind::Cancelled => {
                (Outcome::Cancelled, None, Some(why))
            }
            Err(why) => (Outcome::Failed, None, Some(why)),
        };
        let output = self.output.filter(|_| failure.is_none());
        let diagnosis = failure
            .as_ref()
            .is_some_and(Failure::needs_diagnosis)
            .then(|| self.diagnosis.unwrap_or_else(Diagnosis::without_a_worker));
        Self { outcome, reply, failure, duration, output, diagnosis, ..self }
    }
}

/// A run's ending in a word. It displays and serialises as `ok` and so on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The agent finished its turn.
    Ok,
    /// The agent did not finish its turn; the failure says why.
    Failed,
    /// The caller cancelled.
    Cancelled,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The longest time without progress for each kind of wait, or `None` if a run never had that wait.
/// The gaps of healthy runs show how short a window can safely be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct QuietGaps {
    /// Until the turn started.
    #[serde(with = "millis::optional")]
    pub startup: Option<Duration>,
    /// Waiting for the model.
    #[serde(with = "millis::optional")]
    pub model: Option<Duration>,
    /// Waiting for a tool, a subagent, compaction or background work.
    #[serde(with = "millis::optional")]
    pub tool: Option<Duration>,
    /// Waiting for an approval.
    #[serde(with = "millis::optional")]
    pub approval: Option<Duration>,
}

impl QuietGaps {
    pub(crate) fn note(&mut self, wait: Wait, gap: Duration) {
        let longest = match wait {
            Wait::Startup => &mut self.startup,
            Wait::Model => &mut self.model,
            Wait::Tool | Wait::Background => &mut self.tool,
            Wait::Approval => &mut self.approval,
            Wait::Exit => return,
        };
        *longest = (*longest).max(Some(gap));
    }
}

/// Durations as whole milliseconds.
pub(crate) mod millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    fn whole(duration: Duration) -> u64 {
        duration.as_millis().try_into().unwrap_or(u64::MAX)
    }

    pub(crate) fn serialize<S: Serializer>(value: &Duration, to: S) -> Result<S::Ok, S::Error> {
        whole(*value).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_millis)
    }

    pub(crate) mod optional {
        use super::{Deserialize, Deserializer, Duration, Serialize, Serializer, whole};

        pub(crate) fn serialize<S: Serializer>(
            value: &Option<Duration>,
            to: S,
        ) -> Result<S::Ok, S::Error> {
            value.map(whole).serialize(to)
        }

        pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
            from: D,
        ) -> Result<Option<Duration>, D::Error> {
            // Other writers of a turn log keep fractions.
            match Option::<f64>::deserialize(from)? {
                Some(..0.0) => Err(serde::de::Error::custom("a duration cannot be negative")),
                millis => Ok(millis.map(|millis| Duration::from_millis(millis.round() as u64))),
            }
        }
    }
}
