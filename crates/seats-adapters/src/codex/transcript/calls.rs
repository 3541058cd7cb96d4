//! What an item says of its call, as app-server, `exec` or the rollout shows it.

use std::path::{Path, PathBuf};

use seats_core::transcript::{CallKind, CallStatus, ToolFinished, ToolStarted};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::changes::changed_paths;
use crate::codex::items;
use crate::codex::meanings::ItemKind;
use crate::codex::wire::Item;
use crate::json;

pub(super) const SPAWN: &str = "spawn_agent";

const SHELLS: [&str; 5] = ["bash", "zsh", "sh", "dash", "ksh"];

pub(super) fn started(item: &Item<'_>) -> Option<ToolStarted> {
    let call = |kind, name: &str, input| {
        let mut call = ToolStarted::new(&item.id, kind, name);
        call.input = input;
        call
    };
    let value = |raw: Option<&RawValue>| serde_json::from_str::<Value>(raw?.get()).ok();
    let tool = item.tool.as_deref().unwrap_or(item.kind);
    let prompt = || Some(json!({"prompt": value(item.prompt)?}));
    Some(match item.meaning()? {
        _ if item.starts_a_subagent() => {
            let name = || Some(json!({"name": item.agent_path.as_ref()?}));
            call(CallKind::Subagent, SPAWN, prompt().or_else(name))
        }
        ItemKind::Command => {
            let mut call = call(CallKind::Execute, "exec_command", None);
            call.command = item.command.map(command_line);
            call.folder = item.cwd.as_deref().map(local_path);
            call
        }
        ItemKind::Patch => {
            let mut call = call(CallKind::Edit, "apply_patch", None);
            call.paths = changed_paths(item.changes.map_or("", RawValue::get));
            call
        }
        ItemKind::Search => {
            call(CallKind::Search, "web_search", Some(json!({"query": value(item.query)})))
        }
        ItemKind::Collaboration => call(CallKind::Other, tool, prompt()),
        ItemKind::Compaction => call(CallKind::Think, "compaction", None),
        ItemKind::Timer => {
            call(CallKind::Other, "sleep", Some(json!({"duration_ms": item.duration_ms})))
        }
        ItemKind::OtherCall => {
            let name = item.mcp_name().unwrap_or_else(|| tool.to_owned());
            call(CallKind::Other, &name, value(item.arguments))
        }
        // Of the steps, only a look at an image has a path.
        ItemKind::Step => {
            let mut call = call(CallKind::Read, "view_image", None);
            call.paths = vec![local_path(&json::text(Some(item.path?)))];
            call
        }
        ItemKind::Message | ItemKind::UserMessage | ItemKind::Notice | ItemKind::Ignored => {
            return None;
        }
    })
}

pub(super) fn finished(item: &Item<'_>) -> ToolFinished {
    let status = if items::was_declined(item) {
        CallStatus::Denied
    } else if items::has_failed(item) {
        CallStatus::Failed
    } else {
        CallStatus::Ok
    };
    let mut finished = ToolFinished::new(&item.id, status, output(item));
    finished.exit_code = item.exit_code.and_then(|code| code.try_into().ok());
    finished
}

fn output(item: &Item<'_>) -> String {
    if let Some(error) = item.error {
        return json::find_string(error.get(), "message").unwrap_or_else(|| json::text(item.error));
    }
    let content = || json::find(item.result?.get(), "content");
    let parts = item.content_items.map(RawValue::get).or_else(content);
    match parts.and_then(|parts| serde_json::from_str::<Vec<Value>>(parts).ok()) {
        Some(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        None => json::text(item.aggregated_output),
    }
}

/// The rollout has a command's words, and the others a line that quotes them.
fn command_line(command: &RawValue) -> String {
    match serde_json::from_str::<Vec<String>>(command.get()) {
        Ok(words) => script_in(&words)
            .or_else(|| shlex::try_join(words.iter().map(String::as_str)).ok())
            .unwrap_or_default(),
        Err(_) => as_written(&json::text(Some(command))),
    }
}

/// A command line without the `bash -lc` that codex puts around what the model wrote.
pub(in crate::codex) fn as_written(line: &str) -> String {
    shlex::split(line).and_then(|words| script_in(&words)).unwrap_or_else(|| line.to_owned())
}

fn script_in(words: &[String]) -> Option<String> {
    let [shell, flag, script] = words else { return None };
    let is_shell = SHELLS.contains(&Path::new(shell).file_name()?.to_str()?);
    (is_shell && matches!(flag.as_str(), "-lc" | "-c")).then(|| script.clone())
}

/// The rollout writes a path as a `file:` URL.
fn local_path(path: &str) -> PathBuf {
    match path.strip_prefix("file://") {
        Some(path) => {
            percent_encoding::percent_decode_str(path).decode_utf8_lossy().as_ref().into()
        }
        None => path.into(),
    }
}
