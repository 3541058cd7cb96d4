//! Calls and results as the model writes and reads them.

use seats_core::{ToolCall, ToolKind};

use crate::json;
use crate::provider::milliseconds;

/// How a result's header says that the command or script goes on, and under which handle.
const STILL_RUNNING: [&str; 2] =
    ["Process running with session ID ", "Script running with cell ID "];

/// How it gives a command's status.
const EXITED: [&str; 2] = ["Process exited with code ", "Exit code: "];

/// Header lines that differ from one call to the next.
const VOLATILE: [&str; 2] = ["Chunk ID", "Wall time"];

/// The same, in a command's result that a script prints whole.
const VOLATILE_FIELDS: [&str; 2] = [r#""chunk_id":"#, r#""wall_time_seconds":"#];

/// Arguments of a command that do not change what it does.
const ASIDES: [&str; 3] = ["justification", "yield_time_ms", "prefix_rule"];

pub(super) fn tool_call(id: String, namespace: &str, name: String, input: String) -> ToolCall {
    let is_command = matches!(name.as_str(), "exec_command" | "shell_command" | "shell");
    let mut call =
        ToolCall::new(id, if is_command { ToolKind::Command } else { ToolKind::Other }, name);
    if is_command {
        call.comparable_input = json::without(&input, &ASIDES);
    } else if call.name == "sleep" && matches!(namespace, "clock" | "") {
        let count = json::find(&input, "duration_ms").and_then(|count| count.parse().ok());
        call.stated_time = count.and_then(milliseconds);
    } else if !namespace.is_empty() {
        call.comparable_input = Some(format!("{namespace}\n{input}"));
    }
    call.with_input(input)
}

/// A result: codex's own header, and then what the tool printed.
pub(super) struct RawResult<'a> {
    header: &'a str,
    pub(super) body: &'a str,
}

impl<'a> RawResult<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let (header, body) = text.split_once("Output:\n").unwrap_or((text, ""));
        Self { header, body }
    }

    /// The session or cell by which to poll the call, if that is still running.
    pub(super) fn handle(&self) -> Option<&str> {
        self.field(&STILL_RUNNING)
    }

    /// What a command that is still running has printed, directly or in a script's account of it.
    pub(super) fn output_so_far(&self, is_script: bool) -> Option<String> {
        let output = match is_script {
            true => json::find(self.body, "session_id").and(json::find_string(self.body, "output")),
            false => self.handle().map(|_| self.body.to_owned()),
        };
        output.filter(|output| !output.trim().is_empty())
    }

    /// `None` for a command that never ran.
    pub(super) fn exit_code(&self) -> Option<i64> {
        self.field(&EXITED)?.parse().ok()
    }

    pub(super) fn is_of_a_failed_script(&self) -> bool {
        self.header.starts_with("Script failed")
    }

    /// The result without what differs every time.
    pub(super) fn comparable(&self, is_script: bool) -> String {
        let body = if is_script { &without_volatile_fields(self.body) } else { self.body };
        let header = self.header.lines().filter(|l| !VOLATILE.iter().any(|s| l.starts_with(s)));
        header.chain([body]).collect::<Vec<_>>().join("\n")
    }

    fn field(&self, names: &[&str]) -> Option<&str> {
        let mut lines = self.header.lines();
        lines.find_map(|line| names.iter().find_map(|name| line.strip_prefix(name))).map(str::trim)
    }
}

fn without_volatile_fields(text: &str) -> String {
    let is_stable =
        |piece: &&str| !VOLATILE_FIELDS.iter().any(|key| piece.trim_start().starts_with(key));
    text.split_inclusive(['{', ',']).filter(is_stable).collect()
}
