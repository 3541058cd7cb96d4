//! OpenAI's Responses API, with `codex`'s names for the tools.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Call, Encoder, ProviderError, ProviderRequest, Rejection, Response, Stop, TextKind, Usage,
    question, unique_token,
};

pub(super) struct Responses {
    token: String,
    model: String,
    usage: Usage,
    tools: Tools,
    output: Vec<Value>,
}

/// How commands are run.
#[derive(Clone, Copy, PartialEq)]
enum Tools {
    Direct,
    FromScripts,
    /// An old `codex` has one of these two in place of `exec_command`.
    Shell,
    ShellCommand,
}

impl Responses {
    pub(super) fn new(request: &ProviderRequest, response: &Response) -> Self {
        let tools = match response.in_code_mode && request.offers_tool("exec") {
            true => Tools::FromScripts,
            false if request.offers_tool("exec_command") => Tools::Direct,
            false if request.offers_tool("shell_command") => Tools::ShellCommand,
            false if request.offers_tool("shell") => Tools::Shell,
            false => Tools::Direct,
        };
        Self {
            token: unique_token(),
            model: request.model().to_owned(),
            usage: response.usage,
            tools,
            output: Vec::new(),
        }
    }

    /// An id for the item that is being written.
    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{}{}", self.token, self.output.len())
    }

    fn envelope(&self, status: &str) -> Value {
        json!({
            "id": format!("resp_{}", self.token),
            "object": "response",
            "model": self.model,
            "status": status,
            "output": self.output,
        })
    }

    /// The item for `kind`, which has no parts until its text is known.
    fn spoken_item(&self, kind: TextKind, text: Option<&str>) -> Value {
        let parts = Vec::from_iter(text.map(|text| match kind {
            TextKind::Text => json!({"type": "output_text", "text": text}),
            TextKind::Reasoning => json!({"type": "summary_text", "text": text}),
            TextKind::Refusal => json!({"type": "refusal", "refusal": text}),
        }));
        if kind == TextKind::Reasoning {
            json!({"type": "reasoning", "id": self.id("rs"), "summary": parts})
        } else {
            json!({"type": "message", "id": self.id("msg"), "role": "assistant", "content": parts})
        }
    }

    fn function_call(&self, name: &str, input: &Value) -> Value {
        json!({
            "type": "function_call",
            "id": self.id("fc"),
            "call_id": self.id("call"),
            "name": name,
            "arguments": input.to_string(),
        })
    }

    fn namespaced_call(&self, namespace: &str, name: &str, input: &Value) -> Value {
        let mut item = self.function_call(name, input);
        item["namespace"] = json!(namespace);
        item
    }

    /// A call to a tool that takes free text in place of JSON.
    fn custom_call(&self, name: &str, input: &str) -> Value {
        json!({
            "type": "custom_tool_call",
            "id": self.id("ctc"),
            "call_id": self.id("call"),
            "name": name,
            "input": input,
        })
    }

    /// A script that makes one call, and does not return to the model before that call does.
    fn script_call(&self, name: &str, input: &Value) -> Value {
        let patience = r#"// @exec: {"yield_time_ms": 600000}"#;
        self.custom_call("exec", &format!("{patience}\ntext(await tools.{name}({input}))"))
    }

    fn item_event(&self, kind: &str, item: &Value) -> Value {
        json!({"type": kind, "output_index": self.output.len(), "item": item})
    }

    fn item_done(&mut self, item: Value) -> Value {
        let event = self.item_event("response.output_item.done", &item);
        self.output.push(item);
        event
    }
}

impl Encoder for Responses {
    fn start(&self) -> Option<Value> {
        Some(json!({"type": "response.created", "response": self.envelope("in_progress")}))
    }

    fn open(&self, kind: TextKind) -> Option<Value> {
        Some(self.item_event("response.output_item.added", &self.spoken_item(kind, None)))
    }

    fn delta(&self, kind: TextKind, text: &str) -> Value {
        let (event_type, prefix, part_index) = match kind {
            TextKind::Text => ("response.output_text.delta", "msg", "content_index"),
            TextKind::Reasoning => ("response.reasoning_summary_text.delta", "rs", "summary_index"),
            TextKind::Refusal => ("response.refusal.delta", "msg", "content_index"),
        };
        json!({
            "type": event_type,
            "item_id": self.id(prefix),
            "output_index": self.output.len(),
            part_index: 0,
            "delta": text,
        })
    }

    fn close(&mut self, kind: TextKind, text: &str) -> Vec<Value> {
        vec![self.item_done(self.spoken_item(kind, Some(text)))]
    }

