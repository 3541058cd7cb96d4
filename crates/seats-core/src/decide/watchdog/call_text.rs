//! What a running call was given and has printed, as far as a diagnosis quotes it.

use serde_json::Value;

use crate::contract::event::{ToolCall, ToolKind};
use crate::support::text::{head, tail};

/// More than a diagnosis shows, so that a credential is concealed before the text is clipped.
const KEPT_BYTES: usize = 8 << 10;

#[derive(Debug, Default)]
pub(super) struct CallText {
    /// Empty unless the call is a command.
    input: String,
    output: String,
}

impl CallText {
    pub(super) fn of(call: &ToolCall) -> Self {
        let input = if call.kind == ToolKind::Command { head(&call.input, KEPT_BYTES) } else { "" };
        Self { input: input.to_owned(), output: String::new() }
    }

    pub(super) fn add_output(&mut self, text: &str) {
        self.output += tail(text, KEPT_BYTES);
        if self.output.len() > 2 * KEPT_BYTES {
            self.output = tail(&self.output, KEPT_BYTES).to_owned();
        }
    }

    pub(super) fn output(&self) -> Option<String> {
        (!self.output.trim().is_empty()).then(|| self.output.clone())
    }

    /// An agent gives either the command itself, or an object that holds it.
    pub(super) fn command(&self) -> Option<String> {
        let input = serde_json::from_str::<Value>(&self.input).unwrap_or_default();
        let command = input["command"].as_str().or(input["cmd"].as_str()).unwrap_or(&self.input);
        (!command.is_empty()).then(|| command.to_owned())
    }

    /// The share of its command's words that are in a process's command line. A shell quotes them
    /// in its own way.
    pub(super) fn likeness_to(&self, command_line: &str) -> f64 {
        let command = self.command().unwrap_or_default();
        let words = || command.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty());
        let found = words().filter(|word| command_line.contains(word)).count();
        found as f64 / (words().count() + 1) as f64
    }
}
