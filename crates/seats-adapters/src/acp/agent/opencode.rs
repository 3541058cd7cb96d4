//! How opencode is started.

use std::path::Path;

use seats_core::{Access, Failure, FailureKind, Task, unblock};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::program::Program;

/// It always serves its whole API on a port, wherever the user's settings say.
pub(super) const ARGUMENTS: [&str; 4] = ["acp", "--hostname=127.0.0.1", "--port=0", "--mdns=false"];
pub(super) const PASSWORD_VARIABLE: &str = "OPENCODE_SERVER_PASSWORD";

/// The mode that stands for a task's access level. opencode calls it an agent.
pub(super) const MODE: &str = "seats-access";

/// A command that opencode does not know. It answers with the cost so far, and asks no model.
pub(super) const EMPTY_COMMAND: &str = "/seats-does-nothing";

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) fn new_password() -> String {
    Uuid::new_v4().simple().to_string()
}

/// The task, with the configuration that its access level needs.
///
/// The level gets a mode of its own, whose rules come after all of the user's and so outrank them.
pub(super) async fn configured(program: &Program, task: Task) -> Result<Task, Failure> {
    let Some(access) = task.access() else { return Ok(task) };
    // A subagent has other rules, and opencode never passes on what it asks.
    let asking = |edit: Value| json!({"edit": edit, "bash": "ask", "external_directory": "ask", "task": "deny"});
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
    modes.insert(MODE.into(), json!({"mode": "primary", "permission": rules}));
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
