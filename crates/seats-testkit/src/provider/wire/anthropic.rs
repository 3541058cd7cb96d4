//! Anthropic's Messages API, with `claude`'s names for the tools.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Call, Encoder, ProviderError, ProviderRequest, Rejection, Stop, TextKind, Usage, header,
    question, seconds_until, unique_token,
};

const SIGNATURE: &str = "ZmFrZQ==";

pub(super) struct Messages {
    token: String,
    request: ProviderRequest,
    usage: Usage,
    content: Vec<Value>,
    refused: bool,
}

impl Messages {
    pub(super) fn new(request: &ProviderRequest, usage: Usage) -> Self {
        let request = request.clone();
        Self { token: unique_token(), request, usage, content: Vec::new(), refused: false }
    }

    fn message(&self, stop_reason: Option<&str>, output_tokens: u64) -> Value {
        json!({
            "id": format!("msg_{}", self.token),
            "type": "message",
            "role": "assistant",
            "model": self.request.model(),
            "content": self.content,
            "stop_reason": stop_reason,
            "stop_sequence": null,
            "usage": {
                // Here, unlike on OpenAI's wire, the input count leaves out what was cached.
                "input_tokens": self.usage.input - self.usage.cached,
                "cache_read_input_tokens": self.usage.cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": output_tokens,
            },
        })
    }

    fn stop_reason(&self, stop: Stop) -> &'static str {
        let calls_a_tool = self.content.iter().any(|block| block["type"] == "tool_use");
        match stop {
            Stop::Done if self.refused => "refusal",
            Stop::Done if calls_a_tool => "tool_use",
            Stop::Done => "end_turn",
            Stop::Refused => "refusal",
            Stop::MaxTokens => "max_tokens",
        }
    }

    fn tool_use(&mut self, name: &str, input: &Value) -> Vec<Value> {
        let id = format!("toolu_{}{}", self.token, self.content.len());
        let mut block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        let start = self.block_start(&block);
        let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
        block["input"] = input.clone();
        vec![start, self.block_delta(delta), self.block_stop(block)]
    }

    fn block_start(&self, block: &Value) -> Value {
        json!({"type": "content_block_start", "index": self.content.len(), "content_block": block})
    }

    fn block_delta(&self, delta: Value) -> Value {
        json!({"type": "content_block_delta", "index": self.content.len(), "delta": delta})
    }

    fn block_stop(&mut self, block: Value) -> Value {
        let event = json!({"type": "content_block_stop", "index": self.content.len()});
        self.content.push(block);
        event
    }
}

impl Encoder for Messages {
    fn start(&self) -> Option<Value> {
        Some(json!({"type": "message_start", "message": self.message(None, 0)}))
    }

    fn open(&self, kind: TextKind) -> Option<Value> {
        Some(self.block_start(&spoken_block(kind, "")))
    }

    fn delta(&self, kind: TextKind, text: &str) -> Value {
        self.block_delta(match kind {
            TextKind::Text | TextKind::Refusal => json!({"type": "text_delta", "text": text}),
            TextKind::Reasoning => json!({"type": "thinking_delta", "thinking": text}),
        })
    }

    fn close(&mut self, kind: TextKind, text: &str) -> Vec<Value> {
        self.refused |= kind == TextKind::Refusal;
        let mut block = spoken_block(kind, text);
        let mut events = Vec::new();
        if kind == TextKind::Reasoning {
            block["signature"] = json!(SIGNATURE);
            events
                .push(self.block_delta(json!({"type": "signature_delta", "signature": SIGNATURE})));
        }
        events.push(self.block_stop(block));
        events
    }

