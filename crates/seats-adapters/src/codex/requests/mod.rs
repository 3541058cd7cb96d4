//! The requests that app-server makes, and the answers that it takes.

mod approvals;
mod questions;

use seats_core::{Answer, Approval, Decision, Event, Request};
use serde_json::{Value, json};

pub(super) use self::questions::{asked_in_passing, replies_as_message};
use super::calls::Calls;
use super::meanings::{self, ServerRequest};
use super::wire::Asked;
use crate::bounded::push_bounded;
use crate::codec::Output;

pub(super) const METHOD_NOT_FOUND: i64 = -32601;

/// Past this many, the oldest request is forgotten; the supervisor has long since denied it.
const MOST_OPEN: usize = 4096;

#[derive(Default)]
pub(super) struct Requests(Vec<Open>);

/// A request that waits for the host.
pub(super) struct Open {
    /// Its JSON-RPC id as codex wrote it, or one of ours for what codex does not wait on.
    pub(super) id: String,
    pub(super) kind: Kind,
    pub(super) thread_id: Option<String>,
    pub(super) call: Option<String>,
}

/// What is asked, which decides the shape of its answer.
pub(super) enum Kind {
    Decision,
    Permissions(Value),
    Elicitation,
    /// It holds each question's id.
    Questions(Vec<String>),
    HostTool,
    /// The model works on meanwhile, and takes the replies as a message. It holds each question.
    AsyncQuestions(Vec<String>),
    /// It holds the plan, which ended its turn.
    Plan(String),
}

impl Requests {
    pub(super) fn ask(
        &mut self,
        id: &str,
        method: &str,
        params: &str,
        calls: &Calls,
        out: &mut Output,
    ) {
        let meaning = meanings::server_request(method);
        let read = |meaning| {
            let asked: Asked<'_> = serde_json::from_str(params).ok()?;
            let thread_id = asked.thread_id.clone();
            let (event, kind, call) = match meaning {
                ServerRequest::HostTool => {
                    let input = serde_json::from_str(asked.arguments?.get()).ok()?;
                    let event = Event::HostToolCalled { id: id.into(), name: asked.tool?, input };
                    (event, Kind::HostTool, asked.call_id)
                }
                _ => {
                    let (approval, kind) = approvals::read(id, meaning, asked, calls)?;
                    let call = approval.call.clone();
                    (Event::ApprovalRequested(approval), kind, call)
                }
            };
            Some((event, Open { id: id.to_owned(), kind, thread_id, call }))
        };
        if let Some((event, open)) = meaning.and_then(read) {
            self.remember(open);
            return out.emit(event);
        }
        if meaning != Some(ServerRequest::NotOffered) {
            out.unknown(method, params);
        }
        if meaning.is_some() {
            let description = format!("a `{method}` request, which seats cannot answer");
            out.emit(Event::Denied(Request::Other { description }));
        }
        refuse(id, out);
    }

    /// Asks the host something that codex does not wait on.
    pub(super) fn raise(&mut self, approval: Approval, kind: Kind, out: &mut Output) {
        self.remember(Open { id: approval.id.clone(), kind, thread_id: None, call: None });
        out.emit(Event::ApprovalRequested(approval));
    }

    /// Whether something that was [raised](Self::raise) has yet to be answered.
    pub(super) fn await_the_host(&self) -> bool {
        self.0.iter().any(Open::is_raised_by_seats)
    }

    pub(super) fn take(&mut self, id: &str) -> Option<Open> {
        self.0.extract_if(.., |open| open.id == id).next()
    }

    pub(super) fn withdraw(
        &mut self,
        which: impl Fn(&Open) -> bool,
        out: &mut Output,
    ) -> Vec<Open> {
        let withdrawn: Vec<_> = self.0.extract_if(.., |open| which(open)).collect();
        withdrawn
            .iter()
            .for_each(|open| out.emit(Event::ApprovalWithdrawn { id: open.id.clone() }));
        withdrawn
    }

    fn remember(&mut self, open: Open) {
        push_bounded(&mut self.0, MOST_OPEN, open);
    }
}

impl Open {
    pub(super) fn is_raised_by_seats(&self) -> bool {
        matches!(self.kind, Kind::AsyncQuestions(_) | Kind::Plan(_))
    }

    pub(super) fn awaits_result_of(&self, call: &str) -> bool {
        matches!(self.kind, Kind::HostTool) && self.call.as_deref() == Some(call)
    }

    /// Gives codex the answer, if it waits for one.
    pub(super) fn answer(&self, answer: &Answer, out: &mut Output) {
        let is_allowed = answer.decision() == Decision::Allow;
        let verb = if is_allowed { "accept" } else { "decline" };
        let result = match (&self.kind, answer) {
            (Kind::Decision, _) => json!({"decision": verb}),
            (Kind::Permissions(asked), _) => {
                let granted = if is_allowed { asked.clone() } else { json!({}) };
                json!({"permissions": granted, "scope": "turn"})
            }
            (Kind::Elicitation, Answer::Form { values }) => {
                json!({"action": "accept", "content": values})
            }
            (Kind::Elicitation, _) => {
                json!({"action": verb, "content": is_allowed.then(|| json!({}))})
            }
            (Kind::Questions(ids), _) => questions::replies(ids, answer),
            (Kind::HostTool, _) => return self.return_result(Err("it was stopped".into()), out),
            (Kind::AsyncQuestions(_) | Kind::Plan(_), _) => return,
        };
        self.respond(&result, out);
    }

    pub(super) fn return_result(&self, result: Result<String, String>, out: &mut Output) {
        let success = result.is_ok();
        let (Ok(text) | Err(text)) = result;
        let content = [json!({"type": "inputText", "text": text})];
        self.respond(&json!({"contentItems": content, "success": success}), out);
    }

    fn respond(&self, result: &Value, out: &mut Output) {
        out.send_line(format_args!(r#"{{"id":{},"result":{result}}}"#, self.id));
    }
}

/// Answers with an error, so that codex does not wait.
pub(super) fn refuse(id: &str, out: &mut Output) {
    let error = json!({"code": METHOD_NOT_FOUND, "message": "this client cannot answer that"});
    out.send_line(format_args!(r#"{{"id":{id},"error":{error}}}"#));
}
