//! codex's subagents, each of which is another thread on the same connection.
//!
//! The parent's waits for them time out and are made again, so all of those are one call, which
//! lasts for as long as any subagent is at work.

use seats_core::{Event, ToolCall, ToolKind};

use super::calls::{Calls, MOST_CALLS};
use super::wire::Tokens;
use crate::codec::Output;

const CALL_ID: &str = "subagents";

/// What is followed separately for each agent.
#[derive(Default)]
pub(super) struct Agent {
    pub(super) calls: Calls,
    pub(super) total: Tokens,
}

struct Subagent {
    thread_id: String,
    is_working: bool,
    /// Its turn, while that runs.
    turn_id: Option<String>,
    agent: Agent,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Wait {
    #[default]
    None,
    Underway,
    Paused,
}

#[derive(Default)]
pub(super) struct Subagents {
    all: Vec<Subagent>,
    wait: Wait,
    finished_turns: u64,
}

impl Subagents {
    /// A subagent is at work from its first mention, which may come before its turn starts.
    pub(super) fn get_or_add(&mut self, thread_id: &str) -> &mut Agent {
        &mut self.entry(thread_id).agent
    }

    pub(super) fn agents(&mut self) -> impl Iterator<Item = &mut Agent> {
        self.all.iter_mut().map(|subagent| &mut subagent.agent)
    }

    pub(super) fn ids(&self) -> Vec<String> {
        self.all.iter().map(|subagent| subagent.thread_id.clone()).collect()
    }

    /// The thread and the turn of each that has one running.
    pub(super) fn turns(&self) -> impl Iterator<Item = (String, String)> {
        self.all.iter().filter_map(|it| Some((it.thread_id.clone(), it.turn_id.clone()?)))
    }

    pub(super) fn are_working(&self) -> bool {
        self.all.iter().any(|subagent| subagent.is_working)
    }

    pub(super) fn is_working(&self, thread_id: &str) -> bool {
        self.all.iter().any(|subagent| subagent.is_working && subagent.thread_id == thread_id)
    }

    pub(super) fn turn_started(
        &mut self,
        thread_id: &str,
        turn_id: Option<String>,
        out: &mut Output,
    ) {
        let subagent = self.entry(thread_id);
        (subagent.is_working, subagent.turn_id) = (true, turn_id);
        self.showed_life(out);
    }

    pub(super) fn turn_completed(&mut self, thread_id: &str, out: &mut Output) {
        let subagent = self.entry(thread_id);
        (subagent.is_working, subagent.turn_id) = (false, None);
        subagent.agent.calls.leave_running(out);
        self.finished_turns += 1;
        self.showed_life(out);
        if self.wait == Wait::Paused {
            self.stop_waiting(out);
        }
    }

    pub(super) fn showed_life(&self, out: &mut Output) {
        if self.wait != Wait::None {
            out.emit(Event::ToolOutput { id: CALL_ID.into(), text: String::new() });
        }
    }

    pub(super) fn start_waiting(&mut self, out: &mut Output) {
        out.emit(match std::mem::replace(&mut self.wait, Wait::Underway) {
            Wait::None => {
                let mut call = ToolCall::new(CALL_ID, ToolKind::Subagent, "agent");
                call.comparable_input = Some(self.finished_turns.to_string());
                Event::ToolStarted(call)
            }
            Wait::Underway | Wait::Paused => Event::ToolPolled { id: CALL_ID.into() },
        });
    }

    /// Waits for those at work, if any, unless that wait is already under way.
    pub(super) fn keep_waiting(&mut self, out: &mut Output) {
        if self.are_working() && self.wait != Wait::Underway {
            self.start_waiting(out);
        }
    }

    pub(super) fn stop_waiting(&mut self, out: &mut Output) {
        match (self.wait, self.are_working()) {
            (Wait::None, _) | (Wait::Paused, true) => {}
            (Wait::Underway, true) => {
                self.wait = Wait::Paused;
                out.emit(Event::ToolYielded { id: CALL_ID.into() });
            }
            (_, false) => {
                self.wait = Wait::None;
                // Waits look like a loop only if no subagent finishes between them.
                let output = format!("{} turns finished", self.finished_turns);
                out.emit(Event::ToolFinished { id: CALL_ID.into(), output });
            }
        }
    }

    fn entry(&mut self, thread_id: &str) -> &mut Subagent {
        let known = self.all.iter().position(|subagent| subagent.thread_id == thread_id);
        let index = known.unwrap_or_else(|| {
            if self.all.len() == MOST_CALLS {
                let idle = self.all.iter().position(|subagent| !subagent.is_working);
                self.all.remove(idle.unwrap_or(0));
            }
            let agent = Agent { calls: Calls::of_subagent(thread_id), ..Agent::default() };
            self.all.push(Subagent {
                thread_id: thread_id.to_owned(),
                is_working: true,
                turn_id: None,
                agent,
            });
            self.all.len() - 1
        });
        &mut self.all[index]
    }
}
