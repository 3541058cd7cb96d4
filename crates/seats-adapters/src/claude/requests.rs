//! What claude asks of its host, and what it refuses without asking.

use seats_core::{Approval, Decision, Event, Request, Warning};
use serde_json::{Value, json};

use super::calls::Calls;
use super::meanings::{self, RequestType};
use super::tools;
use super::wire::{ControlRequest, Denial, System};
use crate::codec::Output;

/// Past this many, the oldest is forgotten.
const MOST_OPEN: usize = 256;

#[derive(Default)]
pub(super) struct Requests {
    /// The id and the input of each open approval.
    asked: Vec<(String, String)>,
    /// The id and the tool of each denied call that was never shown. The result has its input.
    denied_unseen: Vec<(String, String)>,
}

impl Requests {
    pub(super) fn ask(&mut self, request: ControlRequest<'_>, line: &str, out: &mut Output) {
        let (id, question) = (request.request_id, request.request.unwrap_or_default());
        let meaning = meanings::request_type(&question.subtype);
        match meaning {
            Some(RequestType::Approval) => {
                let input = question.input.map_or("", |input| input.get());
                let request = tools::request(question.tool_name.unwrap_or_default(), input);
                remember(&mut self.asked, (id.clone(), input.to_owned()));
                let needs_a_person = question.requires_user_interaction == Some(true);
                let approval = Approval::new(id, request).needing_a_person(needs_a_person);
                out.emit(Event::ApprovalRequested(approval));
            }
            Some(RequestType::Question) => {
                let server = question.mcp_server_name.unwrap_or_default();
                let detail = format!("the MCP server `{server}` asked the user a question");
                out.warn(Warning::QuestionUnanswered, &detail);
                succeed(&id, json!({"action": "decline"}), out);
            }
            Some(RequestType::Unsupported) | None => {
                match meaning {
                    Some(_) => out.notice(line),
                    None => out.unknown(&format!("control_request/{}", question.subtype), line),
                }
                respond(json!({"subtype": "error", "request_id": id, "error": "unsupported"}), out);
            }
        }
    }

    pub(super) fn withdraw(&mut self, id: String, out: &mut Output) {
        self.asked.retain(|(asked, _)| *asked != id);
        out.emit(Event::ApprovalWithdrawn { id });
    }

    pub(super) fn answer(&mut self, id: &str, decision: Decision, out: &mut Output) {
        let asked = self.asked.extract_if(.., |(asked, _)| asked == id).last();
        succeed(id, verdict(decision, &asked.map(|(_, input)| input).unwrap_or_default()), out);
    }

    pub(super) fn denied(&mut self, line: System<'_>, calls: &Calls, out: &mut Output) {
        let id = line.tool_use_id.unwrap_or_default();
        match calls.request(&id) {
            Some(request) => out.emit(Event::Denied(request.clone())),
            None => remember(&mut self.denied_unseen, (id, line.tool_name.unwrap_or_default())),
        }
    }

    pub(super) fn turn_ended(&mut self, denials: &[Denial<'_>], out: &mut Output) {
        for (id, name) in self.denied_unseen.drain(..) {
            let denial = denials.iter().find(|denial| denial.tool_use_id.as_ref() == Some(&id));
            out.emit(Event::Denied(match denial.and_then(|denial| denial.tool_input) {
                Some(input) => tools::request(name, input.get()),
                None => Request::Tool { name, input: String::new() },
            }));
        }
    }
}

fn remember(list: &mut Vec<(String, String)>, entry: (String, String)) {
    if list.len() == MOST_OPEN {
        list.remove(0);
    }
    list.push(entry);
}

/// Older versions, and tools that would otherwise ask a person, need the call's input back.
pub(super) fn verdict(decision: Decision, input: &str) -> Value {
    match (decision, serde_json::from_str::<Value>(input)) {
        (Decision::Allow, Ok(input)) => json!({"behavior": "allow", "updatedInput": input}),
        (Decision::Allow, Err(_)) => json!({"behavior": "allow"}),
        _ => json!({"behavior": "deny", "message": "This run is not permitted to do that."}),
    }
}

fn succeed(id: &str, response: Value, out: &mut Output) {
    respond(json!({"subtype": "success", "request_id": id, "response": response}), out);
}

fn respond(response: Value, out: &mut Output) {
    out.send_line(json!({"type": "control_response", "response": response}));
}
