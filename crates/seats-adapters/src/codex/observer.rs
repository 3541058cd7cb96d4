//! codex as an observer, which reaches its tools over MCP.

use seats_core::Adapter;
use serde_json::json;

use super::Codex;
use crate::mcp::tools::SERVER;
use crate::mcp::wiring::{CALL_LIMIT, McpClient, SECRET_VARIABLE, variables};
use crate::mcp::{AgentObserver, McpServer};

impl AgentObserver {
    /// Observes with this codex, made [read-only](Codex::read_only).
    pub fn codex(codex: Codex) -> Self {
        Self::new(codex.read_only())
    }
}

impl McpClient for Codex {
    fn connected_to(&self, server: &McpServer) -> Box<dyn Adapter> {
        let settings = [
            ("url", json!(server.url())),
            ("bearer_token_env_var", json!(SECRET_VARIABLE)),
            ("default_tools_approval_mode", json!("approve")),
            ("tool_timeout_sec", json!(CALL_LIMIT.as_secs())),
            ("startup_timeout_sec", json!(60)),
            // Otherwise codex may start its turn without the tools.
            ("required", json!(true)),
        ];
        let flags =
            settings.map(|(key, value)| format!("--config=mcp_servers.{SERVER}.{key}={value}"));
        let variables = variables(&self.program, server);
        let outside_git = self.uses_exec.then_some("--skip-git-repo-check");
        Box::new(self.clone().args(flags).args(outside_git).envs(variables))
    }
}
