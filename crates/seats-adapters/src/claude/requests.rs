//! What claude asks of its host, and what it refuses without asking.

use seats_core::{Answer, Approval, Event, Form, Inquiry, Request, Task};

use super::calls::Calls;
use super::host_tools::HostTools;
use super::items::Items;
use super::meanings::{self, RequestType};
use super::wire::{ControlRequest, Denial, Question, System};
use super::{answers, control, tools};
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::json;

/// Past this many, the oldest is forgotten.
const MOST_OPEN: usize = 256;

#[derive(Default)]
pub(super) struct Requests {
    pub(super) host_tools: HostTools,
    plans_first: bool,
    asked: Vec<(String, Asked)>,
    /// The id and the tool of each denied call that was never shown. The result has its input.
    denied_unseen: Vec<(String, String)>,
}

enum Asked {
    Call { call: Option<String>, input: String },
    Form,
}

impl Requests {
    pub(super) fn new(task: &Task) -> Self {
        let host_tools = HostTools::new(task.tools());
        Self { host_tools, plans_first: task.plans_first(), ..Self::default() }
    }

    pub(super) fn ask(
        &mut self,
        request: ControlRequest<'_>,
        line: &str,
        items: &Items,
        out: &mut Output,
    ) {
        let (id, question) = (request.request_id, request.request.unwrap_or_default());
        match meanings::request_type(&question.subtype) {
            Some(RequestType::Approval) => self.ask_about_call(id, question, items, out),
            Some(RequestType::Question) => self.ask_for_form(id, question, out),
            Some(RequestType::HostTools) => self.host_tools.serve(id, &question, out),
            Some(RequestType::Unsupported) => {
                out.notice(line);
                control::refuse(&id, out);
            }
            None => {
                out.unknown(&format!("control_request/{}", question.subtype), line);
                control::refuse(&id, out);
            }
        }
    }

    pub(super) fn withdraw(&mut self, id: String, out: &mut Output) {
        self.asked.retain(|(asked, _)| *asked != id);
        self.host_tools.forget(&id);
        out.emit(Event::ApprovalWithdrawn { id });
    }

    /// Refuses whatever an aborted turn has left open.
    pub(super) fn withdraw_all(&mut self, items: &mut Items, out: &mut Output) {
        while let Some((id, _)) = self.asked.first() {
            let id = id.clone();
            self.answer(&id, &Answer::Deny { reason: None }, items, out);
            out.emit(Event::ApprovalWithdrawn { id });
        }
        self.host_tools.withdraw_all(out);
    }

    pub(super) fn answer(
        &mut self,
        id: &str,
        answer: &Answer,
        items: &mut Items,
        out: &mut Output,
    ) {
        let (call, input) = match self.asked.extract_if(.., |(asked, _)| asked == id).last() {
            Some((_, Asked::Form)) => {
                return control::succeed(id, answers::form_verdict(answer), out);
            }
            Some((_, Asked::Call { call, input })) => (call, input),
            None => Default::default(),
        };
        let verdict = answers::verdict(answer, &input);
        if let Answer::AllowWithInput { .. } = answer
            && let Some((call, changed)) = call.zip(verdict.get("updatedInput"))
        {
            items.input_changed(&call, changed.clone(), out);
        }
        control::succeed(id, verdict, out);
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

    fn ask_about_call(&mut self, id: String, asked: Question<'_>, items: &Items, out: &mut Output) {
        let input = asked.input.map_or("", |input| input.get());
        if self.host_tools.is_about_one(&asked) {
            return control::succeed(&id, answers::verdict(&Answer::Allow, input), out);
        }
        let tool = asked.tool_name.unwrap_or_default();
        let mut approval = answers::approval(id.clone(), &tool, input, items);
        // A grant is for the work, and must not let it begin before its plan is accepted.
        let is_before_plan = self.plans_first
            && matches!(approval.request, Request::Write { .. })
            && json::text(asked.decision_reason_type) == "mode";
        approval.needs_a_person |= is_before_plan || asked.requires_user_interaction == Some(true);
        approval.reason = asked.decision_reason.or(asked.description);
        approval.call.clone_from(&asked.tool_use_id);
        let call = Asked::Call { call: asked.tool_use_id, input: input.to_owned() };
        remember(&mut self.asked, (id, call));
        answers::ask(approval, out);
    }

    fn ask_for_form(&mut self, id: String, asked: Question<'_>, out: &mut Output) {
        let server = asked.mcp_server_name.unwrap_or_default();
        let mut form = Form::new(server, json::text(asked.message));
        (form.schema, form.url) = (asked.requested_schema, asked.url);
        let description = format!("the MCP server `{}` asks: {}", form.server, form.message);
        remember(&mut self.asked, (id.clone(), Asked::Form));
        let approval = Approval::new(id, Request::Other { description });
        answers::ask(approval.with_inquiry(Inquiry::Form(form)), out);
    }
}

fn remember<T>(list: &mut Vec<T>, entry: T) {
    push_bounded(list, MOST_OPEN, entry);
}
