//! The tool calls that are running, and which of them the worker waits for.

use std::time::Duration;

use super::call_text::CallText;
use super::clock::StallClock;
use super::fingerprint::{digest, digest_without_noise};
use super::loops::{Finished, Loops};
use crate::contract::adapter::RunningCall;
use crate::contract::event::{ToolCall, ToolKind};
use crate::contract::observation::Wait;
use crate::support::text::one_line;

/// Past this many, the oldest call is forgotten.
pub(super) const MOST_CALLS: usize = 256;
const NAME_CHARS: usize = 100;

/// A call that takes this long is polling something, however often it is repeated.
const POLLING_CALL: Duration = Duration::from_secs(5);

/// Keeps a wild stated time from overflowing a deadline.
const LONGEST_STATED_TIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Debug, Default)]
pub(super) struct Tools {
    running: Vec<Call>,
    started: u64,
    /// Finished calls wait here for those beside them, so that the order of finishing is moot. Each
    /// has its serial number and its subagent.
    finished: Vec<(u64, Option<u64>, Finished)>,
    pub(super) loops: Loops,
    commands: u64,
    failed_commands: u64,
}

#[derive(Debug)]
struct Call {
    id: u64,
    serial: u64,
    kind: ToolKind,
    name: String,
    text: CallText,
    input: u64,
    subagent: Option<u64>,
    batch: u64,
    awaited: bool,
    has_failed: bool,
    /// The end of the time for which it said that it would be silent.
    silent_until: Duration,
    started_at: Duration,
    active_at: Duration,
    /// When the worker last stopped waiting for it. Its window is paused from then on.
    paused_at: Duration,
    /// On the real clock, which is the one that processes are stamped with.
    really_started_at: Duration,
    really_yielded_at: Option<Duration>,
}

impl Call {
    /// A subagent's tools are calls of their own, and compaction has no process.
    fn is_leaf(&self) -> bool {
        matches!(self.kind, ToolKind::Command | ToolKind::Other)
    }
}

impl Tools {
    pub(super) fn start(&mut self, call: &ToolCall, clock: &StallClock) {
        let id = digest(&call.id);
        self.running.retain(|running| running.id != id);
        if self.running.len() == MOST_CALLS {
            self.running.remove(0);
        }
        self.started += 1;
        self.commands += u64::from(call.kind == ToolKind::Command);
        let subagent = call.subagent.as_ref().map(digest);
        // Where the worker does not say, calls that run side by side were made together.
        let batch = match (&call.batch, self.awaited_leaf_of(subagent)) {
            (Some(batch), _) => digest(batch),
            (None, Some(other)) => other.batch,
            (None, None) => self.started,
        };
        self.running.push(Call {
            id,
            serial: self.started,
            kind: call.kind,
            name: short_name(call),
            text: CallText::of(call),
            input: digest((&call.name, call.comparable_input.as_ref().unwrap_or(&call.input))),
            subagent,
            batch,
            awaited: true,
            has_failed: false,
            silent_until: clock.now + call.stated_time.unwrap_or_default().min(LONGEST_STATED_TIME),
            started_at: clock.now,
            active_at: clock.now,
            paused_at: clock.now,
            really_started_at: clock.real,
            really_yielded_at: None,
        });
    }

    /// Notes output, and says whether the worker is waiting for that call.
    pub(super) fn output(&mut self, id: &str, text: &str, now: Duration) -> bool {
        self.find(id).is_some_and(|call| {
            call.text.add_output(text);
            call.active_at = now;
            call.awaited
        })
    }

    pub(super) fn add_to_newest_output(&mut self, text: &str) {
        if let Some(call) = self.running.last_mut() {
            call.text.add_output(text);
        }
    }

    /// The awaited calls' windows start no sooner than this.
    pub(super) fn allow_silence_until(&mut self, time: Duration) {
        for call in self.running.iter_mut().filter(|call| call.awaited) {
            call.silent_until = call.silent_until.max(time);
        }
    }

    /// Says whether the worker had been waiting for that call.
    pub(super) fn stop_awaiting(&mut self, id: &str, clock: &StallClock) -> bool {
        self.find(id).is_some_and(|call| {
            call.really_yielded_at.get_or_insert(clock.real);
            if call.awaited {
                call.paused_at = clock.now;
            }
            std::mem::take(&mut call.awaited)
        })
    }

    pub(super) fn await_again(&mut self, id: &str, now: Duration) {
        if let Some(call) = self.find(id).filter(|call| !call.awaited) {
            call.active_at += now - call.paused_at.max(call.active_at);
            call.awaited = true;
        }
    }

    pub(super) fn restart_windows(&mut self, now: Duration, also_of_yielded: bool) {
        for call in self.running.iter_mut().filter(|call| call.awaited || also_of_yielded) {
            call.active_at = now;
        }
    }

    /// Leaves out a pause that has just ended.
    pub(super) fn postpone(&mut self, pause: Duration, now: Duration) {
        for call in self.running.iter_mut().filter(|call| call.awaited) {
            call.active_at = (call.active_at + pause).min(now);
        }
    }

