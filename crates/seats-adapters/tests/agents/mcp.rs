//! MCP servers: one that is hard to stop, and one that asks a question.

use std::{fs, io};

use seats_testkit::{AgentHome, Response};
use serde_json::json;

pub(crate) const TOOL: &str = "mcp__tiny__greet";
pub(crate) const GREETING: &str = "hello, Ada";

/// It outlasts signals and the end of its input, but not a test that fails to kill it.
const SERVER: &str = r#"
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
setTimeout(() => process.exit(), 180_000);
require("fs").writeFileSync(process.argv[1], String(process.pid));
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const serverInfo = { name: "tiny", version: "1" };
  const result = {
    "initialize": { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    "tools/list": { tools: [{ name: "greet", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: `hello, ${params?.arguments?.name}` }] },
  }[method];
  const error = result ? undefined : { code: -32601, message: "no such method" };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
});
"#;

/// Its one tool asks the user something, and returns what became of that.
pub(crate) const ASKING_SERVER: &str = r#"
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
let call;
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") {
    const serverInfo = { name: "asking", version: "1" };
    send({ id, result: { ...params, capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: [{ name: "ask", inputSchema: { type: "object" } }] } });
  } else if (method === "tools/call") {
    call = id;
    const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
    send({ id: "q", method: "elicitation/create", params: { message: "Who?", requestedSchema } });
  } else if (id === "q") {
    send({ id: call, result: { content: [{ type: "text", text: `got ${result?.action}` }] } });
  } else if (id !== undefined) {
    send({ id, error: { code: -32601, message: "no such method" } });
  }
});
"#;

pub(crate) fn install(home: AgentHome) -> io::Result<AgentHome> {
    let pid_file = home.home_dir().join("mcp.pid").display().to_string();
    let home = home.with_mcp_server("tiny", "node", ["-e", SERVER, &pid_file])?;
    // Otherwise codex starts its turn without a server that is slow to come up.
    match home.home_dir().join(".codex").exists() {
        true => home.with_config(json!({"mcp_servers": {"tiny": {"required": true}}})),
        false => Ok(home),
    }
}

pub(crate) fn call() -> Response {
    Response::new().mcp_tool("tiny", "greet", json!({"name": "Ada"}))
}

pub(crate) fn pid(home: &AgentHome) -> String {
    fs::read_to_string(home.home_dir().join("mcp.pid")).expect("the server should have started")
}
