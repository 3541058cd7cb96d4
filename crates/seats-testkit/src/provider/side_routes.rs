//! Answers to what a CLI asks besides the model.

use serde_json::{Value, json};

use super::http::HttpRequest;
use super::response::Usage;

/// The status and the body. Most of what has no answer here, the CLIs do without.
pub(super) fn answer(http: &HttpRequest) -> Option<(u16, Value)> {
    match (http.method.as_str(), http.path.as_str()) {
        ("POST", "/v1/messages/count_tokens") => {
            Some((200, json!({"input_tokens": Usage::default().input})))
        }
        ("POST", _) if matches!(http.gemini_call(), Some((_, "countTokens"))) => {
            Some((200, json!({"totalTokens": Usage::default().input})))
        }
        ("GET", "/v1/models") => Some((200, json!({"data": [], "models": [], "has_more": false}))),
        // codex's interface does not start without this, and insists on `https`.
        ("GET", "/backend-api/wham/accounts/check") => {
            let account = json!({
                "id": http.header("chatgpt-account-id"),
                "workspace_backend_origin": format!("https://{}", http.header("host")?),
                "account_routing_override": "NO_CONSTRAINT",
            });
            Some((200, json!({"accounts": [account]})))
        }
        ("POST", "/backend-api/ps/mcp" | "/backend-api/wham/apps") => {
            Some(connectors(&http.json().ok()?))
        }
        _ => None,
    }
}

/// The MCP server of a ChatGPT account that has no connectors. Without it `codex` warns.
fn connectors(call: &Value) -> (u16, Value) {
    let (field, outcome) = match call["method"].as_str() {
        _ if call["id"].is_null() => return (202, json!({})),
        Some("initialize") => {
            let server = json!({
                "protocolVersion": call["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "fake", "version": "0"},
            });
            ("result", server)
        }
        Some("tools/list") => ("result", json!({"tools": []})),
        _ => ("error", json!({"code": -32601, "message": "Method not found"})),
    };
    (200, json!({"jsonrpc": "2.0", "id": call["id"], field: outcome}))
}