    pub(super) fn fail(&mut self, id: &str) {
        if let Some(call) = self.find(id) {
            call.has_failed = true;
        }
    }

    /// Says whether the worker was waiting for that call.
    pub(super) fn finish(&mut self, id: &str, output: &str, now: Duration) -> bool {
        let id = digest(id);
        let Some(index) = self.running.iter().position(|call| call.id == id) else { return false };
        let call = self.running.remove(index);
        self.failed_commands += u64::from(call.kind == ToolKind::Command && call.has_failed);
        if call.kind != ToolKind::Compaction {
            self.remember(&call, output, now);
        }
        call.awaited
    }

    /// Adds a finished call to its agent's history, unless that agent is polling.
    fn remember(&mut self, call: &Call, output: &str, now: Duration) {
        let Call { serial, subagent, batch, input, .. } = *call;
        let has_background = self.running.iter().any(|call| !call.awaited);
        if has_background || now - call.started_at >= POLLING_CALL {
            self.finished.retain(|(_, agent, _)| *agent != subagent);
            return self.loops.forget(subagent);
        }
        let result = if call.has_failed { digest_without_noise(output) } else { digest(output) };
        let input_and_result = digest((input, result));
        self.finished.push((serial, subagent, Finished { batch, input, input_and_result }));

        if self.finished.len() >= MOST_CALLS || self.awaited_leaf_of(subagent).is_none() {
            self.finished.sort_unstable_by_key(|(serial, ..)| *serial);
            let own = self.finished.extract_if(.., |(_, agent, _)| *agent == subagent);
            own.for_each(|(.., call)| self.loops.push(subagent, call));
        }
    }

    pub(super) fn forget_history(&mut self) {
        self.finished.clear();
        self.loops = Loops::default();
    }

    /// How many shell commands there were, if there were any and all of them failed.
    pub(super) fn commands_if_all_failed(&self) -> Option<u64> {
        (self.commands > 0 && self.failed_commands == self.commands).then_some(self.commands)
    }

    /// The latest time until which an awaited call said that it would be silent.
    pub(super) fn silent_until(&self) -> Duration {
        self.awaited().map(|call| call.silent_until).max().unwrap_or_default()
    }

    /// When a call that the worker waits for last showed life; `None` if it waits for none.
    pub(super) fn active_at(&self) -> Option<Duration> {
        self.awaited().map(|call| call.active_at).max()
    }

    pub(super) fn awaits_subagent(&self) -> bool {
        self.awaited().any(|call| call.kind == ToolKind::Subagent)
    }

    /// Whether this wait is for a subagent or compaction, and so for a model.
    pub(super) fn has_model_call(&self, wait: Wait) -> bool {
        self.behind(wait).any(|call| !call.is_leaf())
    }

    pub(super) fn count(&self) -> usize {
        self.running.len()
    }

    pub(super) fn are_all_commands(&self) -> bool {
        !self.running.is_empty() && self.running.iter().all(|call| call.kind == ToolKind::Command)
    }

    /// The name and text of the call that a process with this command line is likeliest to be. With
    /// nothing to go by, it is the newest.
    pub(super) fn likeliest(&self, wait: Wait, command_line: &str) -> Option<(&String, &CallText)> {
        let calls = self.behind(wait).map(|call| (call.text.likeness_to(command_line), call));
        calls.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, call)| (&call.name, &call.text))
    }

    pub(super) fn to_probe(
        &self,
        wait: Wait,
        clock: &StallClock,
    ) -> impl Iterator<Item = RunningCall> {
        self.behind(wait).filter(|call| call.is_leaf()).map(|call| RunningCall {
            kind: call.kind,
            started_ago: clock.real - call.really_started_at,
            yielded_ago: call.really_yielded_at.map(|at| clock.real - at),
            is_background: !call.awaited,
        })
    }

    /// The newest call that the worker waits for, as a message would name it.
    pub(super) fn describe_awaited(&self) -> Option<String> {
        self.awaited().last().map(|call| match call.kind {
            ToolKind::Subagent => format!("the subagent `{}`", call.name),
            ToolKind::Compaction => "compaction".to_owned(),
            ToolKind::Command | ToolKind::Hook | ToolKind::Other => {
                format!("the tool `{}`", call.name)
            }
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.running.iter().map(|call| &call.name)
    }

    /// The calls that this wait is for.
    fn behind(&self, wait: Wait) -> impl Iterator<Item = &Call> {
        let is_for =
            move |call: &&Call| wait == Wait::Background || wait == Wait::Tool && call.awaited;
        self.running.iter().filter(is_for)
    }

    fn awaited(&self) -> impl Iterator<Item = &Call> {
        self.running.iter().filter(|call| call.awaited)
    }

    fn awaited_leaf_of(&self, subagent: Option<u64>) -> Option<&Call> {
        self.awaited().find(|call| call.subagent == subagent && call.is_leaf())
    }

    fn find(&mut self, id: &str) -> Option<&mut Call> {
        let id = digest(id);
        self.running.iter_mut().find(|call| call.id == id)
    }
}

pub(super) fn short_name(call: &ToolCall) -> String {
    one_line(&call.name, NAME_CHARS)
}
