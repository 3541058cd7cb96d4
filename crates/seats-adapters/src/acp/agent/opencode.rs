//! How opencode is started.

use std::path::Path;

use seats_core::{Access, Failure, FailureKind, Task, unblock};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::program::Program;

/// It always serves its whole API on a port, wherever the user's settings say.
pub(super) const ARGUMENTS: [&str; 4] = ["acp", "--hostname=127.0.0.1", "--port=0", "--mdns=false"];
pub(super) const PASSWORD_VARIABLE: &str = "OPENCODE_SERVER_PASSWORD";

/// A command that opencode does not know. It answers with the cost so far, and asks no model.
pub(super) const EMPTY_COMMAND: &str = "/seats-does-nothing";

/// A write to one of these becomes a command or a permission in the next run.
const PROTECTED: [&str; 4] = ["*.git", "*.git/*", "*.opencode/*", "*opencode.json*"];

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) fn new_password() -> String {
    Uuid::new_v4().simple().to_string()
}

/// A name for the mode that stands for an access level; opencode calls that an agent. It is random,
/// since a project's file could add rules to a mode whose name it knew.
pub(super) fn new_mode() -> String {
    format!("seats-{}", Uuid::new_v4().simple())
}

pub(super) fn check(program: &Program, task: &Task) -> Result<(), Failure> {
    task.access().map_or(Ok(()), |_| users_config(program, task).map(drop))
}

/// The task, with the configuration that its access level needs.
///
/// The rules of `mode` come after all of the user's, and so outrank them.
pub(super) async fn configured(program: &Program, task: Task, mode: &str) -> Result<Task, Failure> {
    let Some(access) = task.access() else { return Ok(task) };
    let asking = |edit: Value| {
        let protected = Map::from_iter(PROTECTED.map(|files| (files.to_owned(), "ask".into())));
        json!({
            "bash": "ask",
            "edit": edit,
            // The last match holds, and this key is the later one whether or not they are sorted.
            "edit*": protected,
            "external_directory": "ask",
            // A subagent has other rules, and opencode never passes on what it asks.
            "task": "deny",
        })
    };
    let rules = match access {
        Access::Full => json!({"*": "allow"}),
        Access::Workspace => asking(edits_in_folder(program, &task).await),
        _ => asking(json!("ask")),
    };
    let mut config = users_config(program, &task)?;
    if *access == Access::Full {
        config.insert("permission".into(), rules.clone());
    }
    let mut modes = config.get("agent").and_then(Value::as_object).cloned().unwrap_or_default();
    modes.insert(mode.into(), json!({"mode": "primary", "permission": rules}));
    config.insert("agent".into(), modes.into());
    Ok(task.with_env(CONFIG_VARIABLE, Value::from(config).to_string()))
}

/// opencode takes the whole repository for its folder, and matches paths from the top of that.
async fn edits_in_folder(program: &Program, task: &Task) -> Value {
    let folder = task.folder().unwrap_or(Path::new(".")).to_owned();
    let look = move || {
        let folder = folder.canonicalize().ok()?;
        let top = folder.ancestors().find(|top| top.join(".git").exists())?;
        Some(folder.strip_prefix(top).ok()?.to_str()?.to_owned())
    };
    let below = if program.is_remote { None } else { unblock(look).await.ok().flatten() };
    match below.filter(|below| !below.is_empty()) {
        Some(below) => json!({"*": "ask", format!("{below}/*"): "allow"}),
        None => json!("allow"),
    }
}

fn users_config(program: &Program, task: &Task) -> Result<Map<String, Value>, Failure> {
    let Some(text) = program.variable(task, CONFIG_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(Map::new());
    };
    serde_json::from_slice(text.as_encoded_bytes()).map_err(|_| {
        let detail = format!(
            "an access level adds to {CONFIG_VARIABLE}, which must then be a JSON object with no \
             comments; or move it to a file, and name that in OPENCODE_CONFIG"
        );
        Failure::new(FailureKind::Setup, detail)
    })
}
