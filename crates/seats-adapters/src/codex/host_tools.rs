//! Which of the host's tools codex can call.
//!
//! A thread keeps the tools that it was started with, through every resume and fork. app-server can
//! neither change nor list them, so they are read from the thread's rollout.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use seats_core::{Failure, HostTool, Task, unblock};
use serde_json::Value;

use super::home;
use crate::program::Program;
use crate::provider::unsupported;

/// codex keeps its own tool of such a name, and drops the host's.
const TAKEN: [&str; 12] = [
    "apply_patch",
    "exec",
    "exec_command",
    "list_agent_models",
    "list_mcp_resources",
    "request_user_input",
    "request_user_input_async",
    "tool_search",
    "update_plan",
    "view_image",
    "wait",
    "write_stdin",
];

const LONGEST_FIRST_LINE: u64 = 16 << 20;

pub(super) fn check_names(task: &Task) -> Result<(), Failure> {
    let is_taken =
        |name: &&str| TAKEN.contains(name) || *name == "mcp" || name.starts_with("mcp__");
    match task.tools().iter().map(HostTool::name).find(is_taken) {
        Some(name) => Err(unsupported(format!("codex keeps the name `{name}`; rename that tool"))),
        None => Ok(()),
    }
}

/// Refuses to resume a thread that lacks one of the task's tools. A retry's thread has them all.
pub(super) async fn check_thread(program: &Program, task: &Task) -> Result<(), Failure> {
    let is_due = !task.tools().is_empty() && !task.has_begun();
    let Some(id) = task.conversation_id().filter(|_| is_due) else { return Ok(()) };
    let (home, thread) = (home::of(program, task), id.to_owned());
    let stored = unblock(move || tools_in(&home::find_rollout(&home?, &thread)?));
    let Some(stored) = stored.await.ok().flatten() else {
        return Err(unsupported(format!(
            "cannot tell whether conversation `{id}` has the host's tools, since codex's log of \
             it is not on this machine; start a new conversation"
        )));
    };
    let is_stored = |tool: &HostTool| {
        stored.iter().any(|it| it["name"] == tool.name() && it["inputSchema"] == *tool.schema())
    };
    match task.tools().iter().find(|tool| !is_stored(tool)) {
        Some(tool) => Err(unsupported(format!(
            "codex cannot add or change the tool `{}` in a conversation that has begun; \
             start a new one",
            tool.name()
        ))),
        None => Ok(()),
    }
}

fn tools_in(rollout: &Path) -> Option<Vec<Value>> {
    let file = BufReader::new(File::open(rollout).ok()?.take(LONGEST_FIRST_LINE));
    let first: Value = serde_json::from_str(&file.lines().next()?.ok()?).ok()?;
    Some(first["payload"]["dynamic_tools"].as_array().cloned().unwrap_or_default())
}
