//! claude as an observer, which reaches its tools over MCP.

use seats_core::Adapter;
use serde_json::json;

use super::Claude;
use crate::mcp::tools::{SERVER, STEER, WATCH};
use crate::mcp::wiring::{CALL_LIMIT, McpClient, SECRET_VARIABLE, variables};
use crate::mcp::{AgentObserver, McpServer};

impl AgentObserver {
    /// Observes with this claude, made [read-only](Claude::read_only).
    pub fn claude(claude: Claude) -> Self {
        Self::new(claude.read_only())
    }
}

impl McpClient for Claude {
    fn connected_to(&self, server: &McpServer) -> Box<dyn Adapter> {
        let config = json!({"mcpServers": {SERVER: {
            "type": "http",
            "url": server.url(),
            // claude fills this in from its environment.
            "headers": {"Authorization": format!("Bearer ${{{SECRET_VARIABLE}}}")},
            "alwaysLoad": true,
        }}});
        let limits = ["MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"];
        let variables = variables(&self.program, server);
        let claude = self
            .clone()
            .arg(format!("--mcp-config={config}"))
            .arg(format!("--allowedTools=mcp__{SERVER}__{WATCH},mcp__{SERVER}__{STEER}"))
            .envs(limits.map(|name| (name, CALL_LIMIT.as_millis().to_string())))
            .envs(variables);
        Box::new(claude)
    }
}
