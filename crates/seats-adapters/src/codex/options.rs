//! A task's options in codex's terms, and those that it cannot honour.

use std::ffi::OsString;

use seats_core::{Access, Failure, McpServerSpec, Secrets, Task};
use serde_json::{Value, json};

use super::Codex;
use crate::provider::unsupported;

/// codex cuts the middle out of longer ones, without a word.
const LONGEST_INSTRUCTIONS: usize = 40_000;

/// Each of these outranks a setting for the sandbox.
const SANDBOX_FLAGS: [&str; 6] = [
    "-s",
    "--sandbox",
    "--dangerously-bypass-approvals-and-sandbox",
    "--yolo",
    "--approve-for-me",
    "--full-auto",
];

/// Refuses what no interface of codex can honour.
pub(super) fn check(codex: &Codex, task: &Task) -> Result<(), Failure> {
    let is_sse = |server: &McpServerSpec| server.transport.as_deref() == Some("sse");
    if let Some((name, _)) = task.mcp_servers().iter().find(|(_, server)| is_sse(server)) {
        return Err(unsupported(format!(
            "codex cannot reach the MCP server `{name}` by `sse`; use `http`"
        )));
    }
    if task.instructions().is_some_and(|text| text.len() > LONGEST_INSTRUCTIONS) {
        return Err(unsupported(format!(
            "codex takes {LONGEST_INSTRUCTIONS} bytes of instructions; put the bulk in a file"
        )));
    }
    let Some(access) = task.access() else { return Ok(()) };
    if codex.is_read_only && *access != Access::ReadOnly {
        return Err(unsupported(format!("a read-only codex cannot be given `{access}` access")));
    }
    let is_given = |flag: &&str| {
        codex.program.args.iter().any(|arg| arg.as_encoded_bytes().starts_with(flag.as_bytes()))
    };
    match SANDBOX_FLAGS.into_iter().find(is_given) {
        Some(flag) => {
            Err(unsupported(format!("codex's `{flag}` would override the task's access")))
        }
        None => Ok(()),
    }
}

/// The options as arguments, for `exec` and the terminal interface.
pub(super) fn as_arguments(codex: &Codex, task: &Task) -> Result<Vec<OsString>, Failure> {
    let mut arguments = Vec::new();
    if let Some(effort) = task.effort() {
        arguments.push(format!("--config=model_reasoning_effort=\"{effort}\""));
    }
    if let Some(access) = task.access() {
        arguments.push(format!("--sandbox={}", sandbox_mode(access)));
    }
    for (name, server) in task.mcp_servers() {
        let (table, secrets) = (mcp_server(server), Secrets::of(codex, task));
        let is_secret = |text: &String| secrets.conceal(text) != *text;
        let has_secret = server.url.iter().chain(&server.args).any(is_secret);
        if has_secret || !server.env.is_empty() || !server.headers.is_empty() {
            return Err(unsupported(format!(
                "the variables, headers or credentials of the MCP server `{name}` would show on \
                 codex's command line; use app-server, or put the server in codex's configuration"
            )));
        }
        for (key, value) in table.as_object().into_iter().flatten() {
            arguments.push(format!("--config=mcp_servers.{name}.{key}={}", as_toml(value)));
        }
    }
    Ok(arguments.into_iter().map(Into::into).collect())
}

pub(super) fn sandbox_mode(access: &Access) -> &'static str {
    match access {
        Access::Full => "danger-full-access",
        Access::Workspace => "workspace-write",
        _ => "read-only",
    }
}

/// The server's table in codex's configuration.
pub(super) fn mcp_server(server: &McpServerSpec) -> Value {
    let (mut table, key, values) = match &server.url {
        Some(url) => (json!({"url": url}), "http_headers", &server.headers),
        None => (json!({"command": server.command, "args": server.args}), "env", &server.env),
    };
    if !values.is_empty() {
        table[key] = json!(values);
    }
    // Otherwise codex may start its turn without the tools.
    (table["enabled"], table["required"]) = (true.into(), true.into());
    table
}

/// But for one character, JSON's strings, booleans and lists of them are also TOML.
pub(super) fn as_toml(value: &Value) -> String {
    value.to_string().replace('\x7f', "\\u007f")
}
