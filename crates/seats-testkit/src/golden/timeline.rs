//! Tells a run in lines that a person can review, and that no machine changes.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use seats_core::{DeltaKind, Event, Events, Exit, Record, RetryCause, RunEvent, Usage};
use serde_json::Value;
use tokio::time::Instant;

use super::scrub::without_ids_or_times;

/// Longer text is cut, except in the outcome.
const DETAIL_CHARS: usize = 120;

pub(super) struct Timeline {
    began: Instant,
    events: Option<Events<RunEvent>>,
    rows: Vec<Row>,
    /// The ids of tool calls, which are shown by their place here.
    calls: Vec<String>,
}

struct Row {
    first: Duration,
    last: Duration,
    count: usize,
    label: &'static str,
    detail: String,
}

impl Timeline {
    pub(super) fn new() -> Self {
        Self { began: Instant::now(), events: None, rows: Vec::new(), calls: Vec::new() }
    }

    pub(super) fn follow(&mut self, events: Events<RunEvent>) {
        self.events = Some(events);
    }

    /// Takes down what the supervisor has published since the last call.
    pub(super) fn catch_up(&mut self) {
        while let Some(event) = self.events.as_mut().and_then(ready) {
            let (label, detail) = self.describe(event);
            self.push(label, detail);
        }
    }

    pub(super) fn sent(&mut self, input: &[u8], then_closed: bool) {
        self.catch_up();
        for line in String::from_utf8_lossy(input).lines() {
            self.push("send", canonical(line));
        }
        if then_closed {
            self.push("close stdin", String::new());
        }
    }

    pub(super) fn exited(&mut self, exit: Exit) {
        self.catch_up();
        self.push("exit", exit.to_string());
    }

