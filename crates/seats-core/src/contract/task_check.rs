//! Refuses a task whose options are wrong, or are more than an agent can honour.

use crate::contract::adapter::{Adapter, Capability};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::task::Task;
use crate::support::text::one_line;

/// An agent prefixes a tool's name with its server's, and providers take 64 characters in all.
const LONGEST_NAME: usize = 50;

pub(crate) fn check_options(adapter: &dyn Adapter, task: &Task) -> Result<(), Failure> {
    if let Some((_, what)) = needs_of(task).find(|(needed, _)| !adapter.supports(*needed)) {
        let detail = format!("{} cannot {what}", adapter.name());
        return Err(Failure::new(FailureKind::Unsupported, detail));
    }
    if task.grant().has_write_rule() && adapter.is_remote() {
        let detail = "a `write:` rule cannot be checked against a remote worker's files; \
                      leave those requests to an approver";
        return Err(Failure::new(FailureKind::Unsupported, detail));
    }
    mistake_in(task).map_or(Ok(()), |mistake| Err(Failure::new(FailureKind::Setup, mistake)))
}

/// Refuses an option that would be lost in a hand-off. Whatever else is wrong with the fallback
/// matters only if it is needed.
///
/// A [`Run`](crate::Run) makes this check itself. It is for a host that does its own hand-off.
pub async fn check_fallback(fallback: &dyn Adapter, task: &Task) -> Result<(), Failure> {
    let task = task.clone().in_new_conversation();
    if needs_of(&task).next().is_none() {
        return Ok(());
    }
    let checked = match check_options(fallback, &task) {
        Ok(()) => fallback.check(&task).await,
        refused => refused,
    };
    match checked {
        Err(failure) if failure.kind() == FailureKind::Unsupported => {
            Err(failure.map_detail(|detail| format!("as the fallback, {detail}")))
        }
        _ => Ok(()),
    }
}

/// What the task's options need of an agent, each with the words that follow "cannot".
fn needs_of(task: &Task) -> impl Iterator<Item = (Capability, &'static str)> {
    let needs = [
        (task.has_literal_prompt(), Capability::LiteralPrompt, "take a prompt as literal text"),
        (task.instructions().is_some(), Capability::Instructions, "take instructions"),
        (task.effort().is_some(), Capability::Effort, "be told an effort"),
        (task.schema().is_some(), Capability::Schema, "answer to a schema"),
        (!task.images().is_empty(), Capability::Images, "take images"),
        (!task.mcp_servers().is_empty(), Capability::McpServers, "be given MCP servers"),
        (!task.tools().is_empty(), Capability::HostTools, "call the host's tools"),
        (task.access().is_some(), Capability::Access, "be told an access level"),
        (task.forks(), Capability::Fork, "fork a conversation"),
        (task.plans_first(), Capability::Plan, "propose a plan first"),
    ];
    needs.into_iter().filter_map(|(is_set, capability, what)| is_set.then_some((capability, what)))
}

fn mistake_in(task: &Task) -> Option<String> {
    if task.forks() && task.conversation_id().is_none() {
        return Some("there is nothing to fork; name the conversation to resume".to_owned());
    }
    if task.schema().is_some_and(|schema| !schema.is_object()) {
        return Some("the schema must be a JSON object".to_owned());
    }
    let tools = task.tools().iter().map(|tool| {
        let problem = "needs the schema of an object, with `\"type\": \"object\"`";
        ("tool", tool.name(), (tool.schema()["type"] != "object").then_some(problem))
    });
    let servers =
        task.mcp_servers().iter().map(|(name, server)| ("MCP server", &**name, server.problem()));
    tools.chain(servers).find_map(|(what, name, problem)| {
        let is_plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
        if is_plain && (1..=LONGEST_NAME).contains(&name.len()) {
            problem.map(|problem| format!("the {what} `{name}` {problem}"))
        } else {
            let name = one_line(name, 2 * LONGEST_NAME);
            Some(format!(
                "name the {what} `{name}` with 1 to {LONGEST_NAME} letters, digits, _ or -"
            ))
        }
    })
}
