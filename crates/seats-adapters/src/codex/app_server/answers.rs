//! Passes the host's answers on to codex.

use seats_core::transcript::CallStatus;
use seats_core::{Answer, Warning};
use serde_json::json;

use super::{AppServer, RequestPurpose};
use crate::codec::Output;
use crate::codex::literal::without_mentions;
use crate::codex::requests::{Kind, Open, asked_in_passing, replies_as_message};
use crate::codex::wire::Item;
use crate::provider::call_again_with;

impl AppServer {
    pub(super) fn answer(&mut self, id: &str, answer: &Answer, out: &mut Output) {
        let Some(open) = self.requests.take(id) else { return };
        match (&open.kind, explanation(answer)) {
            (Kind::Plan(plan), _) => self.plan_answered(plan, answer, out),
            (Kind::AsyncQuestions(questions), _) => {
                self.pass_on(&replies_as_message(questions, answer), out);
            }
            (Kind::Questions(_) | Kind::HostTool, _) | (_, None) => open.answer(answer, out),
            (_, Some(explanation)) => self.explain_refusal(open, explanation, out),
        }
    }

    /// With no one to answer, the model's question is only warned of.
    pub(super) fn ask_in_passing(&mut self, item: &Item<'_>, is_main: bool, out: &mut Output) {
        if self.has_answerer && is_main && !self.wants_interrupt {
            if let Some((approval, kind)) = asked_in_passing(item) {
                self.requests.raise(approval, kind, out);
            }
        } else if let Some(question) = item.question() {
            out.warn(Warning::QuestionUnanswered, &question);
        }
    }

    /// Sends a message that holds the host's words.
    pub(super) fn pass_on(&mut self, message: &str, out: &mut Output) {
        self.nudge(if self.is_literal { without_mentions(message) } else { message.into() }, out);
    }

    /// A refusal cannot carry words, so they go into the history first. Steering would have a
    /// script's call return before the refusal reached it.
    fn explain_refusal(&mut self, open: Open, explanation: String, out: &mut Output) {
        if let Some(call) = &open.call {
            self.transcript.expect(call, CallStatus::Denied);
        }
        let text = format!("<request_denied>\n{explanation}\n</request_denied>");
        let content = [json!({"type": "input_text", "text": text})];
        let items = [json!({"type": "message", "role": "user", "content": content})];
        let thread_id = open.thread_id.as_ref().or(self.thread_id.as_ref());
        let params = json!({"threadId": thread_id, "items": items});
        self.request("thread/inject_items", params, RequestPurpose::Explain(open, text), out);
    }
}

/// What the model must be told beside a bare refusal.
fn explanation(answer: &Answer) -> Option<String> {
    match answer {
        Answer::Deny { reason: Some(reason) } => {
            Some(format!("The user denied your request, and said: {reason}"))
        }
        Answer::AllowWithInput { input } => Some(call_again_with(input)),
        _ => None,
    }
}