    pub(super) fn finish(&self, record: &Record) -> String {
        let outcome = match &record.failure {
            Some(failure) => without_cause(failure.to_string(), record),
            None => format!("ok: {}", record.reply.as_deref().unwrap_or_default()),
        };
        let summary = [
            ("outcome", outcome),
            ("usage", usage(record.usage)),
            ("denied", record.denied.join(", ")),
            ("abandoned", record.abandoned.join(", ")),
        ];
        let summary = summary.into_iter().filter(|(_, detail)| !detail.is_empty());
        let summary = summary.map(|(label, detail)| format!("{label:<10} {}", one_line(&detail)));
        let lines = self.rows.iter().map(Row::render).chain([String::new()]).chain(summary);
        lines.map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn push(&mut self, label: &'static str, detail: String) {
        let now = self.began.elapsed();
        let streams = matches!(label, "text" | "reasoning" | "tool input");
        let folds = |row: &Row| streams || label == "notice" || row.detail == detail;
        match self.rows.last_mut().filter(|row| row.label == label && folds(row)) {
            Some(row) => {
                (row.last, row.count) = (now, row.count + 1);
                row.detail.push_str(if streams { &detail } else { "" });
            }
            None => self.rows.push(Row { first: now, last: now, count: 1, label, detail }),
        }
    }

    fn describe(&mut self, event: RunEvent) -> (&'static str, String) {
        match event {
            RunEvent::Worker(event) => self.describe_worker(event),
            RunEvent::Started { agent, .. } => ("started", agent),
            RunEvent::State(state) => ("state", state.to_string()),
            RunEvent::Answered { decision, .. } => ("answered", format!("{decision:?}")),
            RunEvent::Nudged => ("nudged", String::new()),
            RunEvent::Stopping { failure, .. } => {
                ("stopping", failure.map_or("ok", |failure| failure.kind().name()).to_owned())
            }
            RunEvent::Retrying { .. } => ("retrying", String::new()),
            other => ("supervisor", format!("{other:?}")),
        }
    }

    fn describe_worker(&mut self, event: Event) -> (&'static str, String) {
        match event {
            Event::Conversation { .. } => ("conversation", String::new()),
            Event::TurnStarted => ("turn started", String::new()),
            Event::Delta { kind: DeltaKind::Reasoning, text } => ("reasoning", text),
            Event::Delta { kind: DeltaKind::ToolInput, text } => ("tool input", text),
            Event::Delta { text, .. } => ("text", text),
            Event::Message { text } => ("message", text),
            Event::Progress => ("progress", String::new()),
            Event::ToolStarted(call) => {
                let detail = format!("{} ({:?}) {}", call.name, call.kind, canonical(&call.input));
                ("tool started", self.of_call(call.id, &detail))
            }
            Event::ToolOutput { id, text } => ("tool output", self.of_call(id, &text)),
            Event::ToolYielded { id } => ("tool yielded", self.of_call(id, "")),
            Event::ToolFailed { id } => ("tool failed", self.of_call(id, "")),
            Event::ToolPolled { id } => ("tool polled", self.of_call(id, "")),
            Event::ToolFinished { id, output } => ("tool finished", self.of_call(id, &output)),
            Event::ApprovalRequested(approval) => ("approval", approval.request.to_string()),
            Event::ApprovalWithdrawn { .. } => ("withdrawn", String::new()),
            Event::Denied(request) => ("denied", request.to_string()),
            Event::Usage(spent) => ("usage", usage(spent)),
            Event::Ping => ("ping", String::new()),
            Event::Retry { cause: RetryCause::Error(failure), .. } => {
                ("retry", failure.kind().to_string())
            }
            Event::Retry { cause, .. } => ("retry", format!("{cause:?}").to_lowercase()),
            Event::Notice { text } => ("notice", text),
            Event::Unknown { kind, .. } => ("unknown", kind),
            Event::Interim { reply } => ("interim", reply),
            Event::Finished { reply } => ("finished", reply),
            Event::Failed(failure) => ("failed", failure.kind().to_string()),
            other => ("event", format!("{other:?}")),
        }
    }

    fn of_call(&mut self, id: String, detail: &str) -> String {
        let place = self.calls.iter().position(|known| *known == id).unwrap_or_else(|| {
            self.calls.push(id);
            self.calls.len() - 1
        });
        format!("#{} {detail}", place + 1)
    }
}

impl Row {
    fn render(&self) -> String {
        let (first, last) = (clock(self.first), clock(self.last));
        let repeats = match self.count {
            1 => String::new(),
            count if first == last => format!("[x{count}] "),
            count => format!("[x{count}, until {last}] "),
        };
        let mut detail = one_line(&self.detail);
        if let Some((end, _)) = detail.char_indices().nth(DETAIL_CHARS) {
            detail.replace_range(end.., "...");
        }
        format!("{first:>6}  {:<14} {repeats}{detail}", self.label)
    }
}

fn ready(events: &mut Events<RunEvent>) -> Option<RunEvent> {
    match pin!(events.recv()).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(event) => event,
        Poll::Pending => None,
    }
}

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

fn one_line(text: &str) -> String {
    // seats tells codex its version, and a release should not change a golden file.
    let version = concat!('"', env!("CARGO_PKG_VERSION"), '"');
    let text = without_ids_or_times(text).replace(version, "\"<version>\"");
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

/// The order of JSON keys depends on which features of serde_json are in the build.
fn canonical(text: &str) -> String {
    let Ok(mut value) = serde_json::from_str::<Value>(text) else { return text.to_owned() };
    value.sort_all_objects();
    value.to_string()
}

/// A replay has no processes or connections to diagnose, and golden files name no cause.
fn without_cause(failure: String, record: &Record) -> String {
    match &record.diagnosis {
        Some(diagnosis) => failure.replace(&format!("; cause: {}", diagnosis.cause), ""),
        None => failure,
    }
}

fn usage(usage: Usage) -> String {
    let parts = [
        usage.input_tokens.map(|tokens| format!("in={tokens}")),
        usage.output_tokens.map(|tokens| format!("out={tokens}")),
        usage.turns.map(|turns| format!("turns={turns}")),
        usage.cost_usd.map(|cost| format!("usd={cost:.6}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
