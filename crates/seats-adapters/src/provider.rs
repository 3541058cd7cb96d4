//! What the agents have in common: a prompt, and a provider that answers in HTTP statuses.

use std::time::{Duration, SystemTime};

use seats_core::transcript::{Item, UsageReport};
use seats_core::{Event, Failure, FailureKind, Task};
use serde_json::{Map, Value};

use crate::codec::Output;

/// The longest conversation id that a record keeps.
const LONGEST_ID: usize = 1024;

pub(crate) fn kind_of_status(status: u16) -> FailureKind {
    match status {
        401 => FailureKind::NotAuthenticated,
        402 => FailureKind::Quota,
        429 => FailureKind::RateLimited,
        408 => FailureKind::ProviderUnavailable,
        400..500 => FailureKind::Rejected,
        _ => FailureKind::ProviderUnavailable,
    }
}

pub(crate) fn unsupported(detail: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Unsupported, detail)
}

/// Reports usage to the transcript, and then to the supervisor, which may end the run for it.
pub(crate) fn report_usage(report: UsageReport, out: &mut Output) {
    let usage = report.usage;
    out.item(Item::Usage(report));
    out.emit(Event::Usage(usage));
}

/// What an agent is told in place of a call that it cannot be made to change.
#[cfg_attr(not(feature = "codex"), allow(dead_code, reason = "claude needs it only in a pane"))]
pub(crate) fn call_again_with(changes: &Map<String, Value>) -> String {
    let changes = Value::from(changes.clone());
    format!(
        "That call was denied as it stood. Make it again, with these arguments changed: {changes}"
    )
}

pub(crate) fn retrying_at(failure: Failure, time: Option<SystemTime>) -> Failure {
    if let Some(time) = time { failure.with_retry_at(time) } else { failure }
}

pub(crate) fn milliseconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count / 1000.0).ok()
}

pub(crate) fn from_now(delay: Duration) -> Option<SystemTime> {
    SystemTime::now().checked_add(delay)
}

/// The end of a wait that these words begin with, such as `20s` or `60 minutes`.
#[cfg(any(feature = "acp", feature = "codex"))]
pub(crate) fn end_of_wait<'a>(words: impl Iterator<Item = &'a str>) -> Option<SystemTime> {
    let words: Vec<_> = words.take(2).collect();
    let read = |text: &str| text.trim_end_matches('.').parse::<seats_core::Window>().ok()?.get();
    from_now(read(&words.join(" ")).or_else(|| read(words.first()?))?)
}

pub(crate) fn from_unix(seconds: u64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// Refuses a prompt or conversation id that is blank or too long. `limit` is the CLI's own.
pub(crate) fn check_task(
    task: &Task,
    size: usize,
    limit: usize,
    unit: &str,
) -> Result<(), Failure> {
    let problem = if task.prompt().trim().is_empty() {
        "the prompt is empty".to_owned()
    } else if size > limit {
        format!("the prompt has {size} {unit}, past this CLI's {limit}; put the bulk in a file")
    } else if task.conversation_id().is_some_and(|id| id.trim().is_empty()) {
        "the id of the conversation to resume is empty".to_owned()
    } else if task.conversation_id().is_some_and(|id| id.len() > LONGEST_ID) {
        format!("the id of the conversation to resume is longer than {LONGEST_ID} bytes")
    } else {
        return Ok(());
    };
    Err(Failure::new(FailureKind::Setup, problem))
}

#[test]
fn a_conversation_id_past_the_limit_is_refused() {
    let check = |bytes| check_task(&Task::new("go").resuming("x".repeat(bytes)), 2, 9, "bytes");
    assert!(check(1024).is_ok());
    assert!(check(1025).unwrap_err().detail().contains("1024 bytes"));
}
