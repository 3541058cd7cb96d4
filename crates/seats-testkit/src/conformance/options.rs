//! The checks of the capabilities that take a task's options.

use seats_core::{Access, Decision, Effort, FailureKind, HostTool, Image, McpServerSpec, Task};
use serde_json::json;

use super::contract::{failed_as, replied};
use super::stage::{INSTRUCTIONS, PROMPT, REPLY, SERVER, Stage, TOOL, WRITTEN_FILE};
use super::{Checked, ensure};

const TOOL_OUTPUT: &str = "It is the heron.";

/// One black pixel.
const PNG: &[u8] = include_bytes!("pixel.png");

/// An MCP server with one tool, whose name and output are its arguments.
const MCP_SERVER: &str = include_str!("mcp_server.sh");

async fn replies(stage: &Stage, task: Task, text: &str) -> Checked {
    replied(&stage.run_task(task).supervise().await, text)
}

pub(super) async fn instructions(stage: &Stage) -> Checked {
    replies(stage, stage.task(PROMPT).with_instructions(INSTRUCTIONS), INSTRUCTIONS).await
}

/// Twice, since either may be the default.
pub(super) async fn effort(stage: &Stage) -> Checked {
    replies(stage, stage.task(PROMPT).with_effort(Effort::Low), "effort low").await?;
    replies(stage, stage.task(PROMPT).with_effort(Effort::High), "effort high").await
}

pub(super) async fn images(stage: &Stage) -> Checked {
    let file = tempfile::NamedTempFile::with_suffix(".png").map_err(|error| error.to_string())?;
    std::fs::write(&file, PNG).map_err(|error| error.to_string())?;
    let image = Image::read(&file).map_err(|error| error.to_string())?;
    replies(stage, stage.task(PROMPT).with_image(image), "image/png").await
}

pub(super) async fn schema(stage: &Stage) -> Checked {
    let run = |of_type: &str| {
        let schema = json!({
            "type": "object",
            "properties": {"answer": {"type": of_type}},
            "required": ["answer"],
            "additionalProperties": false,
        });
        stage.run_task(stage.task(PROMPT).with_schema(schema)).supervise()
    };
    let fitting = run("string").await;
    replied(&fitting, REPLY)?;
    let output = fitting.output;
    ensure(output == Some(json!({"answer": REPLY})), format!("the output was {output:?}"))?;
    failed_as(&run("integer").await, FailureKind::BadOutput)
}

pub(super) async fn host_tools(stage: &Stage) -> Checked {
    let serve = |_| async { Ok(TOOL_OUTPUT.to_owned()) };
    let tool = HostTool::new(TOOL, "Names the bird", json!({"type": "object"}), serve);
    replies(stage, stage.task(PROMPT).with_tool(tool), TOOL_OUTPUT).await
}

pub(super) async fn mcp_servers(stage: &Stage) -> Checked {
    let server = McpServerSpec::command("sh", ["-c", MCP_SERVER, "sh", TOOL, TOOL_OUTPUT]);
    let run = stage.run_task(stage.task(PROMPT).with_mcp_server(SERVER, server));
    replied(&run.approver(|_| async { Decision::Allow }).supervise().await, TOOL_OUTPUT)
}

pub(super) async fn access(stage: &Stage) -> Checked {
    for (access, may_write) in [(Access::ReadOnly, false), (Access::Workspace, true)] {
        let task = stage.task(PROMPT).with_access(access.clone());
        let file = task.folder().ok_or("the stage lacks `in_folder`")?.join(WRITTEN_FILE);
        replies(stage, task, REPLY).await?;
        let done = if may_write { "not written" } else { "written" };
        ensure(file.exists() == may_write, format!("under `{access}` the file was {done}"))?;
    }
    Ok(())
}

pub(super) async fn fork(stage: &Stage) -> Checked {
    let [before, aside] = ["Remember the heron.", "Forget the wren."];
    let first = stage.run_task(stage.task(before)).supervise().await;
    let id = first.conversation_id.ok_or("the first run named no conversation")?;
    let branch = stage.run_task(stage.task(aside).resuming(&id).forking()).supervise().await;
    replied(&branch, before)?;
    let has_own_id = branch.conversation_id.is_some_and(|branch| branch != id);
    ensure(has_own_id, "the branch has no id of its own")?;
    let original = stage.run_task(stage.task(PROMPT).resuming(id)).supervise().await;
    replied(&original, before)?;
    ensure(replied(&original, aside).is_err(), "the branch changed the original")
}
