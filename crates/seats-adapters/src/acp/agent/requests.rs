//! What the agent has asked and not yet been told: permissions, and forms.

use seats_core::transcript::CallKind;
use seats_core::{Answer, Approval, Decision, Event, Form, Inquiry, Request};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::call::Call;
use super::calls::Calls;
use super::permission;
use crate::acp::wire::{
    Elicitation, ElicitationResponse, Id, Message, OptionKind, Outcome, PermissionRequest,
    PermissionResponse,
};
use crate::codec::Output;
use crate::provider::call_again_with;

/// How many requests may wait for their calls to be described.
const MOST_HELD: usize = 4;

#[derive(Default)]
pub(super) struct Requests {
    /// The supervisor answers at once any that it will not keep, so this stays short.
    open: Vec<Open>,
    held: Vec<(Id, PermissionRequest)>,
    count: u64,
}

struct Open {
    /// The approval's id.
    id: String,
    rpc_id: Id,
    /// `None` for a form.
    permission: Option<Choices>,
}

struct Choices {
    call: String,
    allow: String,
    reject: Option<String>,
}

/// A call was refused. The protocol cannot carry the reason, so it has to follow as a message.
pub(super) struct Refusal {
    pub(super) reason: Option<String>,
}

impl Requests {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.held.is_empty()
    }

    /// Queues a permission request for [`ask_ready`](Self::ask_ready).
    pub(super) fn hold(&mut self, rpc_id: Id, request: PermissionRequest) {
        self.held.push((rpc_id, request));
    }

    /// Puts to the host each request whose call is now known well enough.
    pub(super) fn ask_ready(&mut self, calls: &mut Calls, out: &mut Output) -> Option<Refusal> {
        let mut refusal = None;
        for (rpc_id, request) in std::mem::take(&mut self.held) {
            let waits = calls.quirks.asks_before_describing
                && request.tool_call.kind == Some(CallKind::Execute)
                && calls.find(&request.tool_call.tool_call_id).is_some_and(|it| !it.has_started);
            if waits && self.held.len() < MOST_HELD {
                self.held.push((rpc_id, request));
            } else {
                refusal = self.ask(rpc_id, &request, waits, calls, out).or(refusal);
            }
        }
        refusal
    }

    fn ask(
        &mut self,
        rpc_id: Id,
        request: &PermissionRequest,
        lacks_folder: bool,
        calls: &mut Calls,
        out: &mut Output,
    ) -> Option<Refusal> {
        let (id, call_id) = (self.next_id(), &request.tool_call.tool_call_id);
        let (call, is_the_call) = asked_about(request, calls);
        let mut approval = permission::approval(id.clone(), &call);
        if !is_the_call || lacks_folder {
            approval.request = permission::unjudged(&call);
        }
        if calls.quirks.is_seats {
            let told = &request.meta["seats"];
            approval.request = Request::deserialize(&told["request"]).unwrap_or(approval.request);
            approval.inquiry = Inquiry::deserialize(&told["inquiry"]).ok();
            approval.needs_a_person |= told["needs_a_person"] == true;
        }
        approval.call = calls.find(call_id).map(|_| call_id.clone());
        calls.start_one(call_id, out);

        // The other kinds would change the agent's own rules.
        let option = |kind| {
            let option = request.options.iter().find(|option| option.kind == kind);
            option.map(|option| option.option_id.clone())
        };
        let reject = option(OptionKind::RejectOnce);
        let Some(allow) = option(OptionKind::AllowOnce) else {
            out.notice("the agent offered no way to allow a request just once, so it was denied");
            out.emit(Event::Denied(approval.request));
            out.send_line(choice(rpc_id, reject, Value::Null));
            return Some(Refusal { reason: None });
        };
        let permission = Some(Choices { call: call_id.clone(), allow, reject });
        self.open.push(Open { id, rpc_id, permission });
        out.emit(Event::ApprovalRequested(approval));
        None
    }

    /// `agent` is the agent's name, which stands in for that of whichever server asks.
    pub(super) fn elicit(&mut self, rpc_id: Id, asked: Elicitation, agent: &str, out: &mut Output) {
        let inquiry = Inquiry::deserialize(&asked.meta["seats"]["inquiry"]).unwrap_or_else(|_| {
            let mut form = Form::new(agent, &asked.message);
            form.schema = Some(asked.requested_schema).filter(|schema| !schema.is_null());
            form.url = asked.url;
            Inquiry::Form(form)
        });
        let (id, request) = (self.next_id(), Request::Other { description: asked.message });
        let mut approval = Approval::new(&id, request).with_inquiry(inquiry);
        approval.call = asked.tool_call_id;
        self.open.push(Open { id, rpc_id, permission: None });
        out.emit(Event::ApprovalRequested(approval));
    }

    /// The response to send, unless the request is no longer open.
    pub(super) fn answer(
        &mut self,
        id: &str,
        answer: Answer,
        calls: &mut Calls,
    ) -> Option<(Message, Option<Refusal>)> {
        let Open { rpc_id, permission, .. } = self.open.extract_if(.., |it| it.id == id).next()?;
        let Some(Choices { call, allow, reject }) = permission else {
            return Some((Message::result(rpc_id, filled_in(answer)), None));
        };
        let (is_allowed, is_seats) = (answer.decision() == Decision::Allow, calls.quirks.is_seats);
        if let Some(open) = calls.find(&call) {
            let runs_changed = is_seats && matches!(answer, Answer::AllowWithInput { .. });
            open.was_allowed = Some(is_allowed || runs_changed);
        }
        let meta = if is_seats { json!({"seats": {"answer": answer}}) } else { Value::Null };
        let response = choice(rpc_id, if is_allowed { Some(allow) } else { reject }, meta);
        let reason = match answer {
            Answer::Deny { reason } => reason,
            Answer::AllowWithInput { input } => Some(call_again_with(&input)),
            _ => None,
        };
        Some((response, (!is_allowed && !is_seats).then_some(Refusal { reason })))
    }

    /// Answers as cancelled the request with this id, or all of them.
    pub(super) fn withdraw(&mut self, only: Option<&Id>, out: &mut Output) {
        let is_meant = |rpc_id: &Id| only.is_none_or(|only| only == rpc_id);
        for (rpc_id, _) in self.held.extract_if(.., |(rpc_id, _)| is_meant(rpc_id)) {
            out.send_line(cancelled(rpc_id));
        }
        for open in self.open.extract_if(.., |open| is_meant(&open.rpc_id)) {
            match open.permission {
                Some(_) => out.send_line(cancelled(open.rpc_id)),
                None => out.send_line(Message::result(open.rpc_id, ElicitationResponse::Cancel)),
            }
            out.emit(Event::ApprovalWithdrawn { id: open.id });
        }
    }

    fn next_id(&mut self) -> String {
        self.count += 1;
        self.count.to_string()
    }
}

