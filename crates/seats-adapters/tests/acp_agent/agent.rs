//! The agent's end of the wire.

use std::collections::VecDeque;

use seats_adapters::{Acp, Codec, Output};
use seats_core::transcript::Item;
use seats_core::{Approval, Attempt, Control, Event, Failure, Task};
use serde_json::{Value, json};

use crate::schema::Sender;

pub(crate) const PROMPT: &str = "Do the work.";
pub(crate) const QWEN: &str = "qwen-code";
pub(crate) const CLAUDE: &str = "@agentclientprotocol/claude-agent-acp";
pub(crate) const CODEX: &str = "@agentclientprotocol/codex-acp";

pub(crate) fn task() -> Task {
    Task::new(PROMPT).in_folder("/work")
}

pub(crate) struct Agent {
    codec: Box<dyn Codec>,
    pub(crate) out: Output,
    client: Sender,
    unread: VecDeque<Value>,
    /// The id of the latest request that was read.
    asked: Value,
    pub(crate) items: Vec<Item>,
}

impl Agent {
    /// One that has been started, and has read nothing.
    pub(crate) fn start(adapter: &Acp, attempt: &Attempt) -> Self {
        let (mut codec, mut out) = (adapter.codec(attempt), Output::default());
        codec.open(&mut out);
        let (unread, asked, items) = Default::default();
        Self { codec, out, client: Sender::client(), unread, asked, items }
    }

    /// An agent with no preset, which gives this name and has read its prompt.
    pub(crate) fn named(name: &str) -> Self {
        Self::prompted(&Acp::new("agent"), &Attempt::new(task()), name)
    }

    pub(crate) fn of(preset: &Acp) -> Self {
        Self::prompted(preset, &Attempt::new(task()), "")
    }

    pub(crate) fn prompted(adapter: &Acp, attempt: &Attempt, name: &str) -> Self {
        let mut agent = Self::start(adapter, attempt);
        agent.greet(name, json!({"loadSession": true}));
        agent.serve("session/new", json!({"sessionId": "s"}));
        agent.read("session/prompt");
        agent.events();
        agent
    }

    pub(crate) fn greet(&mut self, name: &str, offered: Value) {
        let info = json!({"name": name, "version": "99.0.0"});
        let hello = json!({"protocolVersion": 1, "agentInfo": info, "agentCapabilities": offered});
        self.serve("initialize", hello);
    }

    /// The next message from the codec, if there is one.
    pub(crate) fn next(&mut self) -> Option<Value> {
        for line in String::from_utf8(self.out.take_input()).unwrap().lines() {
            let message = serde_json::from_str(line).unwrap();
            self.client.assert_may_send(&message);
            self.unread.push_back(message);
        }
        self.unread.pop_front()
    }

    /// The parameters of the next message, which must have this method.
    #[track_caller]
    pub(crate) fn read(&mut self, method: &str) -> Value {
        let message = self.next().expect(method);
        assert_eq!(message["method"], method, "{message}");
        self.asked = message.get("id").unwrap_or(&self.asked).clone();
        message["params"].clone()
    }

    /// The texts of the next prompt, joined.
    #[track_caller]
    pub(crate) fn read_prompt(&mut self) -> String {
        let blocks = self.read("session/prompt")["prompt"].take();
        blocks.as_array().unwrap().iter().filter_map(|block| block["text"].as_str()).collect()
    }

    #[track_caller]
    pub(crate) fn serve(&mut self, method: &str, result: Value) -> Value {
        let params = self.read(method);
        self.answer(result);
        params
    }

    pub(crate) fn answer(&mut self, result: Value) {
        self.send(json!({"id": self.asked, "result": result}));
    }

    pub(crate) fn refuse(&mut self, error: Value) {
        self.send(json!({"id": self.asked, "error": error}));
    }

    pub(crate) fn end(&mut self, reason: &str) {
        self.answer(json!({"stopReason": reason}));
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.client.hears(&message);
        self.codec.line(&message.to_string(), &mut self.out);
    }

    /// As a line that is too long to keep.
    pub(crate) fn send_ends(&mut self, head: &str, tail: &str) {
        self.codec.long_line(head, tail, &mut self.out);
    }

    pub(crate) fn update(&mut self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": "s", "update": update});
        self.send(json!({"method": "session/update", "params": params}));
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}));
    }

    pub(crate) fn think(&mut self, text: &str) {
        self.update("agent_thought_chunk", json!({"content": {"type": "text", "text": text}}));
    }

    /// Begins the call `c`.
    pub(crate) fn run(&mut self, command: &str) {
        self.update("tool_call", shell(json!({"command": command})));
    }

    pub(crate) fn tell_of_call(&mut self, mut fields: Value) {
        fields["toolCallId"] = "c".into();
        self.update("tool_call_update", fields);
    }

    pub(crate) fn ask(&mut self, call: Value) {
        let option = |kind| json!({"optionId": format!("{kind}!"), "name": kind, "kind": kind});
        let options = ["allow_always", "reject_always", "allow_once", "reject_once"].map(option);
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        self.send(json!({"id": 3, "method": "session/request_permission", "params": params}));
    }

    /// The option that the next message chooses, or `cancelled`.
    #[track_caller]
    pub(crate) fn read_choice(&mut self) -> Value {
        let outcome = self.next().expect("an answer")["result"]["outcome"].take();
        outcome.get("optionId").unwrap_or(&outcome["outcome"]).clone()
    }

    pub(crate) fn control(&mut self, control: Control) {
        self.codec.control(control, &mut self.out);
    }

    pub(crate) fn wind_down(&mut self) -> bool {
        self.codec.wind_down(&mut self.out)
    }

    /// The events since the last look. The transcript's items go to `items`.
    pub(crate) fn events(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.out.next_event_or_item() {
            match event {
                Event::Item(item) => self.items.push(*item),
                event => events.push(event),
            }
        }
        events
    }

    pub(crate) fn approval(&mut self) -> Option<Approval> {
        self.events().into_iter().find_map(|event| match event {
            Event::ApprovalRequested(approval) => Some(approval),
            _ => None,
        })
    }

    pub(crate) fn outcome(&mut self) -> Option<Result<String, Failure>> {
        self.events().into_iter().find_map(|event| match event {
            Event::Finished { reply } => Some(Ok(reply)),
            Event::Failed(failure) => Some(Err(failure)),
            _ => None,
        })
    }

    /// The reply, or the failure's name.
    #[track_caller]
    pub(crate) fn verdict(&mut self) -> String {
        self.outcome().expect("an ending").unwrap_or_else(|failure| failure.kind().to_string())
    }
}

/// The call `c`, of the kind `execute`.
pub(crate) fn shell(input: Value) -> Value {
    json!({"toolCallId": "c", "title": "ls", "kind": "execute", "rawInput": input})
}

pub(crate) fn content(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}
