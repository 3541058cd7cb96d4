//! The call that an item stands for, and its result.

use seats_core::{ToolCall, ToolKind};

use super::meanings::ItemKind;
use super::wire::Item;
use crate::json;
use crate::provider::milliseconds;

pub(super) fn tool_call(item: &Item<'_>) -> Option<ToolCall> {
    let meaning = item.meaning()?;
    let (kind, name) = match meaning {
        ItemKind::Command => (ToolKind::Command, "exec_command"),
        ItemKind::Patch => (ToolKind::Other, "apply_patch"),
        ItemKind::Search => (ToolKind::Other, "web_search"),
        ItemKind::Collaboration => (ToolKind::Subagent, "agent"),
        ItemKind::Compaction => (ToolKind::Compaction, "compaction"),
        ItemKind::Timer | ItemKind::OtherCall => (ToolKind::Other, item.kind),
        ItemKind::Message
        | ItemKind::Step
        | ItemKind::UserMessage
        | ItemKind::Notice
        | ItemKind::Ignored => return None,
    };
    let input = json::text(item.command.or(item.arguments).or(item.changes).or(item.query));
    let mut call = ToolCall::new(&item.id, kind, item.tool.as_deref().unwrap_or(name));
    call.comparable_input = match item.cwd.as_ref().or(item.server.as_ref()) {
        Some(place) => Some(format!("{place}\n{input}")),
        // A search starts before its query is known. Such calls must not pass for repeats.
        None if input.is_empty() => Some(item.id.clone()),
        None => None,
    };
    if meaning == ItemKind::Timer {
        call.stated_time = item.duration_ms.and_then(milliseconds);
    }
    Some(call.with_input(input))
}

/// Where an item shows no result, its id stands in, so that such calls never look like a loop.
pub(super) fn result(item: &Item<'_>) -> String {
    match (item.exit_code, item.result.or(item.error).or(item.changes)) {
        (Some(code), _) => format!("status {code}\n{}", json::text(item.aggregated_output)),
        (None, Some(result)) => result.get().to_owned(),
        (None, None) if item.command.is_some() => "not run".to_owned(),
        (None, None) => item.id.clone(),
    }
}

pub(super) fn has_failed(item: &Item<'_>) -> bool {
    item.exit_code.is_some_and(|code| code != 0)
        || json::text(item.status) == "failed"
        || was_declined(item)
}

pub(super) fn was_declined(item: &Item<'_>) -> bool {
    json::text(item.status) == "declined"
}
