//! The parts of app-server's messages that matter here.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::provider::from_unix;

/// A request, a notification or a response.
#[derive(Deserialize)]
pub(super) struct Rpc<'a> {
    pub(super) id: Option<&'a RawValue>,
    pub(super) method: Option<&'a str>,
    pub(super) params: Option<&'a RawValue>,
    pub(super) result: Option<&'a RawValue>,
    pub(super) error: Option<Error>,
}

/// The fields of every notification that is acted on.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params<'a> {
    pub(super) thread_id: Option<&'a str>,
    pub(super) item_id: Option<String>,
    pub(super) delta: Option<String>,
    pub(super) item: Option<&'a RawValue>,
    pub(super) turn: Option<TurnInfo>,
    pub(super) error: Option<Error>,
    pub(super) will_retry: Option<bool>,
    pub(super) token_usage: Option<TokenUsage>,
    pub(super) rate_limits: Option<RateLimits>,
    pub(super) request_id: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Opened {
    pub(super) thread: Thread,
}

#[derive(Deserialize)]
pub(super) struct Thread {
    pub(super) id: String,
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

#[derive(Deserialize)]
pub(super) struct TokenUsage {
    pub(super) last: Tokens,
    pub(super) total: Tokens,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    #[serde(alias = "input_tokens")]
    pub(super) input_tokens: u64,
    #[serde(alias = "output_tokens")]
    pub(super) output_tokens: u64,
}

#[derive(Deserialize)]
pub(super) struct RateLimits {
    pub(super) primary: Option<RateLimit>,
    pub(super) secondary: Option<RateLimit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RateLimit {
    #[serde(alias = "used_percent")]
    used_percent: f64,
    #[serde(alias = "resets_at")]
    resets_at: Option<u64>,
}

impl RateLimits {
    /// When the last of the exhausted limits resets.
    pub(super) fn reset_time(self) -> Option<SystemTime> {
        let limits = [self.primary, self.secondary].into_iter().flatten();
        let exhausted = limits.filter(|limit| limit.used_percent >= 100.0);
        exhausted.filter_map(|limit| from_unix(limit.resets_at?)).max()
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
    pub(super) tool: Option<String>,
    #[serde(alias = "process_id")]
    pub(super) process_id: Option<String>,
    pub(super) command: Option<&'a RawValue>,
    pub(super) arguments: Option<&'a RawValue>,
    pub(super) query: Option<&'a RawValue>,
    pub(super) changes: Option<&'a RawValue>,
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

impl Item<'_> {
    pub(super) fn waits_for_subagents(&self) -> bool {
        self.kind == "collabAgentToolCall" && self.tool.as_deref() == Some("wait")
    }

    /// The thread of the subagent that this item started. Its form depends on the model.
    pub(super) fn spawned_thread(&self) -> Option<&String> {
        match (self.activity.map(RawValue::get), self.tool.as_deref()) {
            (Some(r#""started""#), _) => self.agent_thread_id.as_ref(),
            (_, Some("spawnAgent" | "spawn_agent")) => self.receiver_thread_ids.as_ref()?.first(),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) kind: ChangeKind,
}

#[derive(Deserialize)]
pub(super) struct ChangeKind {
    #[serde(alias = "movePath")]
    pub(super) move_path: Option<PathBuf>,
}

/// An item as the model sees it.
#[derive(Deserialize)]
pub(super) struct RawItem<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    pub(super) call_id: Option<String>,
    pub(super) name: Option<String>,
    #[serde(alias = "input")]
    pub(super) arguments: Option<&'a RawValue>,
    pub(super) output: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Question<'a> {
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
    #[serde(rename = "_meta")]
    pub(super) meta: Option<&'a RawValue>,
}
