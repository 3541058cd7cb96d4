//! Short names for events, scripts and what a record should say.

use std::time::Duration;

use futures::StreamExt;
use seats_core::transcript::{Item, Line};
use seats_core::{
    Approval, DeltaKind, Event, Failure, FailureKind, Record, Request, RetryCause, Run, RunEvent,
    StallPolicy, State, Task, ToolCall, ToolKind,
};
use seats_testkit::{Script, Scripted};

/// The windows of [`policy`], in seconds. They differ, so that a time shows which one ran out.
pub(crate) const STARTUP: u64 = 30;
pub(crate) const T: u64 = 100;
pub(crate) const TOOL: u64 = 200;

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn policy() -> StallPolicy {
    StallPolicy::default().startup(secs(STARTUP)).model_stall(secs(T)).tool_stall(secs(TOOL))
}

pub(crate) fn run(agent: &Scripted) -> Run<'static> {
    Run::new(agent.clone(), Task::new("go")).policy(policy())
}

pub(crate) async fn play(script: Script) -> Record {
    play_with(policy(), script).await
}

pub(crate) async fn play_with(policy: StallPolicy, script: Script) -> Record {
    run(&Scripted::new(script)).policy(policy).supervise().await
}

/// The record, and everything that a prompt subscriber saw.
pub(crate) async fn watched(run: Run<'_>) -> (Record, Vec<RunEvent>) {
    let events = run.handle().events();
    tokio::join!(run.supervise(), events.collect())
}

/// The record, and every line that a sink got.
pub(crate) async fn transcribed(run: Run<'_>) -> (Record, Vec<Line>) {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let lines = futures::stream::poll_fn(|context| receiver.poll_recv(context));
    tokio::join!(run.sink(sender).supervise(), lines.collect())
}

pub(crate) fn item(item: Item) -> Event {
    Event::Item(Box::new(item))
}

pub(crate) fn states(events: &[RunEvent]) -> Vec<State> {
    let state = |event: &RunEvent| if let RunEvent::State(s) = event { Some(*s) } else { None };
    events.iter().filter_map(state).collect()
}

/// The failure's name or `ok`, and the whole seconds that the run took.
pub(crate) fn end(record: &Record) -> (&'static str, u64) {
    (record.failure_kind().map_or("ok", FailureKind::name), record.duration.as_secs())
}

pub(crate) fn detail(record: &Record) -> &str {
    record.failure.as_ref().map_or("", Failure::detail)
}

/// A script whose turn has started.
pub(crate) fn turn() -> Script {
    Script::new().event(Event::TurnStarted)
}

/// A script that waits for the call with the id `1`.
pub(crate) fn calling(kind: ToolKind) -> Script {
    turn().event(started("1", kind))
}

pub(crate) fn started(id: &str, kind: ToolKind) -> Event {
    Event::ToolStarted(ToolCall::new(id, kind, "make"))
}

pub(crate) fn output(id: &str) -> Event {
    Event::ToolOutput { id: id.into(), text: "compiling".into() }
}

pub(crate) fn yielded(id: &str) -> Event {
    Event::ToolYielded { id: id.into() }
}

pub(crate) fn finished(id: &str) -> Event {
    Event::ToolFinished { id: id.into(), output: String::new() }
}

pub(crate) fn delta(text: &str) -> Event {
    Event::Delta { kind: DeltaKind::Text, text: text.into() }
}

pub(crate) fn notice() -> Event {
    Event::Notice { text: "still here".into() }
}

pub(crate) fn done() -> Event {
    Event::Finished { reply: "done".into() }
}

pub(crate) fn conversation(id: &str) -> Event {
    Event::Conversation { id: id.into() }
}

pub(crate) fn failure(kind: FailureKind) -> Failure {
    Failure::new(kind, "scripted")
}

pub(crate) fn failing(kind: FailureKind) -> Script {
    turn().event(Event::Failed(failure(kind)))
}

pub(crate) fn retry(cause: RetryCause) -> Event {
    Event::Retry { cause, delay: Duration::ZERO }
}

pub(crate) fn retry_on(kind: FailureKind) -> Event {
    retry(RetryCause::Error(failure(kind)))
}

pub(crate) fn command(line: &str) -> Request {
    Request::Command { line: line.into(), cwd: None }
}

pub(crate) fn ask(id: &str, line: &str) -> Event {
    Event::ApprovalRequested(Approval::new(id, command(line)))
}

/// A call of `line` that ends with this exit code, as an agent with a transcript reports it.
#[cfg(any(feature = "pairing", feature = "session"))]
pub(crate) fn ran(line: &str, exit_code: i32) -> [Event; 2] {
    use seats_core::transcript::{CallKind, CallStatus, Item, ToolFinished, ToolStarted};

    let mut start = ToolStarted::new(line, CallKind::Execute, "shell");
    let status = if exit_code == 0 { CallStatus::Ok } else { CallStatus::Failed };
    let mut end = ToolFinished::new(line, status, "its output");
    (start.command, end.exit_code) = (Some(line.to_owned()), Some(exit_code));
    [Item::ToolStarted(start), Item::ToolFinished(end)].map(|item| Event::Item(Box::new(item)))
}
