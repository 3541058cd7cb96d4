//! The parts of app-server's messages that matter here.

use std::path::PathBuf;

use seats_core::Usage;
use seats_core::transcript::UsageReport;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::meanings::{self, ItemKind};
use crate::codec::Output;
use crate::json;

/// The type of a line of `exec`, or of an event in the rollout.
#[derive(Deserialize)]
pub(super) struct Tag<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
}

/// A request, a notification or a response.
#[derive(Deserialize)]
pub(super) struct Rpc<'a> {
    pub(super) id: Option<&'a RawValue>,
    pub(super) method: Option<&'a str>,
    pub(super) params: Option<&'a RawValue>,
    pub(super) result: Option<&'a RawValue>,
    pub(super) error: Option<Error>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Opened {
    pub(super) thread: Thread,
    pub(super) model: Option<String>,
    pub(super) reasoning_effort: Option<String>,
    pub(super) collaboration_mode: Option<CollaborationMode>,
}

#[derive(Deserialize)]
pub(super) struct CollaborationMode {
    pub(super) mode: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    pub(super) id: String,
    pub(super) updated_at: Option<u64>,
    pub(super) originator: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct TurnInfo {
    pub(super) id: String,
    pub(super) status: Option<String>,
    pub(super) error: Option<Error>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Error {
    pub(super) message: String,
    pub(super) code: Option<i64>,
    /// A name, or an object of one name with an `httpStatusCode` inside.
    pub(super) codex_error_info: Option<Box<RawValue>>,
    pub(super) additional_details: Option<String>,
}

impl Error {
    pub(super) fn mentions(&self, words: &str) -> bool {
        self.additional_details.iter().chain([&self.message]).any(|text| text.contains(words))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TokenUsage {
    pub(super) last: Tokens,
    pub(super) total: Tokens,
    pub(super) model_context_window: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    #[serde(alias = "input_tokens")]
    pub(super) input_tokens: u64,
    #[serde(alias = "output_tokens")]
    pub(super) output_tokens: u64,
    #[serde(default, alias = "cached_input_tokens")]
    cached_input_tokens: u64,
}

impl Tokens {
    pub(super) fn usage(self) -> Usage {
        Usage::default()
            .with_tokens(self.input_tokens, self.output_tokens)
            .with_cached_input_tokens(self.cached_input_tokens)
    }

    /// The report of one response. Only the main agent's says how full the context is.
    pub(super) fn of_a_response(self, is_main: bool, context_window: Option<u64>) -> UsageReport {
        let mut report = UsageReport::new(self.usage().with_turns(1));
        if is_main {
            report.context_tokens = Some(self.input_tokens.saturating_add(self.output_tokens));
            report.context_window = context_window;
        }
        report
    }
}

/// An item of a turn, as app-server, `exec` or the rollout shows it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Item<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    pub(super) id: String,
    #[serde(alias = "message")]
    pub(super) text: Option<String>,
    /// The rollout's form of a message's text, or reasoning in full.
    #[serde(alias = "raw_content")]
    content: Option<&'a RawValue>,
    #[serde(alias = "summary_text")]
    summary: Option<&'a RawValue>,
    pub(super) phase: Option<String>,
    pub(super) delivery: Option<String>,
    pub(super) questions: Option<&'a RawValue>,
    pub(super) status: Option<&'a RawValue>,
    pub(super) cwd: Option<String>,
    pub(super) server: Option<String>,
    pub(super) duration_ms: Option<f64>,
    pub(super) tool: Option<String>,
    #[serde(alias = "process_id")]
    pub(super) process_id: Option<String>,
    pub(super) command: Option<&'a RawValue>,
    pub(super) arguments: Option<&'a RawValue>,
    pub(super) query: Option<&'a RawValue>,
    pub(super) changes: Option<&'a RawValue>,
    pub(super) path: Option<&'a RawValue>,
    pub(super) prompt: Option<&'a RawValue>,
    #[serde(alias = "content_items")]
    pub(super) content_items: Option<&'a RawValue>,
    #[serde(alias = "agent_path")]
    pub(super) agent_path: Option<String>,
    #[serde(alias = "aggregated_output")]
    pub(super) aggregated_output: Option<&'a RawValue>,
    pub(super) result: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
    #[serde(alias = "exit_code")]
    pub(super) exit_code: Option<i64>,
    #[serde(alias = "agent_thread_id")]
    pub(super) agent_thread_id: Option<String>,
    #[serde(alias = "receiver_thread_ids")]
    pub(super) receiver_thread_ids: Option<Vec<String>>,
    #[serde(rename = "kind")]
    pub(super) activity: Option<&'a RawValue>,
}

impl<'a> Item<'a> {
    /// Reports an item whose type is not known.
    pub(super) fn read(json: &'a RawValue, out: &mut Output) -> Option<Self> {
        let item: Self = json::read("item", json.get(), out)?;
        if item.meaning().is_none() {
            out.unknown(item.kind, json.get());
        }
        Some(item)
    }

    pub(super) fn meaning(&self) -> Option<ItemKind> {
        meanings::item(self.kind)
    }

    pub(super) fn message_text(&self) -> String {
        self.text.clone().unwrap_or_else(|| result_text(self.content))
    }

    pub(super) fn is_plan(&self) -> bool {
        matches!(self.kind, "plan" | "Plan")
    }

    pub(super) fn is_reasoning(&self) -> bool {
        matches!(self.kind, "reasoning" | "Reasoning")
    }

    /// Its summary, or else all of it.
    pub(super) fn reasoning_text(&self) -> String {
        let joined = |parts: Option<&RawValue>| {
            let parts: Vec<String> = serde_json::from_str(parts?.get()).ok()?;
            Some(parts.join("\n\n")).filter(|text| !text.is_empty())
        };
        let text = joined(self.summary).or_else(|| joined(self.content));
        text.or_else(|| self.text.clone()).unwrap_or_default()
    }

    pub(super) fn mcp_name(&self) -> Option<String> {
        Some(mcp_name(self.server.as_ref()?, self.tool.as_ref()?))
    }

    /// What a message asks of the user, while the model works on.
    pub(super) fn question(&self) -> Option<String> {
        let title = json::find_string(self.questions?.get(), "title")?;
        Some(format!("the model asked: {title}"))
    }

    pub(super) fn waits_for_subagents(&self) -> bool {
        self.kind == "collabAgentToolCall" && self.tool.as_deref() == Some("wait")
    }

    /// Its form depends on the model.
    pub(super) fn starts_a_subagent(&self) -> bool {
        self.activity.map(RawValue::get) == Some(r#""started""#)
            || self.meaning() == Some(ItemKind::Collaboration)
                && matches!(self.tool.as_deref(), Some("spawnAgent" | "spawn_agent"))
    }

    /// The thread of the subagent that this item started.
    pub(super) fn spawned_thread(&self) -> Option<&String> {
        let receiver = || self.receiver_thread_ids.as_ref()?.first();
        self.agent_thread_id.as_ref().or_else(receiver).filter(|_| self.starts_a_subagent())
    }
}

/// An item as the model sees it.
#[derive(Deserialize)]
pub(super) struct RawItem<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    pub(super) call_id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    #[serde(alias = "input")]
    pub(super) arguments: Option<&'a RawValue>,
    pub(super) output: Option<&'a RawValue>,
}

/// The fields of every request that app-server makes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asked<'a> {
    pub(super) thread_id: Option<String>,
    pub(super) kind: Option<&'a str>,
    pub(super) item_id: Option<String>,
    pub(super) command: Option<String>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) reason: Option<String>,
    pub(super) grant_root: Option<&'a RawValue>,
    pub(super) network_approval_context: Option<&'a RawValue>,
    pub(super) additional_permissions: Option<&'a RawValue>,
    pub(super) permissions: Option<&'a RawValue>,
    pub(super) server_name: Option<String>,
    pub(super) message: Option<String>,
    pub(super) requested_schema: Option<&'a RawValue>,
    pub(super) url: Option<String>,
    pub(super) questions: Option<&'a RawValue>,
    pub(super) call_id: Option<String>,
    pub(super) tool: Option<String>,
    pub(super) arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    pub(super) meta: Option<&'a RawValue>,
}

impl Asked<'_> {
    /// Whether it says nothing of what is asked for.
    pub(super) fn is_bare(&self) -> bool {
        let wider = self.network_approval_context.or(self.additional_permissions);
        self.command.is_none() && self.kind.is_none() && wider.is_none()
    }
}

#[derive(Deserialize)]
pub(super) struct RolloutLine<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    pub(super) payload: &'a RawValue,
}

/// A raw result is a string, or a list of parts.
pub(super) fn result_text(output: Option<&RawValue>) -> String {
    #[derive(Deserialize)]
    struct Part {
        text: String,
    }

    let parts = output.and_then(|raw| serde_json::from_str::<Vec<Part>>(raw.get()).ok());
    parts.map_or_else(|| json::text(output), |parts| parts.into_iter().map(|p| p.text).collect())
}

/// An MCP server's tool, as a grant's rule names it.
pub(super) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}
