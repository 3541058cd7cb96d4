//! Puts to the client what the grant did not settle.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use seats_core::transcript::CallKind;
use seats_core::{Answer, Approval, Decision, Inquiry, Request, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::calls::{command_input, locations, text_content, title};
use super::client::Client;
use super::{hunks, questions};
use crate::acp::wire::{
    CallFields, ELICIT, Elicitation, OptionKind, Outcome, PermissionOption, PermissionRequest,
    PermissionResponse, REQUEST_PERMISSION,
};

const ALLOW: &str = "allow";
const ALLOW_ALWAYS: &str = "allow_always";
const REJECT: &str = "reject";

#[derive(Clone)]
pub(super) struct Asker {
    client: Client,
    session_id: String,
    folder: PathBuf,
    secrets: Arc<Secrets>,
}

impl Asker {
    pub(super) fn new(client: &Client, session_id: &str, folder: &Path, secrets: Secrets) -> Self {
        let (session_id, folder) = (session_id.to_owned(), folder.to_owned());
        Self { client: client.clone(), session_id, folder, secrets: Arc::new(secrets) }
    }

    /// Anything but a clear yes refuses.
    pub(super) async fn ask(&self, approval: &Approval, call: String) -> Answer {
        let Some((inquiry, form)) =
            approval.inquiry.as_ref().and_then(|it| Some((it, questions::elicitation(it, &call)?)))
        else {
            return self.permission(approval, call).await.unwrap_or(Decision::Deny.into());
        };
        if !self.client.offers(&format!("/elicitation/{}", form.mode)) {
            return Answer::NoOneToAsk;
        }
        let tool_call_id = approval.call.as_ref().map(|_| call);
        let form = Elicitation { session_id: self.session_id.clone(), tool_call_id, ..form };
        let response = self.send(ELICIT, form).await;
        let answer = response.and_then(|it| whole_answer(&it).or(questions::answer(inquiry, it)));
        answer.unwrap_or(Answer::NoOneToAsk)
    }

    async fn permission(&self, approval: &Approval, call: String) -> Option<Answer> {
        let option = |id: &str, name: &str, kind| PermissionOption {
            option_id: id.to_owned(),
            name: name.to_owned(),
            kind,
        };
        let mut options = vec![option(ALLOW, "Allow", OptionKind::AllowOnce)];
        let mut seats = json!({"request": approval.request});
        if approval.needs_a_person {
            seats["needs_a_person"] = true.into();
        } else {
            options.push(option(ALLOW_ALWAYS, "Allow in this session", OptionKind::AllowAlways));
        }
        options.push(option(REJECT, "Reject", OptionKind::RejectOnce));
        if let Some(inquiry) = &approval.inquiry {
            seats["inquiry"] = json!(inquiry);
        }
        let request = PermissionRequest {
            session_id: self.session_id.clone(),
            tool_call: CallFields { tool_call_id: call, ..self.describe(approval) },
            options,
            meta: json!({"seats": seats}),
        };
        let response = self.send(REQUEST_PERMISSION, request).await?;
        let Outcome::Selected { option_id } =
            PermissionResponse::deserialize(&response).ok()?.outcome
        else {
            return None;
        };
        whole_answer(&response).or(match option_id.as_str() {
            ALLOW => Some(Answer::Allow),
            ALLOW_ALWAYS => Some(Answer::AllowForConversation),
            _ => None,
        })
    }

    fn describe(&self, approval: &Approval) -> CallFields {
        let mut call = CallFields {
            title: title(&approval.request.to_string()),
            raw_input: approval.input.clone().unwrap_or_default(),
            ..CallFields::default()
        };
        match &approval.request {
            Request::Command { line, cwd } => {
                // A person may decide on the title alone, so none of the command is left out.
                (call.kind, call.title) = (Some(CallKind::Execute), Some(line.clone()));
                call.raw_input = command_input(line, cwd.as_deref(), &self.folder);
            }
            Request::Write { paths } => {
                (call.kind, call.locations) =
                    (Some(CallKind::Edit), locations(paths, &self.folder));
            }
            Request::Tool { name, input } => {
                call.name = Some(name.clone());
                if call.raw_input.is_null() {
                    call.raw_input = serde_json::from_str(input).unwrap_or_else(|_| json!(input));
                }
            }
            other => call.title = Some(other.to_string()),
        }
        let mut content: Vec<_> = approval.reason.iter().map(text_content).collect();
        content.extend(approval.changes.iter().flat_map(|change| hunks::of(change, &self.folder)));
        if let Some(Inquiry::Plan { text }) = &approval.inquiry {
            (call.kind, call.title) = (Some(CallKind::SwitchMode), title("Carry out this plan"));
            content.push(text_content(text));
        }
        CallFields { content: (!content.is_empty()).then_some(content), ..call }
    }

    /// Unlike the transcript, a request comes with its credentials.
    async fn send(&self, method: &str, params: impl Serialize) -> Option<Value> {
        let mut params = serde_json::to_value(params).ok()?;
        conceal(&mut params, &self.secrets);
        self.client.ask(method, params).await
    }
}

/// A client that knows seats can say more than the protocol's options do.
fn whole_answer(response: &Value) -> Option<Answer> {
    Answer::deserialize(response.pointer("/_meta/seats/answer")?).ok()
}

pub(super) fn conceal(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.conceal(text),
        Value::Array(values) => values.iter_mut().for_each(|value| conceal(value, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|value| conceal(value, secrets)),
        _ => {}
    }
}
