//! Finds the conversation and the tools in the body of a request, whatever its wire.

use serde_json::Value;

use super::Wire;

/// How the texts begin that the CLIs write themselves, and send in the user's name.
const INJECTED: &[&str] = &[
    // codex
    "<environment_context>",
    "<turn_aborted>",
    "<request_denied>", // the reason for a denial, which seats adds to the history
    "# AGENTS.md instructions",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "Another language model started to solve this problem",
    // claude
    "[Request interrupted by user",
    "This session is being continued from a previous conversation",
    CLAUDE_COMPACTION,
    // gemini
    "<session_context>",
    "<state_snapshot>",
    "Generate a new <state_snapshot>",
    "A previous <state_snapshot> exists",
    "Critically evaluate the <state_snapshot>",
    "System: Potential loop detected",
    // opencode
    "Attached media from tool result:",
    "What did we do so far?",
    "The previous request exceeded the provider's size limit",
    "Continue if you have next steps, or stop and ask",
];
pub(super) const CLAUDE_COMPACTION: &str = "CRITICAL: Respond with TEXT ONLY";

/// A piece of the conversation that came from the CLI's side.
pub(super) enum Input<'a> {
    UserText(&'a str),
    /// Its media type.
    Image(&'a str),
    ToolResult(&'a Value),
}

impl<'a> Input<'a> {
    pub(super) fn users_own_words(&self) -> Option<&'a str> {
        let Self::UserText(mut text) = *self else { return None };
        while let Some(reminder) = text.trim_start().strip_prefix("<system-reminder>") {
            text = reminder.split_once("</system-reminder>")?.1.trim_start();
        }
        let injected = INJECTED.iter().any(|opening| text.starts_with(opening));
        (!injected && !text.is_empty()).then_some(text)
    }
}

pub(super) fn messages(wire: Wire, body: &Value) -> &[Value] {
    elements(match wire {
        Wire::OpenAi => &body["input"],
        Wire::Anthropic | Wire::ChatCompletions => &body["messages"],
        Wire::Gemini => &body["contents"],
    })
}

/// Whether a message is part of the system prompt.
pub(super) fn is_system(wire: Wire, message: &Value) -> bool {
    // On Anthropic's wire, a message from the system is a reminder within the conversation.
    message["role"] == "developer" || message["role"] == "system" && wire != Wire::Anthropic
}

pub(super) fn system_texts(wire: Wire, body: &Value) -> Vec<&str> {
    let apart = [&body["instructions"], &body["system"], &body["systemInstruction"]["parts"]];
    let within = messages(wire, body).iter().filter(|message| is_system(wire, message));
    apart.into_iter().chain(within.map(|message| &message["content"])).flat_map(texts).collect()
}

/// OpenAI lists tool results beside the user's messages, and the others inside them.
pub(super) fn inputs(wire: Wire, body: &Value) -> Vec<Input<'_>> {
    let mut inputs = Vec::new();
    for item in messages(wire, body) {
        if item["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")) {
            inputs.push(Input::ToolResult(&item["output"]));
        } else if item["role"] == "tool" {
            inputs.push(Input::ToolResult(&item["content"]));
        } else if item["role"] == "user" {
            let content = &item[if wire == Wire::Gemini { "parts" } else { "content" }];
            inputs.extend(content.as_str().map(Input::UserText));
            let mut parts = elements(content).iter().peekable();
            while let Some(part) = parts.next() {
                // claude adds a newline to a text when it puts another straight after.
                let is_joined = wire == Wire::Anthropic
                    && parts.peek().is_some_and(|next| next["type"] == "text");
                inputs.extend(input_of(part, is_joined));
            }
        }
    }
    inputs
}

fn input_of(part: &Value, is_joined: bool) -> Option<Input<'_>> {
    if part["type"] == "tool_result" {
        Some(Input::ToolResult(&part["content"]))
    } else if let Some(response) = part.pointer("/functionResponse/response") {
        let said = response.get("output").or(response.get("error"));
        Some(Input::ToolResult(said.unwrap_or(response)))
    } else if let Some(text) = part["text"].as_str() {
        Some(Input::UserText(text.strip_suffix('\n').filter(|_| is_joined).unwrap_or(text)))
    } else {
        media_type(part).filter(|kind| kind.starts_with("image/")).map(Input::Image)
    }
}

fn media_type(part: &Value) -> Option<&str> {
    let at = |pointer| part.pointer(pointer)?.as_str();
    at("/source/media_type").or(at("/inlineData/mimeType")).or_else(|| {
        let url = at("/image_url").or(at("/image_url/url"))?;
        Some(url.strip_prefix("data:")?.split_once(';')?.0)
    })
}

/// The definition of each tool on offer, and of each namespace.
pub(super) fn tools(wire: Wire, body: &Value) -> Vec<&Value> {
    fn among(list: &Value) -> Vec<&Value> {
        let with_members = |entry| {
            let own = Value::get(entry, "function").unwrap_or(entry);
            [vec![own], among(&entry["tools"]), among(&entry["functionDeclarations"])].concat()
        };
        elements(list).iter().flat_map(with_members).filter(|it| it["name"].is_string()).collect()
    }
    // For some models, codex lists the tools in the conversation.
    messages(wire, body).iter().chain([body]).flat_map(|item| among(&item["tools"])).collect()
}

pub(super) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// On every wire, content is a string or a list of parts.
pub(super) fn texts(content: &Value) -> Vec<&str> {
    let parts = elements(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}
