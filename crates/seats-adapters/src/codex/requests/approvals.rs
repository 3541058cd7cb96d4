//! What each of app-server's requests asks of the host.

use seats_core::{Approval, Request};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Kind, questions};
use crate::codex::calls::{Calls, Subject};
use crate::codex::meanings::ServerRequest;
use crate::codex::transcript::{as_written, changed_paths, file_changes};
use crate::codex::wire::{Asked, mcp_name};
use crate::json;

/// What marks an elicitation as codex's own request for approval.
#[derive(Deserialize)]
struct Meta<'a> {
    codex_approval_kind: &'a str,
    tool_name: Option<&'a str>,
    tool_params: Option<&'a RawValue>,
}

pub(super) fn read(
    id: &str,
    meaning: ServerRequest,
    mut asked: Asked<'_>,
    calls: &Calls,
) -> Option<(Approval, Kind)> {
    let subject = asked.item_id.as_deref().map(|id| calls.subject_of(id)).unwrap_or_default();
    let (mut approval, kind) = match meaning {
        ServerRequest::CommandApproval => (command(id, &mut asked, subject), Kind::Decision),
        ServerRequest::FileApproval => (files(id, &asked, subject), Kind::Decision),
        ServerRequest::PermissionsApproval => {
            let permissions = serde_json::from_str(asked.permissions?.get()).ok()?;
            let request = other("permissions", asked.permissions, &asked);
            (Approval::new(id, request), Kind::Permissions(permissions))
        }
        ServerRequest::Elicitation => {
            let approval = tool(id, &asked, calls).unwrap_or_else(|| questions::form(id, &asked));
            return Some((approval, Kind::Elicitation));
        }
        // Its call has no item, and so is not in the transcript.
        ServerRequest::UserInput => return questions::awaited(id, asked.questions),
        ServerRequest::HostTool | ServerRequest::NotOffered => return None,
    };
    (approval.call, approval.reason) = (asked.item_id, asked.reason);
    Some((approval, kind))
}

fn command(id: &str, asked: &mut Asked<'_>, subject: Subject) -> Approval {
    // Old versions name only the item.
    if asked.is_bare() {
        (asked.command, asked.cwd) = (subject.command, subject.cwd);
    }
    // A rule names a command. It does not name input for a running one, or wider access.
    let wider = asked.network_approval_context.or(asked.additional_permissions);
    let request = match (&asked.command, asked.kind.unwrap_or("command"), wider) {
        (Some(line), "command", None) => {
            Request::Command { line: line.clone(), cwd: asked.cwd.clone() }
        }
        (_, kind, _) => other(kind, wider, asked),
    };
    let mut approval = Approval::new(id, request);
    approval.input = asked.command.as_deref().map(|line| json!({"command": as_written(line)}));
    approval
}

fn files(id: &str, asked: &Asked<'_>, subject: Subject) -> Approval {
    let (paths, changes) = (changed_paths(&subject.changes), subject.changes);
    let is_plain = asked.grant_root.is_none() && !paths.is_empty();
    let request =
        if is_plain { Request::Write { paths } } else { other("files", asked.grant_root, asked) };
    let mut approval = Approval::new(id, request);
    approval.changes = file_changes(asked.item_id.as_deref().unwrap_or_default(), &changes);
    approval
}

/// codex asks about an MCP tool call through an elicitation; a server's own are not approvals.
fn tool(id: &str, asked: &Asked<'_>, calls: &Calls) -> Option<Approval> {
    let meta: Meta<'_> = serde_json::from_str(asked.meta?.get()).ok()?;
    let message = asked.message.as_deref()?;
    let quoted_tool = message.strip_suffix("\"?").and_then(|start| start.rsplit_once(" tool \""));
    let tool = meta.tool_name.or(quoted_tool.map(|(_, tool)| tool));
    let tool = tool.filter(|_| meta.codex_approval_kind == "mcp_tool_call");
    let Some((server, tool)) = asked.server_name.as_deref().zip(tool) else {
        return Some(Approval::new(id, Request::Other { description: message.to_owned() }));
    };
    let (name, text) = (mcp_name(server, tool), json::text(meta.tool_params));
    let input = serde_json::from_str(&text).ok();
    let call = calls.mcp_call(&name, input.as_ref());
    let mut approval = Approval::new(id, Request::Tool { name, input: text });
    (approval.call, approval.input) = (call, input);
    Some(approval)
}

fn other(what: &str, about: Option<&RawValue>, asked: &Asked<'_>) -> Request {
    let parts = [asked.command.as_deref(), about.map(RawValue::get), asked.reason.as_deref()];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    Request::Other { description: format!("{what}: {}", parts.join(" ")) }
}
