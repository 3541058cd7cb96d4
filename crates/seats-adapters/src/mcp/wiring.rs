//! The flags and variables that give each CLI the two tools, for one run.

use std::time::Duration;

use serde_json::json;

use super::server::McpServer;
use super::tools::{SERVER, STEER, WATCH};
use crate::program::Program;
use crate::{Claude, Codex};

/// Longer than the longest watch, which is ten minutes.
pub(super) const CALL_LIMIT: Duration = Duration::from_secs(11 * 60);

const SECRET_VARIABLE: &str = "SEATS_MCP_SECRET";

pub(super) fn codex(codex: Codex, server: &McpServer) -> Codex {
    let settings = [
        ("url", json!(server.url())),
        ("bearer_token_env_var", json!(SECRET_VARIABLE)),
        ("default_tools_approval_mode", json!("approve")),
        ("tool_timeout_sec", json!(CALL_LIMIT.as_secs())),
        ("startup_timeout_sec", json!(60)),
        // Otherwise codex may start its turn without the tools.
        ("required", json!(true)),
    ];
    let flags = settings.map(|(key, value)| format!("--config=mcp_servers.{SERVER}.{key}={value}"));
    let variables = variables(&codex.program, server);
    let outside_git = codex.uses_exec.then_some("--skip-git-repo-check");
    codex.args(flags).args(outside_git).envs(variables)
}

pub(super) fn claude(claude: Claude, server: &McpServer) -> Claude {
    let config = json!({"mcpServers": {SERVER: {
        "type": "http",
        "url": server.url(),
        // claude fills this in from its environment.
        "headers": {"Authorization": format!("Bearer ${{{SECRET_VARIABLE}}}")},
        "alwaysLoad": true,
    }}});
    let limits = ["MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"];
    let variables = variables(&claude.program, server);
    claude
        .arg(format!("--mcp-config={config}"))
        .arg(format!("--allowedTools=mcp__{SERVER}__{WATCH},mcp__{SERVER}__{STEER}"))
        .envs(limits.map(|name| (name, CALL_LIMIT.as_millis().to_string())))
        .envs(variables)
}

/// The secret, and an exception that keeps it from a proxy that the agent may have been given.
fn variables(program: &Program, server: &McpServer) -> [(&'static str, String); 3] {
    let given = |name: &str| program.env.get(std::ffi::OsStr::new(name))?.as_ref()?.to_str();
    let direct = match given("no_proxy").or(given("NO_PROXY")) {
        Some("*") => "*".to_owned(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".to_owned(),
    };
    let secret = server.secret().to_owned();
    [(SECRET_VARIABLE, secret), ("no_proxy", direct.clone()), ("NO_PROXY", direct)]
}
