//! A run's fields, as a person reads them.

use std::time::Duration;

use seats_core::Usage;
use seats_core::live_runs::LiveRun;

use crate::console;

const SHORT_ID: usize = 8;

/// On one line, with nothing that a terminal acts on. The host has concealed its credentials.
pub(super) fn plain(text: &str) -> String {
    console::inert(text).replace(['\n', '\t'], " ")
}

/// The end of an id, whose start is a time that many runs share.
pub(super) fn short_id(run: &LiveRun) -> &str {
    run.run_id.get(run.run_id.len().saturating_sub(SHORT_ID)..).unwrap_or(&run.run_id)
}

/// With the failure that led to it, as in `BACKOFF (rate_limited)`.
pub(super) fn state(run: &LiveRun) -> String {
    match run.reason.as_ref().filter(|_| !run.is_lost()) {
        Some(reason) => format!("{} ({reason})", run.state),
        None => run.state.clone(),
    }
}

/// What it waits for, also in a phase that has no worker.
pub(super) fn wait(run: &LiveRun) -> Option<String> {
    match run.state.as_str() {
        "QUEUED" => Some("its account".into()),
        "BACKOFF" => Some("a retry".into()),
        _ => run.waiting_for.map(|wait| wait.to_string()),
    }
}

/// Its two largest units.
pub(super) fn length(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Dollars, or tokens where the agent has given no cost.
pub(super) fn cost(usage: &Usage) -> Option<String> {
    let tokens = [usage.input_tokens, usage.output_tokens].into_iter().flatten();
    Some(match (usage.cost_usd, tokens.reduce(u64::saturating_add)) {
        (Some(dollars @ ..0.1), _) => format!("${dollars:.3}"),
        (Some(dollars), _) => format!("${dollars:.2}"),
        (None, Some(tokens @ ..1000)) => format!("{tokens} tokens"),
        (None, Some(tokens @ ..1_000_000)) => format!("{}k tokens", tokens / 1000),
        (None, tokens) => format!("{:.1}M tokens", tokens? as f64 / 1e6),
    })
}

/// What can be done about a lost run: a sentence, and then any command on a line of its own.
pub(super) fn advice(run: &LiveRun) -> Vec<String> {
    let note = run.resume_note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
    match (&run.resume, &run.conversation_id) {
        (Some(command), _) if plain(command) == *command => {
            vec![plain(&format!("To resume it{note}:")), format!("  {command}")]
        }
        (Some(_), _) => vec!["Its command cannot be shown on a terminal; --json has it.".into()],
        (None, _) if !run.has_begun => vec!["Its turn had not begun, so start it again.".into()],
        (None, Some(id)) => vec![plain(&format!("No command resumes its conversation, {id}."))],
        (None, None) => vec!["It has no conversation to resume.".into()],
    }
}

#[test]
fn figures_are_short() {
    let lengths = [0, 59, 61, 3599, 90_000].map(|seconds| length(Duration::from_secs(seconds)));
    assert_eq!(lengths, ["0s", "59s", "1m01s", "59m59s", "25h00m"]);
    let tokens = |count| cost(&Usage::default().with_tokens(count, 1)).unwrap();
    assert_eq!([998, 12_345, 2_500_000].map(tokens), ["999 tokens", "12k tokens", "2.5M tokens"]);
    let dollars = |sum| cost(&Usage::default().with_tokens(5, 1).with_cost_usd(sum)).unwrap();
    assert_eq!([0.0042, 1.5].map(dollars), ["$0.004", "$1.50"]);
    assert_eq!(cost(&Usage::default()), None);
}
