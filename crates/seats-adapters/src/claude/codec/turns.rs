//! How a turn begins, and how claude is made ready for another.

use seats_core::Image;
use serde_json::json;

use super::replies::{CANCEL_ID, set_option};
use super::{COMMAND_ID, Phase, StreamJson};
use crate::claude::control;
use crate::claude::failure::FailureHints;
use crate::codec::Output;

/// A turn that is being aborted.
#[derive(Default)]
pub(super) struct Cancelling {
    /// How many of its requests claude has yet to answer.
    pub(super) unanswered: usize,
    /// The background tasks that claude was last told to stop.
    stopped: Vec<String>,
}

impl StreamJson {
    /// Nothing here waits for claude, which takes its input in order.
    pub(super) fn begin_turn(&mut self, prompt: &str, images: &[Image], out: &mut Output) {
        (self.phase, self.failure_hints) = (Phase::BeforeInit, FailureHints::default());
        (self.owes_notification, self.was_interrupted, self.is_released) = (false, false, false);
        (self.cancelling, self.command_output, self.structured_output) = (None, None, None);
        self.meter.next_turn();
        self.goal.next_turn();

        // Unlike the flag, this has claude return to the mode that it was in.
        if self.plans_first {
            set_option(json!({"subtype": "set_permission_mode", "mode": "plan"}), out);
        }
        self.command = self.inbox.command_in(prompt).map(str::to_owned);
        self.inbox.send_prompt(prompt, images, out);
        if self.command.is_some() {
            // Some versions print nothing while a command works. Any answer shows that claude is up.
            control::request(COMMAND_ID, json!({"subtype": "mcp_status"}), out);
        }
    }

    /// After a success, lets claude exit or reports it ready, unless it has more to say.
    pub(super) fn release(&mut self, out: &mut Output) {
        let is_done = self.phase == Phase::Finished
            && !self.owes_notification
            && !self.inbox.may_have_waiting()
            && self.ended_commands.is_empty();
        if is_done && !self.stays_warm {
            out.close_input();
        } else if is_done && !self.is_released {
            self.is_released = true;
            out.ready();
        }
    }

    /// An interrupt ends the turn's tools and subagents, but not its background commands. It comes
    /// last, to drop any turn that the end of a task would start.
    pub(super) fn cancel(&mut self, out: &mut Output) {
        self.after_interrupt.clear();
        let cancelling = self.cancelling.get_or_insert_default();
        cancelling.stopped = self.calls.background_tasks().to_vec();
        let stop = |task| json!({"subtype": "stop_task", "task_id": task});
        let interrupt = json!({"subtype": "interrupt", "cancel_queued": true});
        for request in cancelling.stopped.iter().map(stop).chain([interrupt]) {
            control::request_as(CANCEL_ID, request, out);
            cancelling.unanswered += 1;
        }
    }

    /// Reports claude ready, if a cancelled turn has nothing left.
    pub(super) fn follow_cancel(&mut self, out: &mut Output) {
        let Some(Cancelling { unanswered: 0, stopped }) = &self.cancelling else { return };
        let tasks = self.calls.background_tasks();
        if tasks.iter().any(|task| !stopped.contains(task)) {
            return self.cancel(out);
        }
        let is_idle = self.phase != Phase::InTurn && self.inbox.is_settled() && tasks.is_empty();
        if !is_idle || !self.ended_commands.is_empty() {
            return;
        }
        self.own_work.finish_all(out);
        self.requests.withdraw_all(&mut self.calls.items, out);
        self.calls.finish_foreground(out);
        (self.cancelling, self.phase, self.is_released) = (None, Phase::Finished, true);
        if self.calls.has_background_work() {
            // No request calls off a wake-up, which would start the work again.
            out.close_input();
        } else {
            out.ready();
        }
    }
}