/// What a request is about, and whether that is its call itself. It may be leave that the call
/// needs first, as to work outside its folder.
fn asked_about(request: &PermissionRequest, calls: &mut Calls) -> (Call, bool) {
    let (fields, base) = (&request.tool_call, calls.folder.clone());
    let by_itself = || {
        let mut call = Call { id: fields.tool_call_id.clone(), base, ..Call::default() };
        call.update(fields);
        call
    };
    let Some(open) = calls.find(&fields.tool_call_id) else { return (by_itself(), true) };
    if fields.kind.as_ref().is_some_and(|kind| *kind != open.call.kind) {
        return (by_itself(), false);
    }
    let known = open.call.input.take();
    open.call.update(fields);
    // A request may leave out arguments that an update had, such as the folder.
    match (&mut open.call.input, known) {
        (Value::Object(input), Value::Object(known)) => {
            for (key, value) in known {
                input.entry(key).or_insert(value);
            }
        }
        (input @ Value::Null, known) => *input = known,
        _ => {}
    }
    (open.call.clone(), true)
}

/// The response to a permission request that nobody is to answer.
pub(super) fn cancelled(rpc_id: Id) -> Message {
    choice(rpc_id, None, Value::Null)
}

fn choice(rpc_id: Id, option: Option<String>, meta: Value) -> Message {
    let outcome = option.map_or(Outcome::Cancelled, |option_id| Outcome::Selected { option_id });
    Message::result(rpc_id, PermissionResponse { outcome, meta })
}

fn filled_in(answer: Answer) -> ElicitationResponse {
    let content = match answer {
        Answer::Form { values } => values,
        Answer::Replies { replies } => {
            replies.into_iter().map(|(id, replies)| (id, replies.join(", ").into())).collect()
        }
        Answer::Allow => Map::new(),
        _ => return ElicitationResponse::Decline,
    };
    ElicitationResponse::Accept { content }
}
