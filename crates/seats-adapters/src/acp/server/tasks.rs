//! Makes a task of what the client sends.

use std::collections::HashSet;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use seats_core::{Capability, Effort, Image, McpServerSpec, Task};
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{invalid, parameters};
use super::settings::Settings;
use crate::acp::wire::{
    Block, McpServer, NamedValue, OpenSession, Resource, RpcError, SystemPrompt,
};

const LONGEST_SERVER_NAME: usize = 50;
const MOST_BLOCKS: usize = 1000;
const EFFORT: &str = "effort";
const DEFAULT_EFFORT: &str = "default";
const EFFORTS: [Effort; 6] =
    [Effort::Minimal, Effort::Low, Effort::Medium, Effort::High, Effort::XHigh, Effort::Max];

/// A request for a new session, or an earlier one.
#[derive(Deserialize)]
pub(super) struct Open {
    #[serde(flatten)]
    pub(super) session: OpenSession,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

impl Open {
    /// The pattern for each of the session's turns.
    pub(super) fn into_task(self, settings: &Settings) -> Result<Task, RpcError> {
        let OpenSession { cwd, mcp_servers, system_prompt, .. } = self.session;
        if !Path::new(&cwd).is_absolute() {
            return Err(invalid(format_args!("`cwd` must be an absolute path, not `{cwd}`")));
        }
        let mut task = settings.task.clone().in_folder(cwd);
        let in_meta = || system_prompt_in(&self.meta["systemPrompt"]);
        if let Some(prompt) = system_prompt.map_or_else(in_meta, |prompt| Ok(Some(prompt)))? {
            require(settings, Capability::Instructions, "a system prompt")?;
            let added = instructions(&prompt)?;
            let all: Vec<_> = task.instructions().into_iter().chain(added).collect();
            let all = all.join("\n\n");
            task = task.with_instructions(all);
        }
        let mut names: HashSet<_> = task.mcp_servers().keys().cloned().collect();
        for (name, server) in mcp_servers.into_iter().map(mcp_server) {
            require(settings, Capability::McpServers, "MCP servers")?;
            if !names.insert(name.clone()) {
                return Err(invalid(format_args!("two MCP servers are named `{name}`")));
            }
            task = task.with_mcp_server(name, server);
        }
        Ok(task)
    }
}

fn require(settings: &Settings, capability: Capability, what: &str) -> Result<(), RpcError> {
    let problem = || invalid(format_args!("unsupported: this agent cannot take {what}"));
    settings.supports(capability).then_some(()).ok_or_else(problem)
}

/// Clients that are older than the field send it in `_meta`, where a bare text means `override`.
fn system_prompt_in(meta: &Value) -> Result<Option<SystemPrompt>, RpcError> {
    let (mode, text) = match (meta, &meta["append"]) {
        (Value::String(text), _) => ("override", text),
        (_, Value::String(text)) => ("append", text),
        _ => return parameters(meta.clone()),
    };
    Ok(Some(SystemPrompt { mode: mode.to_owned(), content: vec![Block::text(text)] }))
}

fn instructions(prompt: &SystemPrompt) -> Result<Vec<&str>, RpcError> {
    let texts: Option<Vec<_>> = prompt.content.iter().map(Block::as_text).collect();
    texts
        .filter(|texts| prompt.mode == "append" && texts.iter().any(|text| !text.trim().is_empty()))
        .ok_or_else(|| invalid("a system prompt must have the mode `append`, and only text"))
}

/// The protocol's names are for people, and an agent makes its tools' names of them.
fn mcp_server(server: McpServer) -> (String, McpServerSpec) {
    let pairs = |list: Vec<NamedValue>| list.into_iter().map(|it| (it.name, it.value)).collect();
    let (name, server) = match server {
        McpServer::Stdio { name, command, args, env } => {
            let mut server = McpServerSpec::command(command, args);
            server.env = pairs(env);
            (name, server)
        }
        McpServer::Remote { transport, name, url, headers } => {
            let mut server = McpServerSpec::http(url);
            (server.transport, server.headers) = (Some(transport), pairs(headers));
            (name, server)
        }
    };
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    (name.chars().take(LONGEST_SERVER_NAME).map(plain).collect(), server)
}

/// One turn's task.
pub(super) fn with_prompt(
    mut task: Task,
    blocks: &[Block],
    settings: &Settings,
) -> Result<Task, RpcError> {
    if blocks.len() > MOST_BLOCKS {
        return Err(invalid(format_args!("a prompt may have at most {MOST_BLOCKS} blocks")));
    }
    let mut parts = Vec::new();
    for block in blocks {
        match block {
            Block::Text { text } => parts.push(text.clone()),
            Block::ResourceLink { uri, name } => parts.push(format!("[{name}]({uri})")),
            Block::Resource { resource: Resource { uri, text: Some(text), .. } } => {
                parts.push(format!("<resource uri={}>\n{text}\n</resource>", json!(uri)));
            }
            Block::Image { data, .. }
            | Block::Resource { resource: Resource { blob: Some(data), .. } } => {
                require(settings, Capability::Images, "images")?;
                let refused = |why: String| invalid(format_args!("cannot attach that: {why}"));
                let bytes = BASE64_STANDARD.decode(data).map_err(|e| refused(e.to_string()))?;
                task = task.with_image(Image::new(bytes).map_err(|e| refused(e.to_string()))?);
            }
            _ => return Err(invalid("a prompt may have text, images, links and resources")),
        }
    }
    match parts.join("\n") {
        text if !text.trim().is_empty() => Ok(task.with_prompt(text)),
        // No agent takes a prompt without words.
        _ if !task.images().is_empty() => Ok(task.with_prompt("See the attached image.")),
        _ => Err(invalid("the prompt is empty")),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SetOption {
    config_id: String,
    value: String,
}

impl SetOption {
    /// `None` leaves the effort to the host, or else to the agent.
    pub(super) fn effort(&self, settings: &Settings) -> Result<Option<Effort>, RpcError> {
        if self.config_id != EFFORT || !settings.supports(Capability::Effort) {
            return Err(invalid(format_args!("there is no option `{}`", self.config_id)));
        }
        (self.value != DEFAULT_EFFORT).then(|| self.value.parse().map_err(invalid)).transpose()
    }
}

pub(super) fn config_options(settings: &Settings, effort: Option<&Effort>) -> Value {
    if !settings.supports(Capability::Effort) {
        return json!([]);
    }
    let levels = [DEFAULT_EFFORT.to_owned()].into_iter().chain(EFFORTS.map(|it| it.to_string()));
    json!([{
        "id": EFFORT,
        "name": "Effort",
        "category": "thought_level",
        "type": "select",
        "currentValue": effort.map_or(DEFAULT_EFFORT.to_owned(), Effort::to_string),
        "options": levels.map(|level| json!({"value": level, "name": level})).collect::<Value>(),
    }])
}
