//! Google's Gemini API.

use std::time::Duration;

use serde_json::{Value, json};

use super::tools::{self, Action};
use super::{
    Call, Encoder, ProviderError, ProviderRequest, Rejection, Stop, TextKind, Usage, seconds_until,
    unique_token,
};

pub(super) struct GenerateContent {
    token: String,
    request: ProviderRequest,
    usage: Usage,
    parts: Vec<Value>,
    refused: bool,
}

impl GenerateContent {
    pub(super) fn new(request: &ProviderRequest, usage: Usage) -> Self {
        let request = request.clone();
        Self { token: unique_token(), request, usage, parts: Vec::new(), refused: false }
    }

    fn chunk(&self, parts: &[Value]) -> Value {
        json!({
            "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}],
            "modelVersion": self.request.model(),
            "responseId": self.token,
        })
    }

    fn last_chunk(&self, parts: &[Value], stop: Stop) -> Value {
        let Usage { input, cached, output } = self.usage;
        let mut chunk = self.chunk(parts);
        chunk["candidates"][0]["finishReason"] = json!(match stop {
            Stop::Done if self.refused => "SAFETY",
            Stop::Done => "STOP",
            Stop::Refused => "SAFETY",
            Stop::MaxTokens => "MAX_TOKENS",
        });
        chunk["usageMetadata"] = json!({
            "promptTokenCount": input,
            "cachedContentTokenCount": cached,
            "candidatesTokenCount": output,
            "totalTokenCount": input.saturating_add(output),
        });
        chunk
    }
}

impl Encoder for GenerateContent {
    fn start(&self) -> Option<Value> {
        None
    }

    fn open(&self, _: TextKind) -> Option<Value> {
        None
    }

    fn delta(&self, kind: TextKind, text: &str) -> Value {
        self.chunk(&[spoken_part(kind, text)])
    }

    fn close(&mut self, kind: TextKind, text: &str) -> Vec<Value> {
        self.refused |= kind == TextKind::Refusal;
        self.parts.push(spoken_part(kind, text));
        Vec::new()
    }

    fn call(&mut self, call: &Call) -> Vec<Value> {
        let (name, input) = match tools::action(call, &self.request) {
            Action::Use { name, input } => (name, input),
            Action::Say(text) => return self.say(&text),
        };
        let id = format!("{}{}", self.token, self.parts.len());
        let part = json!({"functionCall": {"id": id, "name": name, "args": input}});
        self.parts.push(part.clone());
        vec![self.chunk(&[part])]
    }

    /// This API sends a call whole.
    fn split_arguments(&self, event: Value) -> Vec<Value> {
        vec![event]
    }

    /// Parts have no index.
    fn count_raw(&mut self, _: &Value) {}

    /// A blank line, because Google's client reads nothing more once it has met a comment.
    fn ping(&self) -> Value {
        json!("\n")
    }

    fn finish(&self, stop: Stop) -> Vec<Value> {
        vec![self.last_chunk(&[json!({"text": ""})], stop)]
    }

    /// The error is not framed as an event.
    fn fail(&self, error: ProviderError, retry_after: Option<Duration>) -> Value {
        json!(self.reject(error, retry_after).body.to_string())
    }

    fn whole(&self, stop: Stop) -> Value {
        self.last_chunk(&self.parts, stop)
    }

    fn reject(&self, error: ProviderError, retry_after: Option<Duration>) -> Rejection {
        let (status, name, message) = describe(error);
        let mut details = Vec::new();
        let mut delay = retry_after;
        match error {
            ProviderError::Unauthorized => details.push(json!({
                "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                "reason": "API_KEY_INVALID",
                "domain": "googleapis.com",
            })),
            ProviderError::UsageLimit { resets_at } => {
                delay = delay.or(Some(Duration::from_secs(seconds_until(resets_at))));
                details.push(json!({
                    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
                }));
            }
            _ => {}
        }
        if let Some(delay) = delay {
            details.push(json!({
                "@type": "type.googleapis.com/google.rpc.RetryInfo",
                "retryDelay": format!("{}s", delay.as_secs_f64()),
            }));
        }
        let mut body = json!({"error": {"code": status, "message": message, "status": name}});
        if !details.is_empty() {
            body["error"]["details"] = json!(details);
        }
        Rejection { status, headers: Vec::new(), body }
    }
}

fn spoken_part(kind: TextKind, text: &str) -> Value {
    match kind {
        TextKind::Text | TextKind::Refusal => json!({"text": text}),
        TextKind::Reasoning => json!({"text": text, "thought": true}),
    }
}

/// The status, its name and the message. `gemini` knows a spent account by "spending cap".
fn describe(error: ProviderError) -> (u16, &'static str, &'static str) {
    use ProviderError::*;
    const INVALID: &str = "INVALID_ARGUMENT";
    const EXHAUSTED: &str = "RESOURCE_EXHAUSTED";
    match error {
        BadRequest => (400, INVALID, "Request contains an invalid argument."),
        Unauthorized => (400, INVALID, "API key not valid. Please pass a valid API key."),
        Forbidden => (403, "PERMISSION_DENIED", "The caller does not have permission."),
        NotFound => (404, "NOT_FOUND", "The model is not found for API version v1beta."),
        RateLimited => (429, EXHAUSTED, "Resource has been exhausted (e.g. check quota)."),
        Quota => (429, EXHAUSTED, "Your project has exceeded its monthly spending cap."),
        UsageLimit { .. } => (429, EXHAUSTED, "You exceeded your current quota."),
        ContextTooLong => {
            (400, INVALID, "The input token count exceeds the maximum number of tokens allowed.")
        }
        Internal => (500, "INTERNAL", "An internal error has occurred."),
        Unavailable => (503, "UNAVAILABLE", "The service is currently unavailable."),
        Overloaded => (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
        InvalidPrompt => (400, INVALID, "The prompt breaks the usage policy."),
    }
}
