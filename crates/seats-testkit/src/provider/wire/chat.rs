//! OpenAI's Chat Completions API.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::tools::{self, Action};
use super::{
    Call, Encoder, ProviderError, ProviderRequest, RETRY_AT_ONCE, Rejection, Stop, TextKind, Usage,
    header, seconds_until, unique_token,
};

pub(super) struct Completions {
    token: String,
    created: u64,
    request: ProviderRequest,
    usage: Usage,
    /// What has been said, as the message of a response that is not streamed.
    message: Value,
    calls: Vec<Value>,
}

impl Completions {
    pub(super) fn new(request: &ProviderRequest, usage: Usage) -> Self {
        Self {
            token: unique_token(),
            created: UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            request: request.clone(),
            usage,
            message: json!({"role": "assistant", "content": null}),
            calls: Vec::new(),
        }
    }

    fn envelope(&self, object: &str, choices: &[Value]) -> Value {
        json!({
            "id": format!("chatcmpl-{}", self.token),
            "object": object,
            "created": self.created,
            "model": self.request.model(),
            "choices": choices,
        })
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
        self.envelope("chat.completion.chunk", &[choice])
    }

    fn call_chunk(&self, call: Value) -> Value {
        self.chunk(json!({"tool_calls": [call]}), None)
    }

    fn finish_reason(&self, stop: Stop) -> &'static str {
        match stop {
            Stop::Done if self.calls.is_empty() => "stop",
            Stop::Done => "tool_calls",
            Stop::Refused => "content_filter",
            Stop::MaxTokens => "length",
        }
    }

    fn with_usage(&self, mut envelope: Value) -> Value {
        let Usage { input, cached, output } = self.usage;
        envelope["usage"] = json!({
            "prompt_tokens": input,
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens": output,
            "total_tokens": input.saturating_add(output),
        });
        envelope
    }
}

impl Encoder for Completions {
    fn start(&self) -> Option<Value> {
        Some(self.chunk(json!({"role": "assistant", "content": ""}), None))
    }

    fn open(&self, _: TextKind) -> Option<Value> {
        None
    }

    fn delta(&self, kind: TextKind, text: &str) -> Value {
        self.chunk(json!({field(kind): text}), None)
    }

    fn close(&mut self, kind: TextKind, text: &str) -> Vec<Value> {
        let said = &mut self.message[field(kind)];
        *said = json!([said.as_str().unwrap_or_default(), text].concat());
        Vec::new()
    }

    fn call(&mut self, call: &Call) -> Vec<Value> {
        let (name, input) = match tools::action(call, &self.request) {
            Action::Use { name, input } => (name, input),
            Action::Say(text) => return self.say(&text),
        };
        let index = self.calls.len();
        let mut call = json!({
            "id": format!("call_{}{index}", self.token),
            "type": "function",
            "function": {"name": name, "arguments": input.to_string()},
        });
        self.calls.push(call.clone());
        call["index"] = json!(index);
        let arguments = std::mem::replace(&mut call["function"]["arguments"], json!(""));
        let rest = json!({"index": index, "function": {"arguments": arguments}});
        vec![self.call_chunk(call), self.call_chunk(rest)]
    }

    fn split_arguments(&self, event: Value) -> Vec<Value> {
        let call = &event["choices"][0]["delta"]["tool_calls"][0];
        let Some(arguments) = call["function"]["arguments"].as_str().filter(|it| !it.is_empty())
        else {
            return vec![event];
        };
        let piece = |word| json!({"index": call["index"], "function": {"arguments": word}});
        arguments.split_inclusive(' ').map(|word| self.call_chunk(piece(word))).collect()
    }

    fn count_raw(&mut self, event: &Value) {
        let calls = event["choices"][0]["delta"]["tool_calls"].as_array().into_iter().flatten();
        self.calls.extend(calls.filter(|call| call["id"].is_string()).cloned());
    }

    /// A comment, as gateways send.
    fn ping(&self) -> Value {
        json!(": keep-alive\n\n")
    }

    fn finish(&self, stop: Stop) -> Vec<Value> {
        vec![
            self.chunk(json!({}), Some(self.finish_reason(stop))),
            self.with_usage(self.envelope("chat.completion.chunk", &[])),
            json!("data: [DONE]\n\n"),
        ]
    }

    fn fail(&self, error: ProviderError, retry_after: Option<Duration>) -> Value {
        self.reject(error, retry_after).body
    }

    fn whole(&self, stop: Stop) -> Value {
        let mut message = self.message.clone();
        if !self.calls.is_empty() {
            message["tool_calls"] = json!(self.calls);
        }
        let choice =
            json!({"index": 0, "message": message, "finish_reason": self.finish_reason(stop)});
        self.with_usage(self.envelope("chat.completion", &[choice]))
    }

    fn reject(&self, error: ProviderError, retry_after: Option<Duration>) -> Rejection {
        let (status, kind, code, message) = describe(error);
        let mut headers = Vec::new();
        match (error, retry_after) {
            (_, Some(_)) => {}
            (ProviderError::UsageLimit { resets_at }, None) => {
                headers.push(header("retry-after", seconds_until(resets_at)));
            }
            _ if self.request.header(RETRY_AT_ONCE).is_some() => {
                headers.push(header("retry-after-ms", 0));
            }
            _ => {}
        }
        let details = json!({"message": message, "type": kind, "param": null, "code": code});
        Rejection { status, headers, body: json!({"error": details}) }
    }
}

/// OpenAI itself shows no reasoning here. The field is the one that compatible servers use.
fn field(kind: TextKind) -> &'static str {
    match kind {
        TextKind::Text => "content",
        TextKind::Reasoning => "reasoning_content",
        TextKind::Refusal => "refusal",
    }
}

/// The status, type, code and message. The messages keep OpenAI's key phrases, since `opencode`
/// passes on nothing else.
fn describe(error: ProviderError) -> (u16, &'static str, Option<&'static str>, &'static str) {
    use ProviderError::*;
    const INVALID: &str = "invalid_request_error";
    const SERVER: &str = "server_error";
    const QUOTA: &str = "insufficient_quota";
    const LIMIT: &str = "usage_limit_reached";
    match error {
        BadRequest => (400, INVALID, None, "The request is not valid."),
        Unauthorized => (401, INVALID, Some("invalid_api_key"), "Incorrect API key provided."),
        Forbidden => (403, INVALID, None, "You have insufficient permissions for this operation."),
        NotFound => (
            404,
            INVALID,
            Some("model_not_found"),
            "The model does not exist or you do not have access to it.",
        ),
        RateLimited => {
            (429, "requests", Some("rate_limit_exceeded"), "Rate limit reached for requests.")
        }
        Quota => (
            429,
            QUOTA,
            Some(QUOTA),
            "You exceeded your current quota, please check your plan and billing details.",
        ),
        UsageLimit { .. } => (429, LIMIT, Some(LIMIT), "The usage limit has been reached."),
        ContextTooLong => (
            400,
            INVALID,
            Some("context_length_exceeded"),
            "This model's maximum context length is 200000 tokens.",
        ),
        Internal => (500, SERVER, None, "The server had an error while processing your request."),
        Unavailable => (503, SERVER, None, "The service is unavailable."),
        Overloaded => (503, SERVER, None, "The engine is currently overloaded."),
        InvalidPrompt => (
            400,
            INVALID,
            Some("invalid_prompt"),
            "Invalid prompt: your prompt was flagged as potentially violating our usage policy.",
        ),
    }
}
