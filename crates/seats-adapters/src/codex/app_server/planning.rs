//! Plan mode, in which a turn ends with a plan for the host to accept.

use seats_core::{Answer, Approval, Decision, Inquiry, Request, Task};

use super::AppServer;
use super::handshake::CLIENT;
use crate::codec::Output;
use crate::codex::requests::Kind;
use crate::codex::wire::Opened;

const CARRY_OUT: &str = "The plan is accepted. Carry it out.";

#[derive(Default)]
pub(super) struct Planning {
    is_wanted: bool,
    /// The thread keeps its mode, even through a resume. `None` leaves that as it is.
    mode: Option<Mode>,
    proposals: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plan,
    Default,
}

impl Planning {
    pub(super) fn new(task: &Task) -> Self {
        // codex does not say which mode a fork inherits.
        let mode = task.forks().then_some(Mode::Default);
        let mut planning = Self { is_wanted: task.plans_first(), mode, proposals: 0 };
        planning.next_task();
        planning
    }

    pub(super) fn next_task(&mut self) {
        if self.is_wanted {
            self.mode = Some(Mode::Plan);
        }
    }

    pub(super) fn thread_opened(&mut self, opened: &Opened, is_retry: bool) {
        match opened.collaboration_mode.as_ref().map(|mode| mode.mode.as_str()) {
            // The attempt that was cut short had its plan accepted.
            Some("default") if self.is_wanted && is_retry => self.mode = Some(Mode::Default),
            // An earlier run's plan was never accepted. A person's own choice of mode stands.
            Some("plan") if opened.thread.originator.as_deref() == Some(CLIENT) => {
                self.mode.get_or_insert(Mode::Default);
            }
            _ => {}
        }
    }

    pub(super) fn is_drafting(&self) -> bool {
        self.mode == Some(Mode::Plan)
    }

    /// The mode that the next turn must ask for.
    pub(super) fn mode(&self) -> Option<&'static str> {
        self.mode.map(|mode| if mode == Mode::Plan { "plan" } else { "default" })
    }
}

impl AppServer {
    /// Puts the turn's plan to the host, and says whether there was one.
    pub(super) fn propose_plan(&mut self, out: &mut Output) -> bool {
        let plan = self.planning.is_drafting().then(|| self.reply.take_plan()).flatten();
        let Some(text) = plan.map(|plan| plan.trim().to_owned()) else { return false };
        self.planning.proposals += 1;
        let request = Request::Other { description: "carry out the plan".to_owned() };
        let approval = Approval::new(format!("plan-{}", self.planning.proposals), request)
            .with_inquiry(Inquiry::Plan { text: text.clone() });
        self.requests.raise(approval, Kind::Plan(text), out);
        true
    }

    pub(super) fn plan_answered(&mut self, plan: &str, answer: &Answer, out: &mut Output) {
        match answer {
            Answer::Deny { reason: Some(reason) } => {
                self.pass_on(&format!("The plan is not accepted. Revise it: {reason}"), out);
            }
            _ if answer.decision() == Decision::Allow => {
                self.planning.mode = Some(Mode::Default);
                self.pass_on(CARRY_OUT, out);
            }
            _ => self.reply.replace_with(plan),
        }
    }
}
