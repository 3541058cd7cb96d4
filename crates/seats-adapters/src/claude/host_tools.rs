//! The host's tools, as an MCP server that claude reaches through its control protocol.

use seats_core::{Event, HostTool};
use serde_json::{Value, json};

use super::control;
use super::wire::Question;
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::json;

pub(super) const SERVER: &str = "host";

/// Past this many, the oldest call is forgotten.
const MOST_RUNNING: usize = 256;

const METHOD_NOT_FOUND: i32 = -32601;

#[derive(Default)]
pub(super) struct HostTools {
    tools: Vec<HostTool>,
    /// The id of each running call's control request, and that of the MCP request in it.
    running: Vec<(String, Value)>,
}

/// The name under which claude knows a tool of the host's.
pub(super) fn full_name(tool: &HostTool) -> String {
    format!("mcp__{SERVER}__{}", tool.name())
}

pub(super) fn own_name(full_name: &str) -> Option<&str> {
    full_name.strip_prefix("mcp__")?.strip_prefix(SERVER)?.strip_prefix("__")
}

impl HostTools {
    pub(super) fn new(tools: &[HostTool]) -> Self {
        Self { tools: tools.to_vec(), running: Vec::new() }
    }

    /// Whether claude asks about a call of one of them. A user's server may have the same name, and
    /// where claude does not tell the two apart, the host's tool hides the user's.
    pub(super) fn is_about_one(&self, question: &Question<'_>) -> bool {
        let name = question.tool_name.as_deref().and_then(own_name);
        let source = question.mcp_server.map(|server| json::find_string(server.get(), "source"));
        self.tools.iter().any(|tool| Some(tool.name()) == name)
            && source.is_none_or(|source| source.as_deref() == Some("sdk"))
    }

    pub(super) fn serve(&mut self, id: String, question: &Question<'_>, out: &mut Output) {
        if self.tools.is_empty() || question.server_name.as_deref() != Some(SERVER) {
            return control::refuse(&id, out);
        }
        let message = question.message.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let message: Value = message.unwrap_or_default();
        let (params, mcp_id) = (&message["params"], &message["id"]);
        let result = match message["method"].as_str().unwrap_or_default() {
            "initialize" => json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": env!("CARGO_PKG_VERSION")},
            }),
            "tools/list" => json!({"tools": self.tools.iter().map(listing).collect::<Vec<_>>()}),
            "tools/call" => return self.call(id, mcp_id, params, out),
            "notifications/cancelled" => {
                self.withdraw(|(_, running)| *running == params["requestId"], out);
                json!({})
            }
            method if method == "ping" || mcp_id.is_null() => json!({}),
            _ => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "no such method"});
                return reply(&id, mcp_id, "error", error, out);
            }
        };
        reply(&id, mcp_id, "result", result, out);
    }

    pub(super) fn returned(&mut self, id: &str, result: Result<String, String>, out: &mut Output) {
        let (Ok(text) | Err(text)) = &result;
        for (_, mcp_id) in self.running.extract_if(.., |(running, _)| running == id) {
            let content = json!([{"type": "text", "text": text}]);
            let result = json!({"content": content, "isError": result.is_err()});
            reply(id, &mcp_id, "result", result, out);
        }
    }

    /// claude no longer waits for the answer to this control request.
    pub(super) fn forget(&mut self, id: &str) {
        self.running.retain(|(running, _)| running != id);
    }

    pub(super) fn withdraw_all(&mut self, out: &mut Output) {
        self.withdraw(|_| true, out);
    }

    fn call(&mut self, id: String, mcp_id: &Value, params: &Value, out: &mut Output) {
        push_bounded(&mut self.running, MOST_RUNNING, (id.clone(), mcp_id.clone()));
        let name = params["name"].as_str().unwrap_or_default().to_owned();
        let input = params.get("arguments").cloned().unwrap_or_else(|| json!({}));
        out.emit(Event::HostToolCalled { id, name, input });
    }

    /// The control request is answered all the same, or claude would keep it for ever.
    fn withdraw(&mut self, is_moot: impl Fn(&(String, Value)) -> bool, out: &mut Output) {
        for (id, mcp_id) in self.running.extract_if(.., |call| is_moot(call)) {
            reply(&id, &mcp_id, "result", json!({"content": [], "isError": true}), out);
            out.emit(Event::ApprovalWithdrawn { id });
        }
    }
}

fn listing(tool: &HostTool) -> Value {
    json!({
        "name": tool.name(),
        "description": tool.description(),
        "inputSchema": tool.schema(),
        // Otherwise the model must search for the tool before it sees what it does.
        "_meta": {"anthropic/alwaysLoad": true},
    })
}

/// claude wants an answer with an id even to a notification.
fn reply(id: &str, mcp_id: &Value, key: &str, value: Value, out: &mut Output) {
    let mcp_id = if mcp_id.is_null() { &json!(0) } else { mcp_id };
    let response = json!({"jsonrpc": "2.0", "id": mcp_id, key: value});
    control::succeed(id, json!({"mcp_response": response}), out);
}