    fn call(&mut self, call: &Call) -> Vec<Value> {
        match call {
            Call::Shell { command, escalated } => {
                let mut input = json!({"command": command});
                if *escalated {
                    input["dangerouslyDisableSandbox"] = json!(true);
                }
                self.tool_use("Bash", &input)
            }
            Call::WriteFile { path, text } => {
                self.tool_use("Write", &json!({"file_path": path, "content": text}))
            }
            Call::Named { name, input } => self.tool_use(name, input),
            Call::Mcp { server, tool, input } => {
                self.tool_use(&format!("mcp__{server}__{tool}"), input)
            }
            Call::Code(source) => self.tool_use("exec", &json!({"source": source})),
            Call::HostTool { name, input } => {
                // claude knows it as the tool of an MCP server.
                let offered = self.request.body()["tools"].as_array().into_iter().flatten();
                let mut names = offered.filter_map(|tool| tool["name"].as_str());
                let full = names.find(|full| full.ends_with(&format!("__{name}")));
                self.tool_use(&full.map_or_else(|| name.clone(), str::to_owned), input)
            }
            Call::Ask { question: text, choices } => {
                let mut question = question(text, choices);
                question["multiSelect"] = json!(false);
                self.tool_use("AskUserQuestion", &json!({"questions": [question]}))
            }
            // claude refuses a plan in the input. One that is in no file goes in a message.
            Call::Plan(plan) => {
                let mut events = self.say(plan);
                events.extend(self.tool_use("ExitPlanMode", &json!({})));
                events
            }
            Call::Output(value) => self.tool_use("StructuredOutput", value),
        }
    }

    fn split_arguments(&self, event: Value) -> Vec<Value> {
        let Some(arguments) = event["delta"]["partial_json"].as_str() else { return vec![event] };
        let delta = |word| {
            let delta = json!({"type": "input_json_delta", "partial_json": word});
            json!({"type": event["type"], "index": event["index"], "delta": delta})
        };
        arguments.split_inclusive(' ').map(delta).collect()
    }

    fn count_raw(&mut self, event: &Value) {
        if event["type"] == "content_block_start" {
            self.content.push(event["content_block"].clone());
        }
    }

    fn ping(&self) -> Value {
        json!({"type": "ping"})
    }

    fn finish(&self, stop: Stop) -> Vec<Value> {
        let delta = json!({
            "type": "message_delta",
            "delta": {"stop_reason": self.stop_reason(stop), "stop_sequence": null},
            "usage": {"output_tokens": self.usage.output},
        });
        vec![delta, json!({"type": "message_stop"})]
    }

    fn fail(&self, error: ProviderError, retry_after: Option<Duration>) -> Value {
        self.reject(error, retry_after).body
    }

    fn whole(&self, stop: Stop) -> Value {
        self.message(Some(self.stop_reason(stop)), self.usage.output)
    }

    fn reject(&self, error: ProviderError, retry_after: Option<Duration>) -> Rejection {
        use ProviderError::*;
        const INVALID: &str = "invalid_request_error";
        let no_model = format!("model: {}", self.request.model());
        // claude tells the 400s apart by the phrases "credit balance" and "prompt is too long".
        let (status, kind, message) = match error {
            BadRequest => (400, INVALID, "The request is not valid."),
            Unauthorized => (401, "authentication_error", "invalid x-api-key"),
            Forbidden => (403, "permission_error", "The API key may not do this."),
            NotFound => (404, "not_found_error", no_model.as_str()),
            RateLimited => (429, "rate_limit_error", "Too many requests."),
            Quota => (400, INVALID, "Your credit balance is too low to use the API."),
            UsageLimit { .. } => (429, "rate_limit_error", "The plan's allowance is spent."),
            ContextTooLong => (400, INVALID, "prompt is too long: 300000 tokens > 200000 maximum"),
            Internal => (500, "api_error", "The server failed."),
            Unavailable => (503, "api_error", "The service is unavailable."),
            Overloaded => (529, "overloaded_error", "Overloaded"),
            InvalidPrompt => (400, INVALID, "The prompt breaks the usage policy."),
        };
        let mut headers = Vec::new();
        if let UsageLimit { resets_at } = error {
            headers.push(header("anthropic-ratelimit-unified-status", "rejected"));
            headers.push(header("anthropic-ratelimit-unified-reset", resets_at));
            // With an API key, only a long `Retry-After` makes claude give up at once.
            if retry_after.is_none() {
                headers.push(header("retry-after", seconds_until(resets_at)));
            }
        }
        let body = json!({"type": "error", "error": {"type": kind, "message": message}});
        Rejection { status, headers, body }
    }
}

fn spoken_block(kind: TextKind, text: &str) -> Value {
    match kind {
        TextKind::Text | TextKind::Refusal => json!({"type": "text", "text": text}),
        TextKind::Reasoning => json!({"type": "thinking", "thinking": text, "signature": ""}),
    }
}