    fn call(&mut self, call: &Call) -> Vec<Value> {
        let from_script = self.tools == Tools::FromScripts;
        let item = match call {
            Call::Shell { command, escalated } => {
                let (name, mut input) = match self.tools {
                    Tools::Direct | Tools::FromScripts => ("exec_command", json!({"cmd": command})),
                    Tools::Shell => ("shell", json!({"command": ["bash", "-lc", command]})),
                    Tools::ShellCommand => ("shell_command", json!({"command": command})),
                };
                if *escalated {
                    input["sandbox_permissions"] = json!("require_escalated");
                    input["justification"] = json!("May this run outside the sandbox?");
                }
                if from_script {
                    self.script_call(name, &input)
                } else {
                    self.function_call(name, &input)
                }
            }
            Call::WriteFile { path, text } => {
                let lines: String =
                    text.split_terminator('\n').map(|line| format!("+{line}\n")).collect();
                let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
                if from_script {
                    self.script_call("apply_patch", &json!(patch))
                } else {
                    self.custom_call("apply_patch", &patch)
                }
            }
            Call::Named { name, input } if from_script && name == "write_stdin" => {
                self.script_call(name, input)
            }
            Call::Named { name, input } => match name.split_once('.') {
                Some((namespace, name)) => self.namespaced_call(namespace, name, input),
                None => self.function_call(name, input),
            },
            Call::Mcp { server, tool, input } => {
                self.namespaced_call(&format!("mcp__{server}"), tool, input)
            }
            Call::Code(source) => self.custom_call("exec", source),
            Call::HostTool { name, input } if from_script => self.script_call(name, input),
            Call::HostTool { name, input } => self.function_call(name, input),
            Call::Ask { question: text, choices } => {
                let mut question = question(text, choices);
                question["id"] = json!("question");
                self.function_call("request_user_input", &json!({"questions": [question]}))
            }
            Call::Plan(plan) => {
                return self.say(&format!("<proposed_plan>\n{plan}\n</proposed_plan>"));
            }
            Call::Output(value) => return self.say(&value.to_string()),
        };
        vec![self.item_done(item)]
    }

    fn split_arguments(&self, event: Value) -> Vec<Value> {
        let (item, index) = (&event["item"], &event["output_index"]);
        let (field, kind) = match item["type"].as_str() {
            Some("function_call") => ("arguments", "response.function_call_arguments.delta"),
            Some("custom_tool_call") => ("input", "response.custom_tool_call_input.delta"),
            _ => return vec![event],
        };
        let mut added = event.clone();
        (added["type"], added["item"][field]) = (json!("response.output_item.added"), json!(""));
        let words = item[field].as_str().unwrap_or_default().split_inclusive(' ');
        let deltas = words.map(
            |word| json!({"type": kind, "item_id": item["id"], "output_index": index, "delta": word}),
        );
        [added].into_iter().chain(deltas).chain([event.clone()]).collect()
    }

    fn count_raw(&mut self, event: &Value) {
        if event["type"] == "response.output_item.done" {
            self.output.push(event["item"].clone());
        }
    }

    fn ping(&self) -> Value {
        json!({"type": "keepalive"})
    }

    fn finish(&self, stop: Stop) -> Vec<Value> {
        let kind = match stop {
            Stop::Done => "response.completed",
            Stop::Refused | Stop::MaxTokens => "response.incomplete",
        };
        vec![json!({"type": kind, "response": self.whole(stop)})]
    }

    fn fail(&self, error: ProviderError, retry_after: Option<Duration>) -> Value {
        let mut response = self.envelope("failed");
        response["error"] = self.reject(error, retry_after).body["error"].take();
        json!({"type": "response.failed", "response": response})
    }

    fn whole(&self, stop: Stop) -> Value {
        let (status, details) = match stop {
            Stop::Done => ("completed", Value::Null),
            Stop::Refused => ("incomplete", json!({"reason": "content_filter"})),
            Stop::MaxTokens => ("incomplete", json!({"reason": "max_output_tokens"})),
        };
        let Usage { input, cached, output } = self.usage;
        let mut response = self.envelope(status);
        response["incomplete_details"] = details;
        response["usage"] = json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input.saturating_add(output),
        });
        response
    }

    fn reject(&self, error: ProviderError, retry_after: Option<Duration>) -> Rejection {
        use ProviderError::*;
        let (status, code, message) = match error {
            BadRequest => (400, "invalid_request_error", "The request is not valid."),
            Unauthorized => (401, "invalid_api_key", "The API key is not valid."),
            Forbidden => (403, "permission_denied", "The API key may not do this."),
            NotFound => (404, "model_not_found", "The model does not exist."),
            RateLimited => (429, "rate_limit_exceeded", "Too many requests."),
            Quota => (429, "insufficient_quota", "The account has no quota left."),
            UsageLimit { .. } => (429, "usage_limit_reached", "The plan's allowance is spent."),
            ContextTooLong => (400, "context_length_exceeded", "The input is too long."),
            Internal => (500, "server_error", "The server failed."),
            Unavailable => (503, "service_unavailable", "The service is unavailable."),
            Overloaded => (503, "server_is_overloaded", "The server is overloaded."),
            InvalidPrompt => (400, "invalid_prompt", "The prompt breaks the usage policy."),
        };
        let mut details = json!({"type": code, "code": code, "message": message});
        match (error, retry_after) {
            (UsageLimit { resets_at }, _) => details["resets_at"] = json!(resets_at),
            // A stream has no headers left to send, so codex reads the delay out of the prose.
            (RateLimited, Some(delay)) => {
                let seconds = delay.as_secs_f64();
                details["message"] = json!(format!("{message} Please try again in {seconds}s."));
            }
            _ => {}
        }
        Rejection { status, headers: Vec::new(), body: json!({"error": details}) }
    }
}
