//! The tools of `gemini`, `opencode` and `qwen`. A wire does not tell which of them is asking, so
//! the names come from what the request offers.

use std::path::Path;

use serde_json::{Value, json};

use super::{Call, ProviderRequest, Wire, question};
use crate::provider::conversation::Input;

/// Comes before the working directory in the context that `qwen` sends.
const QWEN_FOLDER: &str = "I'm currently working in the directory: ";

/// What the model does for a [`Call`].
pub(super) enum Action {
    Use {
        name: String,
        input: Value,
    },
    /// For what the CLI has no tool for, and takes as a message.
    Say(String),
}

pub(super) fn action(call: &Call, request: &ProviderRequest) -> Action {
    let offers = |name| request.offers_tool(name);
    let (name, input) = match call {
        Call::Shell { command, .. } => {
            (if offers("bash") { "bash" } else { "run_shell_command" }, json!({"command": command}))
        }
        // opencode withdraws `write` from an agent that may not edit, but not `read`.
        Call::WriteFile { path, text } if offers("write") || offers("read") => {
            ("write", json!({"filePath": path, "content": text}))
        }
        Call::WriteFile { path, text } => {
            ("write_file", json!({"file_path": for_qwen(request, path), "content": text}))
        }
        Call::Named { name, input } => (name.as_str(), input.clone()),
        Call::Mcp { server, tool, input } => {
            let name = mcp_name(request, server, tool);
            return Action::Use { name, input: input.clone() };
        }
        Call::Code(source) => ("exec", json!({"source": source})),
        Call::HostTool { name, input } => (host_tool_name(request, name), input.clone()),
        Call::Ask { question: text, choices } => {
            let mut question = question(text, choices);
            let name = if request.wire() == Wire::Gemini {
                question["type"] = json!("choice");
                "ask_user"
            } else if offers("ask_user_question") {
                question["multiSelect"] = json!(false);
                "ask_user_question"
            } else {
                "question"
            };
            (name, json!({"questions": [question]}))
        }
        Call::Plan(plan) if takes_a_plan(request) => ("exit_plan_mode", json!({"plan": plan})),
        Call::Plan(plan) => return Action::Say(plan.clone()),
        Call::Output(value) => return Action::Say(value.to_string()),
    };
    Action::Use { name: name.to_owned(), input }
}

/// qwen refuses a relative path. For any other CLI, the path is left as it is.
fn for_qwen(request: &ProviderRequest, path: &str) -> String {
    let folder = request.inputs().into_iter().find_map(|input| match input {
        Input::UserText(text) => text.split_once(QWEN_FOLDER)?.1.lines().next(),
        _ => None,
    });
    Path::new(folder.unwrap_or_default()).join(path).to_string_lossy().into_owned()
}

fn mcp_name(request: &ProviderRequest, server: &str, tool: &str) -> String {
    let [gemini, opencode, qwen] = [
        format!("mcp_{server}_{tool}"),
        format!("{server}_{tool}"),
        format!("mcp__{server}__{tool}"),
    ];
    [gemini, opencode].into_iter().find(|name| request.offers_tool(name)).unwrap_or(qwen)
}

/// These CLIs know a host's tool as the tool of an MCP server.
fn host_tool_name<'a>(request: &'a ProviderRequest, name: &'a str) -> &'a str {
    if request.offers_tool(name) {
        return name;
    }
    let suffix = format!("_{name}");
    let mut offered = request.tools().into_iter().filter_map(|tool| tool["name"].as_str());
    offered.find(|full| full.ends_with(&suffix)).unwrap_or(name)
}

/// qwen's tool does. gemini's has the same name, but takes a file.
fn takes_a_plan(request: &ProviderRequest) -> bool {
    request.tools().iter().any(|tool| {
        tool["name"] == "exit_plan_mode" && tool["parameters"]["properties"]["plan"].is_object()
    })
}
