//! The questions that app-server asks, and the answers that it takes.

use seats_core::{Approval, Decision, Event, Request, Warning};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::Calls;
use super::meanings::{self, ServerRequest};
use super::wire::Question;
use crate::codec::Output;
use crate::json;

pub(super) const METHOD_NOT_FOUND: i64 = -32601;

/// Past this many, the oldest question is forgotten; the supervisor has long since denied it.
const MOST_OPEN: usize = 4096;

/// The open questions, each under its JSON-RPC id as codex wrote it.
#[derive(Default)]
pub(super) struct Requests(Vec<(String, Form)>);

/// The shape that an answer must have.
enum Form {
    Decision,
    Permissions(Value),
    Elicitation,
}

impl Requests {
    pub(super) fn ask(
        &mut self,
        id: &str,
        method: &str,
        params: &str,
        calls: &mut Calls,
        out: &mut Output,
    ) {
        let Some(meaning) = meanings::server_request(method) else {
            out.unknown(method, params);
            return refuse(id, out);
        };
        let question = serde_json::from_str(params).ok();
        let Some((request, form)) = question.and_then(|asked| approval(meaning, asked, calls))
        else {
            return decline(id, method, meaning, params, out);
        };
        if self.0.len() == MOST_OPEN {
            self.0.remove(0);
        }
        self.0.push((id.to_owned(), form));
        out.emit(Event::ApprovalRequested(Approval::new(id, request)));
    }

    pub(super) fn answer(&mut self, id: &str, decision: Decision, out: &mut Output) {
        let is_allowed = decision == Decision::Allow;
        let verb = if is_allowed { "accept" } else { "decline" };
        let result = match self.take(id) {
            Some(Form::Decision) => json!({"decision": verb}),
            Some(Form::Permissions(asked)) => {
                json!({"permissions": if is_allowed { asked } else { json!({}) }, "scope": "turn"})
            }
            Some(Form::Elicitation) => {
                json!({"action": verb, "content": is_allowed.then(|| json!({}))})
            }
            None => return,
        };
        respond(id, &result, out);
    }

    pub(super) fn resolved(&mut self, id: &str, out: &mut Output) {
        if self.take(id).is_some() {
            out.emit(Event::ApprovalWithdrawn { id: id.to_owned() });
        }
    }

    fn take(&mut self, id: &str) -> Option<Form> {
        self.0.extract_if(.., |(open, _)| open == id).next().map(|(_, form)| form)
    }
}

fn respond(id: &str, result: &Value, out: &mut Output) {
    out.send_line(format_args!(r#"{{"id":{id},"result":{result}}}"#));
}

/// Answers a request that is not an approval, and so has nobody to decide it.
fn decline(id: &str, method: &str, meaning: ServerRequest, params: &str, out: &mut Output) {
    use ServerRequest::*;

    let field = |name| json::find_string(params, name).unwrap_or_default();
    match meaning {
        UserInput => {
            let detail = format!("the model asked: {}", field("question"));
            out.warn(Warning::QuestionUnanswered, &detail);
            respond(id, &json!({"answers": {}}), out);
        }
        Elicitation => {
            let (server, message) = (field("serverName"), field("message"));
            out.warn(Warning::QuestionUnanswered, &format!("`{server}` asked: {message}"));
            respond(id, &json!({"action": "decline"}), out);
        }
        CommandApproval | FileApproval | PermissionsApproval | NotOffered => {
            if meaning != NotOffered {
                out.unknown(method, params);
            }
            let description = format!("a `{method}` request, which seats cannot answer");
            out.emit(Event::Denied(Request::Other { description }));
            refuse(id, out);
        }
    }
}

/// Answers with an error, so that codex does not wait.
pub(super) fn refuse(id: &str, out: &mut Output) {
    let error = json!({"code": METHOD_NOT_FOUND, "message": "this client cannot answer that"});
    out.send_line(format_args!(r#"{{"id":{id},"error":{error}}}"#));
}

fn approval(
    meaning: ServerRequest,
    mut asked: Question<'_>,
    calls: &mut Calls,
) -> Option<(Request, Form)> {
    let subject = asked.item_id.as_deref().map(|id| calls.subject_of(id)).unwrap_or_default();
    // Old versions name only the item.
    if meaning == ServerRequest::CommandApproval && asked.is_bare() {
        (asked.command, asked.cwd) = (subject.command, subject.cwd);
    }
    let other = |what: &str, about: Option<&RawValue>| {
        let parts = [asked.command.as_deref(), about.map(RawValue::get), asked.reason.as_deref()];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        Request::Other { description: format!("{what}: {}", parts.join(" ")) }
    };
    Some(match meaning {
        ServerRequest::CommandApproval => {
            // A rule names a command. It does not name input for a running one, or wider access.
            let wider = asked.network_approval_context.or(asked.additional_permissions);
            let request = match (&asked.command, asked.kind.unwrap_or("command"), wider) {
                (Some(line), "command", None) => {
                    Request::Command { line: line.clone(), cwd: asked.cwd.clone() }
                }
                (_, kind, _) => other(kind, wider),
            };
            (request, Form::Decision)
        }
        ServerRequest::FileApproval => {
            let paths = subject.paths;
            let is_plain = asked.grant_root.is_none() && !paths.is_empty();
            let request =
                if is_plain { Request::Write { paths } } else { other("files", asked.grant_root) };
            (request, Form::Decision)
        }
        ServerRequest::PermissionsApproval => {
            let permissions = serde_json::from_str(asked.permissions?.get()).ok()?;
            (other("permissions", asked.permissions), Form::Permissions(permissions))
        }
        ServerRequest::Elicitation => (elicitation(&asked)?, Form::Elicitation),
        ServerRequest::UserInput | ServerRequest::NotOffered => return None,
    })
}

/// codex asks about an MCP tool call through an elicitation; a server's own are not approvals.
fn elicitation(asked: &Question<'_>) -> Option<Request> {
    #[derive(serde::Deserialize)]
    struct Meta<'a> {
        codex_approval_kind: &'a str,
        tool_name: Option<&'a str>,
        tool_params: Option<&'a RawValue>,
    }

    let meta: Meta<'_> = serde_json::from_str(asked.meta?.get()).ok()?;
    let message = asked.message.as_deref()?;
    let quoted_tool = message.strip_suffix("\"?").and_then(|start| start.rsplit_once(" tool \""));
    let tool = meta.tool_name.or(quoted_tool.map(|(_, tool)| tool));
    Some(match tool.zip(asked.server_name.as_ref()) {
        Some((tool, server)) if meta.codex_approval_kind == "mcp_tool_call" => Request::Tool {
            name: format!("mcp__{server}__{tool}"),
            input: json::text(meta.tool_params),
        },
        _ => Request::Other { description: message.to_owned() },
    })
}
