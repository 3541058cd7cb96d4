//! A task's options, as the parameters of a thread and of its turns.

use base64::prelude::{BASE64_STANDARD, Engine};
use seats_core::{Attempt, HostTool, Image, Task};
use serde_json::{Map, Value, json};

use super::planning::Planning;
use crate::codex::Codex;
use crate::codex::options::{mcp_server, sandbox_mode};
use crate::codex::wire::Opened;

/// The request that opens the task's thread.
pub(super) fn for_thread(codex: &Codex, attempt: &Attempt) -> (&'static str, Value) {
    let task = &attempt.task;
    let (method, mut params) = match task.conversation_id() {
        None => ("thread/start", json!({"experimentalRawEvents": true})),
        Some(id) if task.forks() => ("thread/fork", json!({"threadId": id, "excludeTurns": true})),
        Some(id) => ("thread/resume", json!({"threadId": id, "excludeTurns": true})),
    };
    // Without these, a resumed thread keeps its old folder and model.
    params["cwd"] = ".".into();
    params["model"] = json!(codex.model);
    // It keeps its sandbox too, whatever the settings now say.
    if codex.is_read_only && task.conversation_id().is_some() {
        (params["sandbox"], params["approvalPolicy"]) = ("read-only".into(), "never".into());
    }
    if let Some(access) = task.access() {
        params["sandbox"] = sandbox_mode(access).into();
    }
    if task.conversation_id().is_none() && !task.tools().is_empty() {
        params["dynamicTools"] = task.tools().iter().map(dynamic_tool).collect();
    }
    let servers = task.mcp_servers().iter();
    let mut config: Map<_, _> =
        servers.map(|(name, server)| (format!("mcp_servers.{name}"), mcp_server(server))).collect();
    if attempt.has_answerer {
        config.insert("features.default_mode_request_user_input".into(), true.into());
        config.insert("suppress_unstable_features_warning".into(), true.into());
    }
    if !config.is_empty() {
        params["config"] = config.into();
    }
    (method, params)
}

/// What every turn is started with.
#[derive(Default)]
pub(super) struct TurnOptions {
    pub(super) instructions: Option<String>,
    schema: Option<Value>,
    effort: Option<String>,
    /// What the thread has. A change of mode must repeat both, or codex resets them.
    pub(super) model: Option<String>,
    threads_effort: Option<String>,
}

impl TurnOptions {
    pub(super) fn new(task: &Task) -> Self {
        Self {
            instructions: task.instructions().map(str::to_owned),
            schema: task.schema().cloned(),
            effort: task.effort().map(ToString::to_string),
            ..Self::default()
        }
    }

    pub(super) fn thread_opened(&mut self, opened: &Opened) {
        self.model.clone_from(&opened.model);
        self.threads_effort.clone_from(&opened.reasoning_effort);
    }

    pub(super) fn for_turn(&self, planning: &Planning) -> Value {
        let mut params = json!({});
        // `developerInstructions` would replace the user's own, and a resumed thread ignores it.
        if let Some(text) = &self.instructions {
            params["additionalContext"] =
                json!({"instructions": {"kind": "application", "value": text}});
        }
        if let Some(effort) = &self.effort {
            params["effort"] = json!(effort);
        }
        // A plan cannot be written as JSON.
        if let Some(schema) = self.schema.as_ref().filter(|_| !planning.is_drafting()) {
            params["outputSchema"] = schema.clone();
        }
        if let Some(mode) = planning.mode() {
            let effort = self.effort.as_ref().or(self.threads_effort.as_ref());
            let settings = json!({"model": self.model, "reasoning_effort": effort});
            params["collaborationMode"] = json!({"mode": mode, "settings": settings});
        }
        params
    }
}

pub(super) fn text_input(text: String) -> Value {
    json!({"type": "text", "text": text})
}

pub(super) fn image_input(image: &Image) -> Value {
    let mut url = format!("data:{};base64,", image.media_type());
    BASE64_STANDARD.encode_string(image.bytes(), &mut url);
    json!({"type": "image", "url": url})
}

fn dynamic_tool(tool: &HostTool) -> Value {
    json!({
        "type": "function",
        "name": tool.name(),
        "description": tool.description(),
        "inputSchema": tool.schema(),
    })
}
